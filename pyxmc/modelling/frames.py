"""Columns and tables of any library that narwhals knows, such as pandas, Polars and PyArrow."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from pyxmc.graph.leaves import may_hold_arrays

_NOT_FRAMES = frozenset({"builtins", "numpy", "pyxmc", "scipy", "xarray"})


def library_of(value: Any) -> str:
    return type(value).__module__.partition(".")[0]


def _wrapped(value: Any) -> Any:
    """A narwhals Series or DataFrame, or None. Plain values do not cost the import."""
    if library_of(value) in _NOT_FRAMES:
        return None
    import narwhals as nw

    wrapped = nw.from_native(value, pass_through=True, allow_series=True, eager_only=True)
    return wrapped if isinstance(wrapped, nw.Series | nw.DataFrame) else None


def unlisted(value: Any) -> Iterator[Any]:
    """The value, or the items of a nested list, whose labels NumPy would drop as it stacked them."""
    if may_hold_arrays(value):
        for item in value:
            yield from unlisted(item)
    else:
        yield value


def described(value: Any) -> str:
    """A pandas or xarray object, for a message."""
    name = getattr(value, "name", None) if value.ndim == 1 else None
    return f"a {type(value).__name__}" if name is None else f"the {type(value).__name__} {name!r}"


def row_index(value: Any) -> Any:
    """The index of a pandas Series or DataFrame, else None."""
    return getattr(value, "index", None) if library_of(value) == "pandas" else None


def column_names(value: Any) -> Any:
    """The names of a table's columns, or None if it is no table."""
    return getattr(value if library_of(value) == "pandas" else _wrapped(value), "columns", None)


def categories(value: Any) -> Any:
    """A column's categories if their order is its own, as in a Polars Enum, else None."""
    if library_of(value) == "pandas":  # narwhals takes neither a bare Categorical nor an Index
        return getattr(getattr(value, "dtype", None), "categories", None)
    if (column := _wrapped(value)) is None or hasattr(column, "columns"):
        return None
    import narwhals as nw

    if isinstance(column.dtype, nw.Enum):
        return list(column.dtype.categories)
    return column.cat.get_categories().to_list() if nw.is_ordered_categorical(column) else None

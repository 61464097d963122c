"""The table of a fit: a row for each scalar."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from pyxmc.results.diagnostics import BLOCK_SIZE, MIN_DRAWS, plain_ess, rhat_and_ess, split_chains
from pyxmc.results.nested import nested_figures
from pyxmc.results.scalars import Scalars, attrs_of, group_of, scalars_of, superchains_of

if TYPE_CHECKING:
    import xarray as xr

QUANTILES = {"5%": 0.05, "50%": 0.5, "95%": 0.95}
INDEPENDENT_METHODS = frozenset({"advi", "laplace", "pathfinder"})
_DECIMALS = {"ess_bulk": 0, "ess_tail": 0, "r_hat": 3, "nested_r_hat": 3}


@dataclass(frozen=True)
class Summary:
    """Figures by column, with an entry for each of `names`. It prints as a table."""

    names: list[str]
    columns: dict[str, np.ndarray]
    left_out: int = 0  # scalars that have no row

    def cells(self) -> list[list[str]]:
        """Each row's figures as text, to the digits that its spread makes worth reading."""
        return [
            [_cell(column, float(values[row]), float(spread)) for column, values in self.columns.items()]
            for row, spread in enumerate(self.columns["sd"])
        ]

    def __repr__(self) -> str:
        from rich.cells import cell_len

        names = ["", *(name if name.isprintable() else repr(name) for name in self.names)]
        rows = [list(self.columns), *self.cells()]
        first, widths = max(map(cell_len, names)), [max(map(len, cells)) for cells in zip(*rows, strict=True)]
        lines = [
            "  ".join([name + " " * (first - cell_len(name)), *map(str.rjust, cells, widths)])
            for name, cells in zip(names, rows, strict=True)
        ]
        return "\n".join(lines + [f"... and {self.left_out:,} more"] * bool(self.left_out))


def summarise(
    fit: xr.DataTree, var_names: Iterable[str] | None = None, *, max_rows: int | None = None
) -> Summary:
    """The mean, spread, quantiles and convergence figures of each scalar of the posterior.

    Parameters
    ----------
    fit
        From any method of pyxmc, or from another library.
    var_names
        The variables to show. By default all.
    max_rows
        With more scalars than this, the largest variables show only their first elements.

    Returns
    -------
    Summary
        Its columns are ``mean``, ``sd``, ``5%``, ``50%``, ``95%``, ``mcse`` (of the mean), ``ess_bulk``,
        ``ess_tail`` and ``r_hat``. Chains that shared starts have ``nested_r_hat`` for the last. Draws from an
        approximation have only the first five, since they form no chain.

    Examples
    --------
    >>> from pyxmc.results.summary import summarise
    >>> with px.Model() as model:
    ...     mu = px.Normal("mu", 3, 1, shape=2)
    >>> table = summarise(px.sample(model, seed=1))
    >>> table.names, table.columns["mean"].round().tolist()
    (['mu[0]', 'mu[1]'], [3.0, 3.0])
    """
    scalars = scalars_of(fit, var_names=var_names)
    return tabulate(fit, scalars, scalars.fair_share(len(scalars) if max_rows is None else max(max_rows, 1)))


def tabulate(fit: xr.DataTree, scalars: Scalars, rows: Sequence[int]) -> Summary:
    """The summary of the scalars numbered in `rows`."""
    chained, superchains = has_chains(fit, scalars), superchains_of(fit)
    step = max(1, BLOCK_SIZE // (scalars.chains * scalars.draws))
    parts = []
    with np.errstate(all="ignore"):
        for start in range(0, len(rows), step):
            block = scalars.block(rows[start : start + step])
            parts.append(_moments(block) | (_convergence(block, superchains) if chained else {}))
    columns = {column: np.concatenate([part[column] for part in parts]) for column in parts[0]}
    return Summary([scalars.name(row) for row in rows], columns, len(scalars) - len(rows))


def has_chains(fit: xr.DataTree, scalars: Scalars) -> bool:
    """Whether R-hat and ESS mean anything. They do for several runs of SMC, whose ends they compare."""
    if group_of(fit, "posterior") is None:
        return False
    method = attrs_of(fit).get("method")
    return method not in INDEPENDENT_METHODS and (method != "smc" or scalars.chains > 1)


def _moments(block: np.ndarray) -> dict[str, np.ndarray]:
    rows = block.reshape(len(block), -1)
    sd = rows.std(axis=1, ddof=min(1, rows.shape[1] - 1))
    quantiles = np.quantile(rows, list(QUANTILES.values()), axis=1)
    constant = rows.min(axis=1) == rows.max(axis=1)
    return {
        "mean": rows.mean(axis=1),
        "sd": np.where(constant, 0, sd),
        **dict(zip(QUANTILES, quantiles, strict=True)),
    }


def _convergence(block: np.ndarray, superchains: int | None) -> dict[str, np.ndarray]:
    rhat, bulk = rhat_and_ess(block.transpose(1, 2, 0))
    mcse, tail = np.full((2, len(block)), np.nan)
    if block.shape[2] >= MIN_DRAWS:
        halves = split_chains(block)
        mcse = block.std(axis=(1, 2), ddof=1) / np.sqrt(plain_ess(halves))
        ends = np.quantile(block, [0.05, 0.95], axis=(1, 2), keepdims=True)
        tail = np.fmin(*(plain_ess((halves <= end).astype(float)) for end in ends))
    figures = {"mcse": mcse, "ess_bulk": bulk, "ess_tail": tail}
    figures |= {"nested_r_hat": nested_figures(block, superchains)} if superchains else {"r_hat": rhat}
    varying = block.min(axis=(1, 2)) < block.max(axis=(1, 2))
    return {column: np.where(varying, values, np.nan) for column, values in figures.items()}


def _cell(column: str, value: float, spread: float) -> str:
    if column in _DECIMALS:
        return (
            "-" if math.isnan(value) else f"{value:.{_DECIMALS[column]}f}" if value < 1e9 else f"{value:.2g}"
        )
    if column == "mcse":
        return "-" if math.isnan(value) else number(value, value * 10)
    return number(value, spread)


def number(value: float, spread: float) -> str:
    """`value` to the third significant digit of `spread`, or of itself if that is finer and it is far smaller."""
    if not (math.isfinite(value) and math.isfinite(spread) and spread > 0):
        return f"{value:.6g}"
    # The mean and sd of a heavy tail are far above its quantiles, which must not all round to 0.
    scale = abs(value) * 10 if spread > 100 and 0 < abs(value) * 10 < spread else spread
    decimals = 2 - math.floor(math.log10(scale))
    if -5 < decimals <= 6 and abs(value) < 1e9:
        return f"{value:z.{max(decimals, 0)}f}"
    digits = decimals + math.floor(math.log10(abs(value))) if value else 0
    return f"{value:.{min(max(digits, 1), 15)}e}" if value else "0"

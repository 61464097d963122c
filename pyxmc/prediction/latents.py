"""Where each latent's values come from when a model is run with a fit."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from pyxmc.distributions.constraints import CholeskyCorr
from pyxmc.errors import DataError, ModelError
from pyxmc.modelling.blame import blame, warn
from pyxmc.modelling.label_order import require_label_order
from pyxmc.modelling.labels import are_row_numbers, keys, listed
from pyxmc.modelling.positions import CHECKSUM, position_checksums
from pyxmc.modelling.row_numbers import row_checksums
from pyxmc.modelling.trace import Trace
from pyxmc.modelling.variables import Variable
from pyxmc.prediction.drawing import Drawer
from pyxmc.prediction.fitted import Axis, Fitted, Match
from pyxmc.prediction.new_levels import with_new_levels
from pyxmc.prediction.tiles import Step

_MOST_LABELS_SHOWN = 30


class Latents:
    """The steps that take latents from a fit. `refusal` is the advice to give if new labels are an error."""

    def __init__(self, trace: Trace, fitted: Fitted, named: Mapping[str, Any], refusal: str | None) -> None:
        require_label_order(trace)
        self._trace, self._fitted, self._named, self._refusal = trace, fitted, named, refusal
        self._new: dict[str, tuple[np.ndarray, list[str]]] = {}  # by dim, the labels and who has them

    def step(self, variable: Variable) -> Step:
        name = variable.name
        with blame(name, variable.line):
            if name in self._trace.fresh:
                raise DataError(f"It is a Gaussian process at inputs that were not fitted. {self._refusal}")
            if name not in self._fitted:
                raise ModelError(
                    "The fit has no draws of it. Fit this model and keep it among the var_names, or have "
                    f"px.predict draw it from its prior with resample=[{name!r}]."
                )
            match = self._fitted.match(
                name, variable.dims, variable.node.shape, self._trace.dimensions.labels
            )
            self._require_same_meaning(variable, match)
            self._warn_of_row_numbers(name, match)
            if not match.has_new:
                return Step(name, variable.line, variable.node, lambda tile: match.at(tile.rows))
            for axis in (axis for axis in match.axes if axis.new.any()):
                if self._refusal is not None:
                    raise DataError(f"{_news(axis.dim, axis.labels[axis.new])}. {self._refusal}")
                self._new.setdefault(axis.dim, (axis.labels[axis.new], []))[1].insert(0, name)
            drawer = Drawer(variable, self._named)
            return drawer.step_with(with_new_levels(drawer, match))

    def warn_of_new_labels(self) -> None:
        for dim, (labels, names) in self._new.items():
            warn(
                f"{_news(dim, labels)}. They are drawn for {', '.join(map(repr, dict.fromkeys(names)))}, given "
                "the fitted ones. Check their spelling, and pass new_levels='allow' if they are meant."
            )

    @cached_property
    def _checksums(self) -> dict[str, int]:
        return position_checksums(self._trace)

    def _require_same_meaning(self, variable: Variable, match: Match) -> None:
        if CHECKSUM in match.attrs and self._checksums.get(variable.name) not in (
            None,
            match.attrs[CHECKSUM],
        ):
            raise ModelError(
                "Its elements stand for rows, for codes of px.index or for columns, and these are not the rows, "
                "labels or columns that were fitted. Give it dims= with labels, give px.index the fitted levels=, "
                f"or draw it anew with resample=[{variable.name!r}]. For a Gaussian process, use px.gp."
            )
        if isinstance(variable.support, CholeskyCorr) and not all(a.is_unchanged for a in match.axes[-2:]):
            raise ModelError(
                "It is a Cholesky factor, which holds only for the fitted labels in their order. Declare its "
                f"dim with {listed(keys(match.axes[-1].fitted_labels))}."
            )

    def _warn_of_row_numbers(self, name: str, match: Match) -> None:
        """Labels from 0, such as a data frame's own, may match although the rows are others."""
        indexed = {dim for dim, _ in self._trace.codes}
        for axis in match.axes:
            is_numbered = axis.dim not in indexed and are_row_numbers(axis.fitted_labels)
            if is_numbered and (doubt := self._doubt_about_rows(name, match, axis)):
                warn(
                    f"{name!r} is matched along {axis.dim!r} by row number, but {doubt}. If they are new rows, "
                    f"give them new labels or pass resample=[{name!r}]."
                )
                return

    def _doubt_about_rows(self, name: str, match: Match, axis: Axis) -> str | None:
        kept, compared = self._fitted.group("constant_data"), False
        for other, now in self._trace.data.items():
            if other in kept and now.dims[:1] == kept[other].dims[:1] == (axis.dim,):
                compared, then = True, kept[other].values[axis.places[~axis.new]]
                if not np.array_equal(now.values[~axis.new], then, equal_nan=True):
                    return f"{other!r} is not as it was in those rows"
        if CHECKSUM not in match.attrs or name in self._checksums or not are_row_numbers(axis.labels):
            return None
        if len(axis.labels) < (fitted := len(axis.fitted_labels)):
            return None if compared else f"nothing shows that these are the first of the {fitted} fitted rows"
        is_same = row_checksums(self._trace, {axis.dim: fitted}).get(name) == match.attrs[CHECKSUM]
        return None if is_same else "the predictors are not as they were in those rows"


def _news(dim: str, labels: np.ndarray) -> str:
    return f"The dim {dim!r} has labels that the fit lacks: {listed(keys(labels), _MOST_LABELS_SHOWN)}"

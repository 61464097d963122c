"""What `px.calibrate` returns: the ranks, their tests and the verdict."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from pyxmc.results.findings import listed, percent
from pyxmc.results.ranks import normal_quantile
from pyxmc.results.scalars import Scalars
from pyxmc.results.uniformity import SMALLEST_P, shape_test, shift_test, width_test

if TYPE_CHECKING:
    import xarray as xr

TOP_RANK = 100  # the number of posterior draws among which a true value is ranked
_TESTS = ("p_shift", "p_width", "p_shape")
_SHOWN = 8
_WIDTH = 100


@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    """The outcome of simulation-based calibration. It prints as a verdict, and is true if it `passed`.

    Attributes
    ----------
    ranks
        For each variable and the log likelihood, how many of 100 posterior draws lay below the true value.
        Its dim ``draw`` numbers the data sets, and lacks those whose fit failed.
    simulated
        The true values and the data sets, as `px.sample_prior` gave them.
    seeds
        The seed of each data set's fit.
    warned, failed
        By data set, the warnings of a fit that is ranked all the same, and the error of one that is not.
    false_alarm
        The most that the chance can be of a correct method's not passing.
    """

    ranks: xr.Dataset
    simulated: xr.DataTree
    seeds: tuple[int, ...]
    warned: Mapping[int, tuple[str, ...]]
    failed: Mapping[int, str]
    false_alarm: float

    @cached_property
    def tests(self) -> xr.Dataset:
        """By ``quantity``: its ``shift`` and ``width``, each test's p-value, and the least after Bonferroni."""
        import xarray as xr

        variables = {str(name): values for name, values in self.ranks.items()}
        scalars = Scalars(
            {name: values.values[None] for name, values in variables.items()},
            {name: [values[dim].values for dim in values.dims[1:]] for name, values in variables.items()},
        )
        ranks = np.hstack([values.reshape(scalars.draws, -1) for values in scalars.arrays])
        (shift, p_shift), (width, p_width) = shift_test(ranks, TOP_RANK), width_test(ranks, TOP_RANK)
        p_values = np.array([p_shift, p_width, shape_test(ranks, TOP_RANK)])
        columns = {"shift": shift, "width": width, **dict(zip(_TESTS, p_values, strict=True))}
        columns["p_adjusted"] = np.minimum(p_values.min(axis=0) * p_values.size, 1.0)
        names = [scalars.name(scalar) for scalar in range(len(scalars))]
        return xr.Dataset({name: ("quantity", x) for name, x in columns.items()}, {"quantity": names})

    @property
    def p_value(self) -> float:
        """Of all the tests together."""
        return float(self.tests["p_adjusted"].min())

    @property
    def miscalibrated(self) -> list[str]:
        """The quantities whose ranks are not uniform, the clearest first."""
        tests = self.tests.sortby("p_adjusted")
        return tests["quantity"].values[tests["p_adjusted"].values <= self.false_alarm].tolist()

    @property
    def passed(self) -> bool:
        """Whether no fit failed, and no test found ranks that are not uniform."""
        return not self.failed and not self.miscalibrated

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return "\n".join(
            textwrap.fill(text, _WIDTH, subsequent_indent="    " * text.startswith(" "))
            for text in (*self._verdict(), *self._troubles())
        )

    def _verdict(self) -> Iterator[str]:
        fits, quantities, faulty = self.ranks.sizes["draw"], self.tests.sizes["quantity"], self.miscalibrated
        tests = quantities * len(_TESTS)
        p = f"p {'<' if self.p_value <= SMALLEST_P * tests else '='} {self.p_value:.2g}"
        evidence = f"in {fits:,} fits ({p}; the limit is {self.false_alarm:g})"
        if faulty:
            yield f"Not calibrated: the ranks of {len(faulty)} of {quantities} quantities are not uniform {evidence}."
            yield from (f"  {name}: {self._fault(name)}." for name in faulty[:_SHOWN])
            if len(faulty) > _SHOWN:
                yield f"  And {listed(faulty[_SHOWN:])}."
            return
        verdict = "Incomplete" if self.failed else "Passed"
        yield f"{verdict}: the ranks of all {quantities} quantities look uniform {evidence}."
        (z,) = -normal_quantile(np.array([self.false_alarm / (2 * tests)]))
        yield (
            f"So many fits may miss a shift of under {z / math.sqrt(fits):.2f} posterior sds, or a width that is "
            f"wrong by under {z / math.sqrt(2 * fits):.0%}."
        )

    def _fault(self, name: str) -> str:
        tests = self.tests.isel(quantity=self.tests["quantity"].values.tolist().index(name))
        shift, width = float(tests["shift"]), float(tests["width"])
        limit = self.false_alarm / (self.tests.sizes["quantity"] * len(_TESTS))
        faults = []
        if tests["p_shift"] <= limit:
            faults.append(f"lies too {'high' if shift > 0 else 'low'}, by about {abs(shift):.2f} of its sd")
        if tests["p_width"] <= limit:
            faults.append(
                f"is too {'wide' if width > 1 else 'narrow'} for its errors, by a factor of {width:.2f}"
            )
        return f"the posterior {', and '.join(faults) or 'has the wrong shape'}"

    def _troubles(self) -> Iterator[str]:
        total = self.ranks.sizes["draw"] + len(self.failed)
        warned = {number: messages[0] for number, messages in self.warned.items()}
        for what, messages in (
            ("failed, and have no ranks", self.failed),
            ("warned, and are ranked", warned),
        ):
            if messages:
                number, message = next(iter(messages.items()))
                yield f"{len(messages):,} of {total:,} fits ({percent(len(messages) / total)}) {what}."
                yield f"  The first, of data set {number}: {message}"
        if not self.failed and not self.warned:
            yield "No fit failed or warned."

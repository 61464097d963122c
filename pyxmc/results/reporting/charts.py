"""Charts as SVG paths in a square of 1,000 units, which the page stretches, and ticks, which it sets as text.

A plotting library would draw names with its own fonts, which lack most scripts, and at a size that shrinks with
the screen. Here the browser sets every word, and a page of a hundred charts takes a fraction of a second.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

_SIDE = 1000
_MOST_SINGLE_COUNTS = 60  # with a bin each, too many zeros show
_LETTERS_AN_AXIS = 28  # on a phone
_LARGEST = 1e300  # so that a difference cannot overflow


@dataclass(frozen=True)
class Axis:
    """`low` and `high` are logarithms if `log`."""

    low: float
    high: float
    title: str = ""
    log: bool = False
    ticked: bool = True
    whole: bool = False  # ticks only at whole numbers

    @classmethod
    def round(cls, values: np.ndarray, title: str = "", log: bool = False) -> Axis:
        """The axis that holds every finite value, with a margin."""
        finite = np.clip(values[np.isfinite(values)], -_LARGEST, _LARGEST)
        finite = np.log10(finite) if log else finite
        low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)
        margin = max(0.04 * (high - low), 1e-12 * abs(low), 1e-300) if high > low else max(0.5, abs(low) / 2)
        return cls(low - margin, high + margin, title, log, whole=not log and not (finite % 1).any())

    def place(self, values: ArrayLike) -> np.ndarray:
        """From 0 to 1 along the axis."""
        numbers = np.asarray(values, float)
        scaled = np.log10(numbers) if self.log else numbers
        return np.clip((scaled - self.low) / (self.high - self.low), 0, 1)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """Each one's place as a percentage, and its label."""
        if not self.ticked:
            return []
        rough = max((self.high - self.low) / 5.5, self.whole or self.log)
        unit = 10.0 ** math.floor(math.log10(rough))
        step = next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= rough)
        values = step * np.arange(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        digits = 1 + math.ceil(math.log10(max(abs(self.low), abs(self.high), step) / step))
        if self.log:
            # Two decades or fewer may hold only one power of ten.
            values = np.outer(
                10.0 ** np.append(values[:1] - 1, values), [1, 3] if len(values) < 3 else [1]
            ).ravel()
            values = values[(np.log10(values) >= self.low) & (np.log10(values) <= self.high)]
        labels = [f"{value:z.{max(digits, 6)}g}".replace("-", "−") for value in values]
        ticks = list(zip((100 * self.place(values)).round(1).tolist(), labels, strict=True))
        crowded = len(ticks) * (2 + max(map(len, labels), default=0)) > _LETTERS_AN_AXIS
        return ticks[len(ticks) % 2 :: 2] if crowded and len(ticks) > 3 else ticks


@dataclass
class Chart:
    """`marks` are paths, each with the CSS classes that say how to paint it."""

    description: str
    x: Axis
    y: Axis
    marks: list[tuple[str, str]] = field(default_factory=list)

    def line(self, style: str, x: ArrayLike, y: ArrayLike) -> None:
        points = self._points(x, y)
        if len(points) == 1:
            self.dots(style, x, y)
        elif points:
            self.marks.append((f"line {style}", "M" + " ".join(points)))

    def dots(self, style: str, x: ArrayLike, y: ArrayLike) -> None:
        """Strokes of no length, whose round caps stay round however the chart is stretched."""
        if points := self._points(x, y):
            self.marks.append((f"dots {style}", "".join(f"M{point}h0" for point in points)))

    def spans(self, style: str, x: ArrayLike, low: ArrayLike, high: ArrayLike) -> None:
        """Upright strokes."""
        across, bottom, top = self._units(x, low, high)
        if across:
            self.marks.append((f"line {style}", "".join(map("M{},{}V{}".format, across, bottom, top))))

    def steps(self, style: str, edges: np.ndarray, heights: np.ndarray) -> None:
        self.line(style, np.repeat(edges, 2)[1:-1], np.repeat(heights, 2))

    def band(self, style: str, edges: np.ndarray, low: ArrayLike, high: ArrayLike) -> None:
        """The area between two histograms."""
        x = np.repeat(edges, 2)[1:-1]
        bottom, top = (np.repeat(np.broadcast_to(side, len(edges) - 1), 2) for side in (low, high))
        outline = self._points(np.concatenate([x, x[::-1]]), np.concatenate([top, bottom[::-1]]))
        self.marks.append((f"area {style}", f"M{' '.join(outline)}Z"))

    def _points(self, x: ArrayLike, y: ArrayLike) -> list[str]:
        return list(map("{},{}".format, *self._units(x, y)))

    def _units(self, x: ArrayLike, *ys: ArrayLike) -> list[list[int]]:
        """Points with a NaN are dropped, and infinite ones lie on the edge."""
        places = np.array(np.broadcast_arrays(self.x.place(x), *(1 - self.y.place(y) for y in ys)))
        return np.rint(_SIDE * places[:, ~np.isnan(places).any(axis=0)]).astype(int).tolist()


def bin_edges(values: np.ndarray, bins: int) -> np.ndarray:
    """Of a histogram of the finite values. Whole numbers get bins of a whole width, or some would hold more."""
    axis = Axis.round(values)
    finite = values[np.isfinite(values)]
    if not (finite.size and axis.whole and abs(finite).max() < 2**50):
        return np.linspace(axis.low, axis.high, bins + 1)
    count = finite.max() - finite.min() + 1
    width = 1 if count <= _MOST_SINGLE_COUNTS else math.ceil(count / bins)
    return finite.min() - 0.5 + width * np.arange(math.ceil(count / width) + 1)


def histogram_axes(edges: np.ndarray, tallest: float, title: str = "") -> tuple[Axis, Axis]:
    whole = not ((edges + 0.5) % 1).any()
    return Axis(edges[0], edges[-1], title, whole=whole), Axis(0, 1.06 * tallest or 1, ticked=False)


def inliers(values: np.ndarray, share: float) -> np.ndarray:
    """The finite values, less those so far beyond the `share` at each end that the rest would look like one."""
    finite = values[np.isfinite(values)]
    if not finite.size:
        return finite
    low, high = np.quantile(finite, [share, 1 - share], method="nearest")
    margin = (high - low) / 2 if high > low else np.inf
    return finite[(finite >= low - margin) & (finite <= high + margin)]

"""Targets for the kernel alone, with no warm-up. They differ only in their data, so they share one shader."""

from contextlib import closing
from dataclasses import dataclass, field

import numpy as np

import pyxmc as px
from pyxmc.backends import ChainPlan, get_backend
from pyxmc.inference.nuts import NUTS, STATISTICS
from pyxmc.inference.runner import Runner
from pyxmc.modelling import joint_density

DIM = 35  # no multiple of a vector's width, and longer than a workgroup
LEVELS, RANK = 7, 3
SEED = 0x7EDCBA98_F6543210  # the low word of the key does not fit a signed integer

_generator = np.random.default_rng(0)
SCALES = np.exp(_generator.uniform(-1, 1, DIM))
CORRELATION = 0.7 ** np.abs(np.subtract.outer(np.arange(DIM), np.arange(DIM)))
DIRECTIONS = np.linalg.qr(_generator.normal(size=(DIM, RANK)))[0].T
STARTS = _generator.uniform(-0.5, 0.5, (3, DIM))


@px.custom_jvp
def _only_a_slope(x, slope):
    return 0.0 * px.math.tanh(x)


@_only_a_slope.defjvp
def _(primals, tangents):
    return _only_a_slope(*primals), primals[1] * tangents[0]


@dataclass(frozen=True)
class Case:
    """A normal with a quartic term. Where x[0] > 1, `beyond` is added to its log density and first slope."""

    step_size: float
    precision: np.ndarray = field(default_factory=lambda: np.eye(DIM))
    quartic: float = 1e-4
    beyond: tuple[float, float] = (1e-3, 2e-3)
    variance: np.ndarray = field(default_factory=lambda: np.ones(DIM))
    eigenvalues: tuple[float, ...] = ()
    max_depth: int = LEVELS
    dense: bool = False  # whether the change of coordinates is held as a matrix

    def density(self, x):
        jump, slope = self.beyond if x[0] > 1 else (0.0, 0.0)
        gradient = -self.precision @ x - 4 * self.quartic * x**3
        gradient[0] += slope
        return -0.5 * x @ self.precision @ x - self.quartic * np.sum(x**4) + jump, gradient

    def function(self):
        quartic, jump, slope = map(np.array, (self.quartic, *self.beyond))
        with px.Model() as model:
            x = px.Flat("x", shape=DIM)
            px.Potential("bowl", -0.5 * (x @ (self.precision @ x)) - quartic * px.math.sum(x**4))
            px.Potential("jump", px.math.where(x[0] > 1, jump, 0.0))
            px.Potential("slope", _only_a_slope(x[0], px.math.where(x[0] > 1, slope, 0.0)))
        return joint_density(model, False).function

    @property
    def root(self):
        """A square root of the inverse metric."""
        directions = DIRECTIONS[: len(self.eigenvalues)]
        stretch = np.eye(DIM) + directions.T * (np.sqrt(self.eigenvalues) - 1) @ directions
        return np.sqrt(self.variance)[:, None] * stretch

    def run(self, backend, draws, layout=None):
        """The kernel's points, of shape (chain, draw, dim), and its statistics."""
        sizes = {"dim": DIM, "levels": LEVELS, "rank": DIM}
        plan = ChainPlan(NUTS, self.function(), len(STARTS), sizes, draws, layout=layout)
        scale, rank = np.sqrt(self.variance), len(self.eigenvalues)
        shift = np.linspace(-1, 1, DIM) * bool(rank)
        growth = (
            np.sqrt([*self.eigenvalues, *[9.0] * (RANK - rank)]) - 1
        )  # those past the rank must be ignored
        with closing(get_backend(backend).start(plan)) as chains:
            chains.configure(key_low=SEED % 2**32, key_high=SEED // 2**32, max_depth=self.max_depth)
            chains.configure(rank=rank, shift=shift)
            projections, stretches = np.zeros((2, DIM, DIM))
            projections[:RANK], stretches[:RANK] = DIRECTIONS / scale, DIRECTIONS * scale * growth[:, None]
            if self.dense:
                projections, stretches = self.root / scale, (self.root / scale).T
            chains.configure(projections=projections, stretches=stretches, dense_rows=DIM * self.dense)
            chains.write(
                number=np.arange(len(STARTS)), inverse_metric=self.variance, step_size=self.step_size
            )
            runner = Runner(chains, draws)
            runner.evaluate_at(np.linalg.solve(self.root, (STARTS - shift).T).T * scale)
            rows = runner.advance(draws, thin=1, warming_up=False).copy()
        return rows[:, :, len(STATISTICS) :], {name: rows[:, :, k] for k, name in enumerate(STATISTICS)}


_CORRELATED = np.linalg.inv(CORRELATION * np.outer(SCALES, SCALES))

# Each with the ways in which some of its trajectories must end.
CASES = {
    "round": (Case(0.42), {"turn of the whole", "turn inside a subtree", "only a test across the halves"}),
    "diagonal metric": (Case(0.25, _CORRELATED, variance=SCALES**2), {"turn of the whole"}),
    "low rank": (
        Case(0.12, _CORRELATED, variance=SCALES**2, eigenvalues=(4.0, 0.2)),
        {"turn of the whole"},
    ),
    "dense": (
        Case(0.12, _CORRELATED, variance=SCALES**2, eigenvalues=(4.0, 0.2, 2.0), dense=True),
        {"turn of the whole"},
    ),
    "a step up that would overflow a weight": (Case(0.3, beyond=(800.0, 2e-3)), {"turn of the whole"}),
    "shallow": (Case(0.33, max_depth=3), {"maximum depth", "turn of the whole"}),
    "deepest": (Case(0.02), {"maximum depth"}),
    "stiff": (Case(0.55, quartic=0.6), {"divergence"}),
    "a step down of over 1000": (Case(0.3, beyond=(-1005.0, 2e-3)), {"divergence"}),
    "a step down of under 1000": (Case(0.3, beyond=(-995.0, 2e-3)), {"turn of the whole"}),
    "density of +inf": (Case(0.3, beyond=(np.inf, 2e-3)), {"divergence"}),
    "density of -inf": (Case(0.3, beyond=(-np.inf, 2e-3)), {"divergence"}),
    "density of NaN": (Case(0.3, beyond=(np.nan, 2e-3)), {"divergence"}),
    "slope of inf": (Case(0.3, beyond=(1e-3, np.inf)), {"divergence"}),
    "slope of NaN, low rank": (Case(0.3, beyond=(1e-3, np.nan), eigenvalues=(2.0, 0.5, 3.0)), {"divergence"}),
}

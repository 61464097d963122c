"""Multi-path Pathfinder (Zhang, Carpenter, Gelman and Vehtari 2022)."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from pyxmc.backends import Backend
from pyxmc.errors import SamplingError
from pyxmc.inference.approximations.gaussian import Gaussian
from pyxmc.inference.approximations.lbfgs import Point, ascend
from pyxmc.inference.approximations.surface import Init, Surface
from pyxmc.inference.weights import normalised
from pyxmc.modelling import JointDensity

PATHS = 8
_ITERATIONS = 1000
_TOLERANCE = 1e-9
_SPACING = 30  # from this iterate on, only every second is tried; from twice this, every third; and so on
_FINALISTS = 4
_FIRST_DRAWS, _FINAL_DRAWS = 32, 128  # for the ELBO of each normal, and of each finalist
_MOST_STARTING_PATHS = 16
_CANDIDATES = 32  # for one start
_NEGLIGIBLE = 30.0  # of log mass


@dataclass(frozen=True, eq=False)
class Path:
    gaussian: Gaussian  # the best along it
    elbo: float
    end: Point


@np.errstate(all="ignore")
def find_paths(surface: Surface, count: int, rng: np.random.Generator, init: Init = None) -> list[Path]:
    return paths_from(surface, surface.starts(count, rng, init), rng)


@np.errstate(all="ignore")
def paths_from(surface: Surface, starts: Iterable[np.ndarray], rng: np.random.Generator) -> list[Path]:
    """Those that gave an approximation. There is at least one."""
    paths = [path for start in starts if (path := _follow(surface, start, rng))]
    if not paths:
        raise SamplingError(
            "No normal approximation along any path had draws with a finite density. Look for an improper "
            "posterior, or for a limit that a Potential sets and that constraint= could."
        )
    return paths


def _follow(surface: Surface, start: np.ndarray, rng: np.random.Generator) -> Path | None:
    # The same noise serves all the normals, so that their ELBOs differ by less chance.
    noise = rng.standard_normal((_FIRST_DRAWS, surface.dim))
    finalists: list[tuple[float, Gaussian]] = []
    for point, curvature in _spaced(ascend(surface, start, _ITERATIONS, _TOLERANCE)):
        with suppress(np.linalg.LinAlgError):  # the curvature overflows where a density has no bound
            gaussian = curvature.gaussian(point)
            finalists.append((_elbo(surface, gaussian, noise), gaussian))
            finalists = sorted(finalists, key=lambda pair: -pair[0])[:_FINALISTS]
    noise = rng.standard_normal((_FINAL_DRAWS, surface.dim))
    paths = [Path(gaussian, _elbo(surface, gaussian, noise), point) for _, gaussian in finalists]
    return max((path for path in paths if path.elbo > -math.inf), key=lambda path: path.elbo, default=None)


def _spaced[T](iterates: Iterator[T]) -> Iterator[T]:
    """Ever fewer of a long path's iterates, which are much alike, but always the last."""
    due, skipped = 0, None
    for number, iterate in enumerate(iterates):
        skipped = iterate
        if number == due:
            due, skipped = due + 1 + number // _SPACING, None
            yield iterate
    if skipped is not None:
        yield skipped


def _elbo(surface: Surface, gaussian: Gaussian, noise: np.ndarray) -> float:
    """That of the normal cut to where the density is positive, since resampling drops the other draws."""
    ratios = surface.values(gaussian.mean + gaussian.offsets(noise)) - gaussian.log_density_of_noise(noise)
    finite = np.isfinite(ratios)
    return float(ratios[finite].mean() + np.log(finite.mean())) if finite.mean() >= 0.25 else -math.inf


def pathfinder_starts(joint: JointDensity, backend: Backend, seed: int, chains: int) -> np.ndarray:
    """A distinct unconstrained start for each chain.

    Each chain draws from a path of its own, as far as paths go round. Resampling across paths would often
    put all chains in one mode, and R-hat could then not show that there is another.
    """
    rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(0x70617468,)))
    surface = Surface(joint, backend)
    paths = find_paths(surface, min(max(chains, PATHS), _MOST_STARTING_PATHS), rng)
    paths = _unlike_first(_with_mass(paths))
    return np.array([_start_on(surface, paths[chain % len(paths)], rng) for chain in range(chains)])


def _start_on(surface: Surface, path: Path, rng: np.random.Generator) -> np.ndarray:
    while True:  # seldom twice, since a quarter of the draws for its ELBO had a density
        noise = rng.standard_normal((_CANDIDATES, surface.dim))
        points = path.gaussian.mean + path.gaussian.offsets(noise)
        log_weights = surface.values(points) - path.gaussian.log_density_of_noise(noise)
        if log_weights.max() > -math.inf:
            return rng.choice(points, p=normalised(log_weights))


def _with_mass(paths: list[Path]) -> list[Path]:
    """A low ELBO may be a poor fit to a real mode, so a path is dropped only if it ends far down as well."""
    best = max(paths, key=lambda path: path.elbo)
    margin = _NEGLIGIBLE + len(best.end.x)
    return [p for p in paths if p.elbo > best.elbo - margin or p.end.value > best.end.value - margin]


def _unlike_first(paths: list[Path]) -> list[Path]:
    """The best, and then each time the one that those before it cover least, so that few chains see every mode."""
    means = np.array([path.gaussian.mean for path in paths])
    order = [int(np.argmax([path.elbo for path in paths]))]
    covered = np.full(len(paths), -math.inf)
    while len(order) < len(paths):
        covered = np.fmax(covered, paths[order[-1]].gaussian.log_density(means))
        covered[order] = math.inf
        order.append(int(np.argmin(covered)))
    return [paths[k] for k in order]

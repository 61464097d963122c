"""Every distribution at random, extreme arguments, against mpmath.

SWEEP_POINTS is the number of points for each distribution. Unset, a few are taken, and the slowest cases are
left out. mpmath is several times quicker with gmpy2 installed.
"""

import dataclasses
import os

import pytest

import pyxmc as px
from tests.distributions import checks
from tests.distributions.sweep import draws, judging
from tests.distributions.sweep.subjects import subjects

FULL = "SWEEP_POINTS" in os.environ
POINTS = int(os.environ.get("SWEEP_POINTS", 6))
SUBJECTS = {str(subject): subject for subject in subjects()}
# Between them they reach each special function that a density or a tail is made of.
ON_EVERY_BACKEND = [
    "Gamma-alpha-beta",
    "NegativeBinomial-mu-alpha",
    "SkewNormal-alpha-mu-sigma",
    "VonMises-mu-kappa",
    "Truncated-Normal-mu-sigma-low-high",
]
ALSO_ON_NATIVE = [
    "MvStudentT-nu-mu-scale",
    "DirichletMultinomial-n-a",
    "LKJCholeskyCorr-eta",
    "NormalMixture-2-w-mu-sigma",
    "Truncated-Cauchy-alpha-beta-low-high",
    "Censored-LogNormal-mu-sigma-flag",
]
_QUICKLY_WRAPPED = ("Normal", "LogNormal", "Cauchy", "Geometric", "Categorical")


def _is_quick(row):
    if row.distribution in ("Truncated", "Censored"):
        return row.label in _QUICKLY_WRAPPED
    return row.distribution != "ICAR"


CHOSEN = [name for name, subject in SUBJECTS.items() if FULL or _is_quick(subject.row)]


def faults(subject, backend):
    points = [judging.point(subject, number) for number in range(POINTS)]
    outputs = checks.evaluate([subject.row], backend, lambda row: points)[subject.row]
    return [
        fault
        for k, point in enumerate(points)
        for fault in judging.faults(subject, point, {key: array[k] for key, array in outputs.items()})
    ]


@pytest.mark.parametrize(
    ("name", "target"),
    [(name, "numpy") for name in CHOSEN]
    + [(name, "native") for name in (CHOSEN if FULL else ON_EVERY_BACKEND + ALSO_ON_NATIVE)]
    + [pytest.param(name, "vulkan", marks=pytest.mark.vulkan) for name in ON_EVERY_BACKEND],
)
def test_values_and_gradients_are_as_close_as_the_manual_says(name, target):
    checks.report(faults(SUBJECTS[name], target))


@pytest.mark.parametrize("name", CHOSEN)
def test_so_are_the_forms_chosen_from_constants(name):
    subject = SUBJECTS[name]
    points = [judging.point(subject, number) for number in range(POINTS if FULL else 2)]
    checks.report(
        [
            fault
            for point in points
            for outputs in checks.with_constants(subject.row, point)
            for fault in judging.faults(subject, point, outputs)
        ]
    )


@pytest.mark.parametrize("name", CHOSEN)
def test_draws_stay_in_the_support_and_follow_the_cdf(name):
    numbers, count = (range(POINTS // 5 + 1), 10_000) if FULL else (range(2), 2000)
    checks.report([fault for number in numbers for fault in draws.faults(SUBJECTS[name], number, count)])


def planted(name, build):
    subject = SUBJECTS[name]
    return dataclasses.replace(subject, row=dataclasses.replace(subject.row, build=build))


def test_the_sweep_catches_an_error_in_the_ninth_digit():
    assert faults(planted("Exponential-lam", lambda lam: px.Exponential.dist(lam * (1 + 1e-9))), "numpy")


def test_the_sweep_catches_draws_that_are_a_tenth_too_large():
    class Stretched(px.Exponential):
        def _draw(self, rng, size):
            return 1.1 * super()._draw(rng, size)

    assert list(draws.faults(planted("Exponential-lam", Stretched.dist), 0, 20_000))

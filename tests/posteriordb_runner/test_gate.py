import numpy as np
import pytest
from scipy import signal

from posteriordb_runner import judge, judge_by_summary

SHAPE = (4, 2500)
CALM = np.zeros(SHAPE, bool)


def exact(seed, shape=SHAPE):
    rng = np.random.default_rng(seed)
    return {"beta": rng.normal([0, 5], [1, 2], (*shape, 2)), "sigma": rng.gamma(3, size=shape)}


@pytest.fixture(scope="module")
def reference():
    draws = exact(0, (10, 1000))
    return {"beta[1]": draws["beta"][..., 0], "beta[2]": draws["beta"][..., 1], "sigma": draws["sigma"]}


def test_exact_draws_pass_and_variables_outside_the_reference_are_ignored(reference):
    verdict = judge(exact(1) | {"other": np.full(SHAPE, np.nan)}, reference, CALM)
    assert verdict.passed and set(verdict.scalars) == set(reference) and verdict.draws == 10_000


def test_the_z_of_exact_draws_has_unit_scale():
    ours, theirs = np.random.default_rng(1).normal(size=(2, 2, 500, 60))
    scalars = judge({"x": ours}, {"x": theirs}, CALM).scalars.values()
    for statistic in ("mean", "sd", "q5", "q95"):
        # The root mean square of 60 standard normals has a standard error of 0.09.
        assert np.sqrt(np.mean([scalar.z[statistic] ** 2 for scalar in scalars])) == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize(
    ("bug", "statistic"),
    [
        (lambda x: 5 + 1.1 * (x - 5), "sd"),
        (lambda x: 5 + 0.9 * (x - 5), "sd"),
        (lambda x: x + 0.25, "mean"),
        (lambda x: np.maximum(x, 2.2), "q5"),
        (lambda x: np.minimum(x, 7.8), "q95"),
    ],
    ids=["too wide", "too narrow", "shifted", "no lower tail", "no upper tail"],
)
def test_a_wrong_distribution_fails_and_is_located(reference, bug, statistic):
    draws = exact(1)
    draws["beta"][..., 1] = bug(draws["beta"][..., 1])
    verdict = judge(draws, reference, CALM)
    assert not verdict.passed and verdict.worst[1] == f"{statistic} of beta[2]"


def test_too_few_draws_fail_though_they_are_exact(reference):
    (failure,) = judge(exact(1, (4, 400)), reference, CALM[:, :400]).failures
    assert "ESS" in failure


def test_slow_mixing_cannot_hide_behind_its_error_bars(reference):
    draws = exact(1)
    draws["beta"][..., 0] = signal.lfilter([0.6], [1, -0.8], draws["beta"][..., 0])
    (failure,) = judge(draws, reference, CALM).failures
    assert "ESS" in failure


def test_chains_of_unequal_scale_fail_though_their_pool_is_close(reference):
    draws = exact(1)
    draws["beta"][..., 0] *= np.sqrt([0.6, 0.6, 1.4, 1.4])[:, None]
    (failure,) = judge(draws, reference, CALM).failures
    assert "R-hat" in failure


@pytest.mark.parametrize(("count", "passes"), [(10, True), (11, False)])
def test_one_divergence_in_a_thousand_is_the_limit(reference, count, passes):
    assert judge(exact(1), reference, np.arange(10_000).reshape(SHAPE) < count).passed == passes


@pytest.mark.parametrize(
    ("beta", "message"),
    [
        (lambda beta: beta[..., :1], "beta[2] is missing"),
        (lambda beta: np.where(beta == beta.max(), np.nan, beta), "beta[2] has draws that are NaN"),
        (lambda beta: np.where(beta == beta.max(), np.inf, beta), "beta[2] has draws that are NaN"),
        (lambda beta: beta * [1, 0], "beta[2] has no diagnostics"),
    ],
)
def test_a_scalar_that_cannot_be_compared_fails(reference, beta, message):
    draws = exact(1)
    (failure,) = judge(draws | {"beta": beta(draws["beta"])}, reference, CALM).failures
    assert failure.startswith(message)


def test_an_empty_reference_is_refused():
    with pytest.raises(ValueError, match="empty"):
        judge(exact(1), {}, CALM)


def moments(mean, square, error=0.0):
    return {"beta[1]": {"mean": (mean, error), "mean square": (square, error)}}


@pytest.mark.parametrize(
    ("summary", "fault"),
    [
        (moments(0, 1), None),
        (moments(0.1, 1), "the mean of beta[1]"),
        (moments(0, 1.2), "the mean square of beta[1]"),
        (moments(0.1, 1.2, error=0.1), None),
        ({"gamma": {"mean": (0, 1)}}, "gamma is missing"),
    ],
)
def test_a_summary_is_met_to_within_both_errors(summary, fault):
    failures = judge_by_summary(exact(1), summary, CALM).failures
    assert [fault in failure for failure in failures] == ([True] if fault else [])


def test_a_summary_keeps_the_other_rules():
    draws = exact(1, (4, 400))
    draws["beta"][..., 0] *= np.sqrt([0.3, 0.3, 1.7, 1.7])[:, None]
    failures = " ".join(judge_by_summary(draws, moments(0, 1), ~CALM[:, :400]).failures)
    assert "R-hat" in failures and "ESS" in failures and "diverged" in failures


@pytest.mark.parametrize("summary", [{}, {"sigma": {}}, {"sigma": {"mode": (2, 0)}}])
def test_a_summary_with_nothing_to_compare_is_refused(summary):
    with pytest.raises(ValueError, match=r"empty|statistics"):
        judge_by_summary(exact(1), summary, CALM)

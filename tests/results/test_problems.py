import warnings

import numpy as np
import pytest

from pyxmc.errors import ConvergenceWarning
from pyxmc.results import diagnostics, problems, rhat, warn_of_problems


def noise(*shape):
    return np.random.default_rng(1).normal(size=shape)


def messages(posterior, sample_stats=None, labels=None):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warn_of_problems(posterior, sample_stats or {}, labels)
    assert all(warning.category is ConvergenceWarning for warning in caught)
    return [str(warning.message) for warning in caught]


def flags(count):
    return (np.arange(4000) < count).reshape(4, 1000)


def test_a_good_fit_is_silent():
    posterior = {
        "theta": noise(4, 1000, 3, 2),
        "fixed": np.ones((4, 1000)),
        "positive": noise(4, 1000) > 0,
        "count": (3 * noise(4, 1000)).astype(int),
        "empty": np.zeros((4, 1000, 0)),
    }
    assert messages(posterior, {"diverging": flags(0), "reached_max_treedepth": flags(100)}) == []


def test_a_chain_that_arrives_late_is_named():
    logp = -500 - np.random.default_rng(1).chisquare(6, (4, 1000)) / 2
    assert messages({}, {"lp": logp}) == []
    logp[2, :11] = -7000
    (message,) = messages({}, {"lp": logp})
    assert message.startswith("Chain 2 had not reached the posterior")


def test_divergences_and_deep_trees_get_a_warning_each():
    diverged, deep = messages({}, {"diverging": flags(1), "reached_max_treedepth": flags(800)})
    assert "1 of 4000 transitions diverged" in diverged and "target_accept" in diverged
    assert "20%" in deep and "max_treedepth" in deep


@pytest.mark.parametrize("block_size", [4000, 12000, 2**17])
def test_the_worst_elements_are_named_by_label_with_their_exact_figure(block_size, monkeypatch):
    monkeypatch.setattr(diagnostics, "BLOCK_SIZE", block_size)
    mu, theta = noise(4, 1000), noise(4, 1000, 2, 3)
    mu[0] += 1
    theta[0, :, 0, 0] += 1
    theta[0, :, 1, 2] += 3
    posterior = {"fine": noise(4, 1000, 2), "mu": mu, "theta": theta}
    unmixed, scarce = messages(posterior, labels={"theta": (np.array(["a", "b"]), None)})
    assert f"theta[b, 2] ({rhat(theta)[1, 2]:.3f}), mu ({rhat(mu):.3f}) and 1 more" in unmixed
    assert "ESS is under 400 for theta[b, 2]" in scarce


@pytest.mark.parametrize("factor", [0, 3])
def test_a_chain_that_is_stuck_or_of_another_scale_is_noticed(factor):
    draws = np.random.default_rng(1).standard_cauchy((4, 1000))
    draws[1] *= factor
    assert "R-hat is above 1.01 for x" in messages({"x": draws})[0]


def test_chains_that_never_move_are_noticed():
    assert "R-hat" in messages({"x": np.arange(4)[:, None] * np.ones(100)})[0]
    assert "No variable changed" in messages({"x": np.ones((4, 100))})[0]


def test_the_ess_needed_is_100_a_chain_up_to_400():
    assert not any("ESS" in message for message in messages({"x": noise(1, 300)}))
    assert "under 200" in messages({"x": noise(2, 40)})[-1]
    assert messages({"x": noise(2000, 50)}) == []


def test_draws_that_are_not_finite_are_named():
    draws = noise(4, 1000, 3)
    draws[0, :2, 1], draws[1, 5, 2] = np.nan, -np.inf
    (message,) = messages({"x": draws})
    assert "NaN or infinite in x[1] (2 draws) and 1 more" in message


def test_too_few_draws_to_check_is_a_warning():
    (message,) = messages({"x": noise(4, 3)})
    assert "only 3" in message


def test_the_warning_points_past_pyxmcs_frames_at_the_user():
    scope = {"warn_of_problems": warn_of_problems}
    source = "def sample(stats): warn_of_problems({}, stats)"
    exec(compile(source, problems.PACKAGE_FOLDER + "inference.py", "exec"), scope)
    with pytest.warns(ConvergenceWarning) as caught:
        scope["sample"]({"diverging": flags(1)})
    assert caught[0].filename == __file__


def test_divergences_are_not_warned_of_only_if_they_are_rare_in_all_and_in_each_chain():
    diverging = np.zeros((4000, 250), bool)
    diverging[:99, 7] = True
    assert messages({}, {"diverging": diverging}) == []
    diverging[99, 7] = True
    assert "100 of 1000000 transitions diverged (0.01%)" in messages({}, {"diverging": diverging})[0]
    diverging[:] = False
    diverging[5, :30] = True
    (message,) = messages({}, {"diverging": diverging})
    assert "px.diagnose(fit)" in message

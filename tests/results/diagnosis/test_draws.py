"""Draws that are made up, to give shapes and faults that no sampler gives on demand."""

import re
from html import unescape

import numpy as np
import pytest

import pyxmc as px
from pyxmc.results.diagnosis.declarations import sampled_variables
from tests.results.fits import fit_of, noise

pytestmark = pytest.mark.filterwarnings("error")


def diagnose(posterior, **others):
    return {finding.kind: finding for finding in px.diagnose(fit_of(posterior, **others))}


@pytest.mark.parametrize("shape", [(1, 1), (1, 3), (3, 1), (2, 5), (1, 30), (1, 120), (200, 1), (40, 4)])
def test_few_draws_are_a_symptom_and_give_no_cause(shape):
    posterior = {"x": noise(*shape, 70), "s": np.exp(noise(*shape, seed=2)), "k": noise(*shape, seed=3) > 0}
    stats = {"diverging": np.ones(shape, bool), "energy": noise(*shape, seed=4), "lp": noise(*shape, seed=5)}
    assert (
        {"divergences"}
        <= set(diagnose(posterior, sample_stats=stats))
        <= {"divergences", "too_few_draws", "rhat", "ess"}
    )


def test_one_faulty_element_among_10_000_is_found():
    x = noise(2, 250, 10_000).astype("f4")
    x[1, :, 7000] += 20
    diverging = x[:, :, 9876] > 1.5
    diagnosis = px.diagnose(fit_of({"x": x}, sample_stats={"diverging": diverging}))
    assert [finding.kind for finding in diagnosis] == ["modes", "divergences", "rhat", "ess"]
    assert "x[7000] is near" in diagnosis[0].message and "x[9876] is high" in diagnosis[1].message
    assert "of its 10,000 parameters" in diagnosis.notes[-1]


def test_divergences_at_random_gather_nowhere():
    stats = {"diverging": noise(4, 1000, seed=2) > 2.3}
    finding = diagnose({"x": noise(4, 1000, 200)}, sample_stats=stats)["divergences"]
    assert finding.variables == () and "no sign of gathering" in finding.message


def test_rare_divergences_are_a_note():
    diverging = np.zeros((40, 1000), bool)
    diverging[:3, 5] = True
    diagnosis = px.diagnose(fit_of({"x": noise(40, 1000)}, sample_stats={"diverging": diverging}))
    assert not diagnosis and "3 of 40,000 transitions diverged" in str(diagnosis)


def test_a_funnel_in_a_precision_narrows_upwards():
    log_precision = noise(4, 1000) * 3
    posterior = {"precision": np.exp(log_precision), "x": noise(4, 1000, seed=2) * np.exp(-log_precision / 2)}
    assert diagnose(posterior) == {}
    in_the_neck = diagnose(posterior, sample_stats={"diverging": log_precision > 6})
    assert "narrows as precision rises" in in_the_neck["funnel"].message
    assert "funnel" not in diagnose(posterior, sample_stats={"diverging": log_precision < -6})


def test_what_only_follows_a_skewed_scalar_is_no_funnel():
    s = noise(4, 1000) ** 2
    posterior = {"s": s, "follower": noise(4, 1000, seed=2) / 100 - 3 * s}
    assert list(diagnose(posterior, sample_stats={"diverging": s < 0.001})) == ["divergences"]


def test_labels_that_switch_within_a_chain_are_found_though_rhat_is_fine():
    centres = np.random.default_rng(2).permuted(np.broadcast_to([-4.0, 0, 5], (4, 1000, 3)), axis=2)
    mu = centres + noise(4, 1000, 3) / 5
    assert list(diagnose({"mu": mu})) == ["label_switching"]
    first = np.where(centres[:, :, 0] > 0, 3, -3)
    apart = diagnose({"a": first + noise(4, 1000) / 5, "b": noise(4, 1000, seed=2) / 5 - first})
    assert list(apart) == ["label_switching"] and apart["label_switching"].variables == ("a", "b")


def test_modes_that_are_no_permutation_are_modes_and_the_higher_is_named():
    mu = noise(4, 1000, 2) / 10 + np.array([[-3, 3], [-3, 3], [5, 1], [5, 1]])[:, None]
    lp = noise(4, 1000, seed=2) + np.array([[0], [0], [12], [12]])
    findings = diagnose({"mu": mu}, sample_stats={"lp": lp})
    assert list(findings) == ["modes", "rhat", "ess"]
    assert "highest in chains 2 and 3, by up to 12" in findings["modes"].message


def test_chains_that_creep_are_not_in_modes():
    x = noise(4, 1000).cumsum(axis=1) + 500 * np.arange(4)[:, None]
    assert list(diagnose({"x": x})) == ["rhat", "ess"]


def test_a_chain_that_stands_still_is_named():
    x = noise(4, 1000, 2)
    x[2] = 3.3, -0.1
    findings = diagnose({"x": x})
    assert list(findings) == ["stuck", "rhat", "ess"] and "In chain 2," in findings["stuck"].message


def test_the_energy_fraction_is_arvizs():
    import arviz as az
    from scipy.signal import lfilter

    energy = lfilter([1], [1, -0.92], noise(4, 1000))
    energy[[0, 3]] = noise(2, 1000)
    fit = fit_of({"x": noise(4, 1000, seed=2)}, sample_stats={"energy": energy})
    (finding,) = px.diagnose(fit)
    assert f"chains 1 and 2 (as low as {float(az.bfmi(fit)['energy'].min()):.2f})" in finding.message


def test_another_librarys_layout_and_tree_depth_are_understood():
    fit = fit_of(
        {"x": noise(4, 500, 3), "word": np.full((4, 500), "a")},
        sample_stats={"tree_depth": np.full((4, 500), 10)},
    )
    fit = fit.map_over_datasets(lambda group: group.transpose(..., "chain", missing_dims="ignore"))
    assert [finding.kind for finding in px.diagnose(fit)] == ["tree_depth"]
    fit["sample_stats"].attrs["max_treedepth"] = 12
    assert not px.diagnose(fit)


def test_draws_that_are_not_finite_spoil_no_other_check():
    a, broken = 10 * noise(4, 500), noise(4, 500, 3, seed=2)
    broken[0, 0, :2], broken[:, :, 2] = (np.nan, np.inf), 1e300 * broken[:, :, 2]
    findings = diagnose({"a": a, "b": noise(4, 500, seed=3) / 10 - a, "broken": broken})
    assert list(findings) == ["not_finite", "not_identified"]


def test_draws_with_no_chains_are_judged_by_their_attrs():
    repeated = {"x": np.sort(noise(1, 300))}
    assert diagnose(repeated, attrs={"method": "pathfinder", "pareto_k": 0.4}) == {}
    assert "is 0.93" in diagnose(repeated, attrs={"method": "advi", "pareto_k": 0.93})["pareto_k"].message
    missed = {"method": "advi", "pareto_k": 0.4, "faults": "it misses a mode"}
    assert "it misses a mode" in diagnose(repeated, attrs=missed)["approximation"].message


def test_a_printed_model_gives_its_random_variables_and_their_fixed_priors():
    with px.Model(coords={"my dim": ["a", "b"]}) as model:
        scale = px.HalfNormal("scale", 1)
        px.Normal("b[1]", -2, 1e7)
        wide = px.Normal("an effect", 0, 2.5, dims="my dim")
        px.Deterministic("d", px.Normal("nested", 0, scale, shape=(2, 2)) + wide)
    declared = sampled_variables(repr(model), ["scale", "b[1]", "an effect", "nested", "d"])
    np.testing.assert_equal(declared, {"scale": np.nan, "b[1]": 1e7, "an effect": 2.5, "nested": np.nan})


def test_names_stay_text_in_a_notebook_and_a_terminal():
    x = noise(4, 200, 1) + 20 * np.arange(4)[:, None, None]
    diagnosis = px.diagnose(fit_of({"<img>{0}": x}, {"d": ["\x1b[2J&"]}, {"<img>{0}": ["d"]}))
    html = diagnosis._repr_html_()
    assert "img" not in re.findall(r"<(\w+)", html) and "<img>{0}[\x1b[2J&]" in unescape(html)
    assert r"<img>{0}[\x1b[2J&]" in str(diagnosis)

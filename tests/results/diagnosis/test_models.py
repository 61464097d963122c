"""Real fits, of models with each fault and of sound ones."""

import re

import numpy as np
import pytest

import pyxmc as px
from pyxmc.results.findings import TITLES
from tests.manual import DOCS, run_page
from tests.results.faults import fit

# Whether a sound model meets these is a matter of the seed, and `sample` says so itself.
LUCK = {"divergences", "rhat", "ess"}


def found(result, kind):
    (finding,) = [finding for finding in px.diagnose(result) if finding.kind == kind]
    return finding


def kinds(result):
    return [finding.kind for finding in px.diagnose(result)]


def foreign(result):
    """As another library would give it: in f32, and with no word of the model."""
    posterior = result["posterior"].to_dataset().drop_attrs()
    single = posterior.map(lambda x: x.astype("f4"))
    return type(result).from_dict(
        {"posterior": single, "sample_stats": result["sample_stats"].to_dataset().drop_attrs()}
    )


@pytest.mark.parametrize(
    "name", ["far_predictor", "constrained", "smooth_walk", "discrete", "ordered_mixture"]
)
def test_a_sound_fit_has_no_finding(name):
    for result in (fit(name), foreign(fit(name))):
        diagnosis = px.diagnose(result)
        assert not diagnosis and list(diagnosis) == []
        assert str(diagnosis) == "No problems found in 4 chains of 1,000 draws."


@pytest.mark.parametrize("name", ["schools", "non_centred", "varying_intercepts"])
def test_a_hierarchy_that_was_sampled_well_is_no_funnel_and_no_ridge(name):
    assert {*kinds(fit(name)), *kinds(foreign(fit(name)))} <= LUCK


@pytest.mark.parametrize("draws", [1, 20])
def test_many_short_chains_are_judged_by_superchain(draws):
    assert kinds(fit("ordered_mixture", chains=1024, draws=draws)) == []


@pytest.mark.parametrize("draws", [2, 20])
def test_many_short_chains_show_their_modes(draws):
    assert found(fit("unknown_sign", chains=512, draws=draws, init=None), "modes").variables == ("x",)


def test_centred_schools_are_a_funnel_with_divergences_in_its_neck():
    result = fit("schools", rewrites=False, target_accept=0.8)
    for funnel in (found(result, "funnel"), found(foreign(result), "funnel")):
        assert funnel.variables == ("tau", "theta")
        assert "as tau falls" in funnel.message and "Non-centre theta" in funnel.advice
    assert kinds(result)[0] == "funnel"
    assert "gather where tau is low" in found(result, "divergences").message


def test_a_funnel_with_many_elements_has_a_low_energy_fraction():
    assert found(fit("neal"), "funnel").variables == ("v", "x")
    assert found(fit("neal"), "energy").variables[0] == "v"


def test_divergences_at_a_wall_are_put_down_to_its_variable_alone():
    assert set(kinds(fit("wall"))) <= LUCK
    assert found(fit("wall"), "divergences").variables == ("x",)


@pytest.mark.parametrize(
    ("name", "variables", "formula"),
    [
        ("two_intercepts", ("a", "b"), r"a \+ b"),
        ("three_terms", ("a", "b", "c"), r"a \+ b \+ c"),
        ("every_dummy", ("intercept", "effect"), r"intercept \+ effect\[\d\]"),
        ("product", ("a", "b"), r"a \* b"),
        ("two_variances", ("s", "t"), r"s\*\*2 \+ t\*\*2"),
    ],
)
def test_what_the_data_determine_is_spelled_out(name, variables, formula):
    for result in (fit(name), foreign(fit(name))):
        finding = found(result, "not_identified")
        assert finding.variables == variables
        assert re.match(f"The data determine {formula}, but", finding.message)
        assert set(kinds(result)) - LUCK == {"not_identified"}


def test_the_priors_tell_a_repeated_predictor_from_one_that_is_far_from_zero():
    assert re.search(
        r"beta\[0\] \+ 2\.5\d* \* beta\[2\]", found(fit("repeated_predictor"), "not_identified").message
    )
    draws = fit("far_predictor").posterior
    assert np.corrcoef(draws["a"].values.ravel(), draws["b"].values.ravel())[0, 1] < -0.9999
    assert kinds(fit("far_predictor")) == []


def test_deep_trees_are_put_down_to_a_ridge():
    result = fit("far_predictor", metric="diag", max_treedepth=6)
    assert kinds(result)[:2] == ["ridge", "tree_depth"]
    assert found(result, "ridge").variables == found(result, "tree_depth").variables == ("a", "b")


def test_hmc_with_no_trees_has_the_same_causes_found():
    assert "not_identified" in kinds(fit("two_intercepts", sampler="hmc", n_steps=3))


def test_label_switching_is_not_called_modes_or_a_ridge():
    assert kinds(fit("mixture")) == ["label_switching", "rhat", "ess"]
    assert found(fit("mixture"), "label_switching").variables == ("mu",)
    assert "cause above" in found(fit("mixture"), "rhat").advice


def test_each_mode_is_given_with_its_chains():
    finding = found(fit("unknown_sign"), "modes")
    assert finding.variables == ("x",)
    assert re.search(r"x is near -\S+ in chain 0; near \S+ in chains 1, 2 and 3", finding.message)


@pytest.mark.filterwarnings("ignore::pyxmc.ConvergenceWarning")
def test_an_approximation_is_judged_by_its_pareto_k():
    with px.Model() as normal:
        px.Normal("x", 1, 2, shape=3)
    assert kinds(px.laplace(normal, seed=1)) == []
    with px.Model() as heavy:
        px.Cauchy("x", 0, 1, shape=5)
    assert kinds(px.laplace(heavy, seed=1)) == ["pareto_k"]


@pytest.mark.filterwarnings("error::pyxmc.PyxmcWarning")
def test_the_manuals_fit_has_the_fault_that_it_prints(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = DOCS / "diagnosis.md"
    (finding,) = run_page(page)["diagnosis"]
    assert (finding.kind, finding.variables) == ("not_identified", ("base", "effect"))
    assert "from the prior" in (tmp_path / "clinics.html").read_text("utf-8")
    text = " ".join(page.read_text("utf-8").split())
    assert finding.advice in text and all(f"`{kind}`" in text for kind in TITLES)

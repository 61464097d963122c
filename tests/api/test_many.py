import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest

import pyxmc as px
from pyxmc.backends.native.chains import NativeChains
from tests.api.runs.cases import EFFECTS, assert_same_run, sample, schools

pytestmark = pytest.mark.filterwarnings("ignore::pyxmc.ConvergenceWarning")


def many(models, draws=60, **options):
    return px.sample_many(models, draws, **{"seed": 1, "progress": False, **options})


@pytest.fixture(params=[0, 3])
def executor(request):
    with ThreadPoolExecutor(request.param) if request.param else nullcontext() as pool:
        yield pool


def test_each_fit_is_that_of_sample_with_a_seed_of_its_own(executor):
    models = [schools(), schools(-EFFECTS), schools()]
    fits = many(iter(models), executor=executor, var_names=iter(["mu"]))
    seeds = [fit.attrs["seed"] for fit in fits]
    assert len(set(seeds)) == 3
    assert seeds[:2] == [fit.attrs["seed"] for fit in many(models[:2], 1, tune=0)]
    for model, fit, seed in zip(models, fits, seeds, strict=True):
        assert_same_run(fit, sample(model, seed=seed, var_names=["mu"]))


def test_seeds_may_be_given_one_by_one():
    assert [fit.attrs["seed"] for fit in many([schools()] * 2, seed=[7, 5])] == [7, 5]


def test_a_model_that_fails_leaves_its_error_and_loses_no_other(executor):
    with pytest.warns(px.PyxmcWarning, match=r"models\[1\] failed"):
        first, failed, last = many([schools(), schools(prior=-1.0), schools()], executor=executor)
    assert isinstance(failed, px.PyxmcError)
    assert first.posterior["mu"].shape == last.posterior["mu"].shape == (4, 60)


def test_warnings_name_their_model_and_the_filters_are_left_as_they_were(executor):
    with px.Model() as easy:
        px.Normal("x", 0, 1)
    with px.Model() as overflowing:
        px.Deterministic("huge", px.math.exp(px.Normal("x", 1000, 1)))
    with pytest.warns(px.ConvergenceWarning) as caught:
        before = list(warnings.filters), warnings.showwarning
        many([overflowing, easy, overflowing], 2000, executor=executor)
        assert (warnings.filters, warnings.showwarning) == before
    assert [str(warning.message)[:21] for warning in caught] == [f"models[{k}]: Some draws" for k in (0, 2)]
    assert caught[0].filename == __file__


def test_a_folder_of_checkpoints_spares_the_models_that_are_done(tmp_path, monkeypatch):
    models, options = [schools(), schools(-EFFECTS)], {"seed": None, "checkpoint": tmp_path / "runs"}
    fits = many(models, **options)
    monkeypatch.setattr(NativeChains, "run", None)
    for fit, again in zip(fits, many(models, **options), strict=True):
        assert_same_run(fit, again)


@pytest.mark.parametrize(
    ("models", "options", "message"),
    [
        (schools(), {}, "list of models"),
        ([schools()], {"chains": 0}, "chains"),
        ([schools()], {"seed": [1, 2]}, "seed has 2"),
        ([schools()], {"seed": [-1]}, "seed must be"),
        ([schools()], {"checkpoint": __file__}, "must be a folder"),
    ],
)
def test_what_is_wrong_for_all_is_refused_at_once(models, options, message):
    with pytest.raises(px.PyxmcError, match=message):
        many(models, **options)

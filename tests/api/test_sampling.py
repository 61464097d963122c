"""`px.sample`: what it returns, what fixes its draws, and what it refuses."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import arviz as az
import numpy as np
import pytest

import pyxmc as px
from pyxmc.backends import PythonChains, get_backend
from pyxmc.backends import numpy as numpy_backend
from pyxmc.backends.native import chains as native_chains
from pyxmc.inference import sampling
from tests.backends.models import (
    hierarchical,
    hierarchical_data,
    regression,
    regression_data,
    regression_posterior,
)

pytestmark = pytest.mark.filterwarnings("ignore::pyxmc.ConvergenceWarning")

DATA = regression_data()
MODEL = regression(*DATA)
GROUPED = hierarchical(*hierarchical_data(200, groups=9))


@pytest.fixture(autouse=True)
def _no_backend_from_the_environment(monkeypatch):
    monkeypatch.delenv("PYXMC_BACKEND", raising=False)


def sample(model=MODEL, draws=100, **options):
    return px.sample(model, draws, **{"seed": 1, "progress": False, **options})


def assert_same_draws(fit, other):
    for group in ("posterior", "sample_stats"):
        for name, values in fit[group].data_vars.items():
            np.testing.assert_array_equal(values, other[group][name], err_msg=name)


def assert_right_posterior(fit, data=DATA):
    mean, covariance = regression_posterior(*data)
    white = (fit.posterior["beta"].values - mean) @ np.linalg.cholesky(np.linalg.inv(covariance))
    for x in np.moveaxis(white, -1, 0):
        assert az.ess(x) > 100
        assert abs(x.mean()) < 4.5 * az.mcse(x, method="mean")
        assert abs(x.std() - 1) < 4.5 * az.mcse(x, method="sd")


@pytest.fixture(scope="module")
def fit():
    @px.model
    def schools(school, sigma, y):
        school = px.index("school", school)
        mu, tau = px.Normal("mu", 0, 5), px.HalfNormal("tau", 5)
        theta = px.Deterministic("theta", mu + tau * px.Normal("z", 0, 1, dims="school"), dims="school")
        px.Normal("y", theta[school], px.data("sigma", sigma), observed=y)

    model = schools(["a", "b", "c"], [15.0, 10.0, 16.0], [28.0, 8.0, -3.0])
    return model, sample(model, 500, backend="native")


def test_each_backend_samples_the_exact_posterior(backend):
    fit = sample(draws=300 if backend == "numpy" else 1000, backend=backend)
    assert fit.attrs["backend"] == backend
    assert_right_posterior(fit)


def test_new_data_of_the_same_shape_give_their_own_posterior():
    sample()
    data = regression_data(seed=3)
    assert_right_posterior(sample(regression(*data), 1000), data)


def test_a_seed_repeats_and_seeds_and_chains_differ(backend):
    seeds = (2**63 - 1, 2**63 - 1, 2**63 - 2, 2**63 - 1 - 2**32)
    first, again, *others = (sample(draws=10, tune=20, chains=2, seed=s, backend=backend) for s in seeds)
    assert_same_draws(first, again)
    chains = np.concatenate([fit.posterior["beta"].values for fit in (first, *others)])
    assert len(np.unique(chains[:, -1, 0])) == len(chains)


def test_a_seed_that_was_not_given_is_new_and_recorded():
    first, second = sample(seed=None), sample(seed=None)
    assert first.attrs["seed"] != second.attrs["seed"]
    assert_same_draws(first, sample(seed=first.attrs["seed"]))


@pytest.mark.parametrize("metric", ["auto", "dense"])
def test_draws_do_not_depend_on_the_cores(metric):
    one, *several = (sample(GROUPED, chains=5, cores=cores, metric=metric) for cores in (1, 2, 3))
    for fit in several:
        assert_same_draws(one, fit)
        assert fit.attrs["gradient_evaluations"] == one.attrs["gradient_evaluations"]


def test_draws_do_not_depend_on_where_native_chains_pause(monkeypatch):
    expected = sample(GROUPED, cores=1)
    monkeypatch.setattr(native_chains, "_SECONDS_A_TURN", 1e-9)  # so that each turn is one tick
    monkeypatch.setattr(native_chains, "_SECONDS_A_RUN", 1e-3)
    assert_same_draws(expected, sample(GROUPED, cores=1))


def test_draws_do_not_depend_on_where_python_chains_pause(monkeypatch):
    options = {"draws": 20, "tune": 40, "chains": 2, "backend": "numpy"}
    expected = sample(**options)
    monkeypatch.setattr(numpy_backend, "_TICKS_A_TURN", 1)
    monkeypatch.setattr(numpy_backend, "_SECONDS_A_RUN", 1e-3)
    assert_same_draws(expected, sample(**options))


@pytest.mark.parametrize("thin", [1, 3])
def test_draws_do_not_depend_on_how_much_of_the_trace_fits(monkeypatch, backend, thin):
    options = {"draws": 50, "tune": 3, "chains": 2, "thin": thin, "backend": backend}
    expected = sample(**options)
    monkeypatch.setattr(sampling, "_TRACE_ELEMENTS", 160)
    assert_same_draws(expected, sample(**options))


@pytest.mark.parametrize(("chains", "tune"), [(4, None), (1, 1000)])
def test_a_longer_run_begins_with_the_shorter_one(chains, tune):
    short, long = (sample(draws=draws, chains=chains, tune=tune) for draws in (30, 2000))
    assert_same_draws(short, long.isel(draw=slice(30)))


def test_thinning_keeps_the_last_of_every_few_draws():
    thinned = sample(draws=101, thin=3)
    assert thinned.posterior.sizes["draw"] == 33
    assert_same_draws(thinned, sample(draws=101).isel(draw=slice(2, None, 3)))


@pytest.mark.parametrize("tune", [0, 1, 5, 50, 500])
def test_warm_up_is_as_long_as_asked(tune):
    fit = sample(tune=tune, max_treedepth=1)  # every draw then takes exactly one gradient
    assert fit.attrs["tuning_steps"] == tune
    assert 0 < fit.attrs["gradient_evaluations"] / 4 - (tune + 100) < 50
    assert np.isfinite(fit.posterior["beta"]).all()


@pytest.mark.parametrize(("chains", "draws"), [(1, 2000), (600, 20)])
def test_one_chain_and_many_are_right(chains, draws):
    fit = sample(draws=draws, chains=chains)
    assert fit.posterior["beta"].shape == (chains, draws, 2)
    assert_right_posterior(fit)


def test_a_single_draw_comes_with_a_warning():
    with pytest.warns(px.ConvergenceWarning, match="only 1"):
        assert sample(draws=1).posterior["beta"].shape == (4, 1, 2)


def test_numpy_integers_are_accepted():
    given = sample(draws=np.int8(100), chains=np.int32(4), seed=np.uint64(1), tune=np.int16(50))
    assert_same_draws(given, sample(tune=50))
    assert type(sample(target_accept=np.float32(0.9)).attrs["target_accept"]) is float


def test_the_tree_depth_and_the_target_are_obeyed():
    stats = sample(max_treedepth=2, metric="diag").sample_stats
    assert (stats["tree_depth"].max(), stats["n_steps"].max()) == (2, 3)
    assert stats["reached_max_treedepth"].any()
    bold, careful = (sample(draws=500, target_accept=target) for target in (0.6, 0.97))
    assert (bold.attrs["target_accept"], careful.attrs["target_accept"]) == (0.6, 0.97)
    assert (
        bold.sample_stats["acceptance_rate"].mean()
        < 0.85
        < 0.93
        < careful.sample_stats["acceptance_rate"].mean()
    )


def test_chains_start_where_init_says():
    with px.Model() as model:
        px.LogNormal("x", 0, 100)
    options = {"draws": 1, "tune": 0, "chains": 2, "max_treedepth": 1}
    for init, logs in [({"x": np.exp(50)}, [50, 50]), ([{"x": np.exp(-30)}, {"x": np.exp(70)}], [-30, 70])]:
        assert np.log(sample(model, init=init, **options).posterior["x"].values[:, 0]) == pytest.approx(
            logs, abs=3
        )


def test_a_start_for_a_deterministic_warns_unless_every_parameter_has_one(fit):
    model, _ = fit
    with pytest.warns(px.PyxmcWarning, match="'theta', which is ignored.*'tau', 'z'"):
        sample(model, init={"theta": [1, 2, 3], "mu": 0})
    with warnings.catch_warnings(record=True, action="always") as caught:
        sample(model, init={"theta": [1, 2, 3], "mu": 0, "tau": 1, "z": [1, 2, 3]})
    assert not any("ignored" in str(warning.message) for warning in caught)


def test_var_names_picks_variables_and_changes_no_draw(fit):
    model, everything = fit
    for names, kept in [(["theta", "tau"], {"theta", "tau"}), ("mu", {"mu"}), (iter(["z"]), {"z"})]:
        some = sample(model, 500, var_names=names)
        assert set(some.posterior.data_vars) == kept
        assert_same_draws(some, everything)


def test_the_tree_has_its_groups_statistics_and_attrs(fit):
    _, fit = fit
    assert set(fit.children) == {"posterior", "sample_stats", "observed_data", "constant_data"}
    assert fit.posterior["theta"].dims == ("chain", "draw", "school")
    assert list(fit.posterior["school"].values) == ["a", "b", "c"]
    assert {name: values.dtype.kind for name, values in fit.sample_stats.data_vars.items()} == {
        **dict.fromkeys(["lp", "acceptance_rate", "step_size", "energy", "energy_error"], "f"),
        **dict.fromkeys(["tree_depth", "n_steps"], "i"),
        **dict.fromkeys(["diverging", "reached_max_treedepth"], "b"),
    }
    assert {"backend", "device", "layout", "seed", "rewrites"} <= set(fit.attrs)
    assert all(type(value) in (str, int, float) for value in fit.attrs.values())
    assert fit.attrs["compile_seconds"] > 0
    assert fit.attrs["sampling_seconds"] > 0
    assert (
        fit.attrs["gradient_evaluations"] > fit.sample_stats["n_steps"].sum() + 4 * fit.attrs["tuning_steps"]
    )


def test_lp_is_the_density_of_the_draw_beside_it(fit):
    model, fit = fit
    density = px.compile(model, backend="numpy")
    for draw in range(0, 500, 50):
        values = {name: fit.posterior[name].values[2, draw] for name in ("mu", "tau", "z")}
        logp, _ = density.logp_and_grad(density.unconstrain(values))
        assert fit.sample_stats["lp"].values[2, draw] == pytest.approx(logp, abs=1e-9)


def test_arviz_summarises_and_plots_a_fit(fit):
    from matplotlib import pyplot

    _, fit = fit
    summary = az.summary(fit, round_to="none")
    assert summary.loc["theta[b]", "mean"] == pytest.approx(
        float(fit.posterior["theta"].sel(school="b").mean())
    )
    for plot in (az.plot_trace(fit, var_names=["mu"]), az.plot_energy(fit)):
        assert any(axes.lines for axes in plot.viz["figure"].item().axes)
    pyplot.close("all")


def test_a_scale_that_leaves_no_valid_start_is_named():
    with px.Model() as model:
        x = px.Normal("x", 0, 1)
        px.Normal("fine", x, 1, observed=0.5)
        px.Potential("impossible", px.math.log(-1 - x**2))
    with pytest.raises(px.SamplingError, match=r"(?s)no starting point.*impossible") as caught:
        sample(model)
    assert "fine" not in str(caught.value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"draws": 0}, "draws must be a whole number from 1"),
        ({"draws": 10.0}, "draws .* 10.0"),
        ({"tune": -1}, "tune .* -1"),
        ({"chains": 0}, "chains .* 0"),
        ({"chains": True}, "chains .* True"),
        ({"cores": 0}, "cores .* 0"),
        ({"seed": -1}, "seed .* -1"),
        ({"seed": 2**63}, "seed"),
        ({"seed": "one"}, "seed .* 'one'"),
        ({"thin": 0}, "thin .* 0"),
        ({"thin": 101}, "thin .* 1 to 100"),
        ({"max_treedepth": 0}, "max_treedepth"),
        ({"max_treedepth": 31}, "max_treedepth"),
        ({"target_accept": 1}, "target_accept"),
        ({"target_accept": np.nan}, "target_accept"),
        ({"metric": "full"}, "'full'.*'dense'"),
        ({"sampler": "gibbs"}, "'gibbs'"),
        ({"backend": "cuda"}, "'cuda'.*'native'"),
        ({"backend": object()}, "`compile` and `start`"),
        ({"backend": numpy_backend.NumpyBackend}, "`compile` and `start`"),
        ({"backend": "native", "device": 0}, "device=0 is for the vulkan"),
        ({"backend": "native", "layout": "thread"}, "is for the vulkan"),
        ({"backend": "numpy", "layout": "thread"}, "is for the vulkan"),
        ({"init": [{"beta": [0, 0]}]}, "list of 4"),
        ({"init": np.zeros(2)}, "init must be a dict"),
        ({"init": {"betta": [0, 0]}}, "betta"),
        ({"init": {"beta": [0, 0, 0]}}, "beta"),
        ({"init": {"beta": [0, np.nan]}}, "beta"),
        ({"var_names": ["betta"]}, "betta"),
        ({"var_names": []}, "var_names"),
        ({"model": regression}, "[Cc]all"),
        ({"model": None}, "Model"),
    ],
)
def test_a_bad_argument_is_named(options, message):
    with pytest.raises(px.PyxmcError, match=message):
        sample(**options)


def test_a_model_with_nothing_to_sample_is_refused():
    with px.Model() as model:
        px.Normal("y", 0, 1, observed=[1.0])
    with pytest.raises(px.ModelError, match="nothing"):
        sample(model)


def test_the_environment_names_the_backend_unless_the_call_does(monkeypatch):
    options = {"draws": 2, "tune": 0}
    assert sample(**options).attrs["backend"] == "native"
    monkeypatch.setenv("PYXMC_BACKEND", "numpy")
    assert sample(**options).attrs["backend"] == "numpy"
    assert sample(backend="native", **options).attrs["backend"] == "native"
    monkeypatch.setenv("PYXMC_BACKEND", "metal")
    with pytest.raises(px.BackendError, match="PYXMC_BACKEND is 'metal'"):
        sample(**options)


def test_a_backend_of_ones_own_needs_only_to_compile_functions():
    calls = []

    class Counting:
        name = "counting"

        def compile(self, function):
            executable = get_backend("numpy").compile(function)
            return lambda *arguments: calls.append(None) or executable(*arguments)

        def start(self, plan):
            return PythonChains(plan, self.compile(plan.density))

    options = {"draws": 20, "tune": 30, "chains": 2}
    fit = sample(backend=Counting(), **options)
    assert (fit.attrs["backend"], fit.attrs["gradient_evaluations"]) == ("counting", len(calls))
    assert_same_draws(fit, sample(backend="numpy", **options))


def model_that_calls(function):
    call = px.custom_call(function, (2,), jvp=lambda x, dx: (call(*x), 2 * x[0] * dx[0]))
    with px.Model() as model:
        px.Potential("well", -0.5 * px.math.sum(call(px.Flat("x", shape=2) - 3)))
    return model


def test_a_python_call_runs_on_native_threads():
    model = model_that_calls(np.square)
    one, several = (sample(model, 300, cores=cores, backend="native") for cores in (1, 3))
    assert_same_draws(one, several)
    x = several.posterior["x"].values[..., 1]
    assert abs(x.mean() - 3) < 4.5 * az.mcse(x, method="mean")
    assert abs(x.std() - 1) < 4.5 * az.mcse(x, method="sd")


@pytest.mark.parametrize(("backend", "cores"), [("numpy", 1), ("native", 1), ("native", 3)])
@pytest.mark.parametrize("error", [LookupError, KeyboardInterrupt])
def test_the_exception_of_a_python_call_reaches_the_caller(backend, cores, error):
    calls = iter(range(10**9))

    def fails_once(x):
        if next(calls) == 700:
            raise error("no such table")
        return x**2

    with pytest.raises(error, match="no such table"):
        sample(model_that_calls(fails_once), backend=backend, cores=cores)


def test_several_threads_may_sample_at_once(backend):
    def run(seed):
        size = {"draws": 10, "tune": 20} if backend == "numpy" else {}
        return sample(regression(*regression_data(seed)), seed=seed, backend=backend, **size)

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(run, range(4)))
    for seed, fit in enumerate(together):
        assert_same_draws(fit, run(seed))


def test_a_model_with_only_discrete_unknowns_is_drawn_exactly(backend):
    with px.Model() as model:
        ill = px.Bernoulli("ill", 0.1)
        px.Bernoulli("test", px.math.where(ill, 0.9, 0.2), observed=1)
    fit = px.sample(model, seed=1, backend=backend)
    truth = 0.09 / (0.09 + 0.18)
    assert abs(fit.posterior["ill"].mean() - truth) < 4 * np.sqrt(truth * (1 - truth) / 4000)
    np.testing.assert_allclose(fit.sample_stats["lp"], np.log(0.27))


def test_data_that_no_discrete_value_explains_are_refused():
    with px.Model() as model:
        count = px.DiscreteUniform("count", 0, 3)
        px.Binomial("seen", count, 0.5, observed=5)
    with pytest.raises(px.SamplingError, match="seen"):
        px.sample(model, seed=1)


def test_a_variable_too_large_for_the_machine_is_refused_before_its_arrays_are_made(monkeypatch):
    monkeypatch.setattr("pyxmc.inference.memory.machine_bytes", lambda: 2**30)
    monkeypatch.setattr("pyxmc.api.runs.posterior.joint_density", None)
    with px.Model() as model:
        px.Normal("field", 0, 1, shape=10**9)
    with pytest.raises(px.SamplingError, match="'field' has 1,000,000,000 elements"):
        sample(model)

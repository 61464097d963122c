"""The manual's worked examples run without a warning, recover their truth, and say what is so."""

import contextlib
import re

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import integrate, stats

import pyxmc as px
from tests.manual import DOCS, assert_recovers, run_page

pytestmark = pytest.mark.filterwarnings("error::pyxmc.PyxmcWarning")


def run_example(name, folder):
    """The page's names, once it has saved just the plots that it shows."""
    page = DOCS / f"examples/{name}.md"
    with contextlib.chdir(folder):
        names = run_page(page)
    plt.close("all")
    shown = re.findall(r"\(\.\./images/(.*)\)", page.read_text("utf-8"))
    assert sorted(shown) == sorted(plot.name for plot in folder.glob("*.png"))
    return names


def errors(draws, truth):
    """In posterior sds. A true value is like one more draw."""
    return (draws.mean(["chain", "draw"]).values - np.asarray(truth)) / draws.std(["chain", "draw"]).values


def test_the_marketing_mix_recovers_returns_and_forecasts(tmp_path):
    page = run_example("marketing-mix", tmp_path)
    fit, truth = page["fit"], page["truth"]
    assert not px.diagnose(fit)
    assert_recovers(fit, {name: truth[name].values for name in truth} | {"roi": page["true_roi"].values})
    assert_recovers(fit, {"level": 200, "trend": 8, "season": [10, 20], "sigma": 5})
    low, high = fit.posterior["roi"].quantile([0.05, 0.95], ["chain", "draw"]).values
    assert min(low[:2]) > 1 > high[2]

    held_back = errors(page["forecast"], page["sales"])[156:]
    assert stats.chi2.ppf(1e-4, 26) < (held_back**2).sum() < stats.chi2.isf(1e-4, 26)

    def lift(spend):
        ages = np.arange(182)[:, None] - np.arange(182)
        weights = [np.tril((1 - decay) * decay ** abs(ages)) for decay in truth.decay]
        stock = np.einsum("cts,sc->tc", weights, spend)
        return (truth.ceiling.values * stock / (stock + truth.half.values)).sum()

    assert abs(errors(page["gain"], lift(page["plan"]) - lift(page["spend"]))) < 4
    assert page["gain"].std() < 5 * np.sqrt(2 * 182) / 2  # half of what the noise alone would give
    assert page["gain"].quantile(0.05) > 0


def test_poststratification_corrects_the_poll_and_covers_unseen_regions(tmp_path):
    page = run_example("poststratification", tmp_path)
    fit, national, polled = page["fit"], page["national"], page["polled"]
    assert not px.diagnose(fit)
    assert_recovers(fit, {"base": 0.2, "urban": 2, "tau": 0.4, "by_age": page["true_age"].values})
    assert_recovers(fit, {"by_region": page["true_region"].values[polled]})
    assert abs(errors(national, page["true_national"])) < 4 < errors(national, page["poll"].yes.mean())

    assert np.count_nonzero(~polled) == 8
    assert (abs(errors(page["regional"], page["true_regional"])) < 4).all()
    widths = page["high"] - page["low"]
    assert widths[~polled].mean() > 1.4 * widths[polled].mean()


def test_survival_recovers_frailty_and_loo_prefers_it(tmp_path):
    with pytest.warns(UserWarning, match="Pareto"):
        page = run_example("survival", tmp_path)
    fit, trial = page["fits"]["frailty"], page["trial"]
    assert not any(map(px.diagnose, page["fits"].values()))
    assert_recovers(fit, {"effect": -0.7, "shape": 1.5, "scale": 18, "variance": 0.5})
    assert_recovers(fit, {"frailty": page["true_frailty"]})

    for scores in (page["by_patient"], page["by_hospital"]):
        gain = (scores["frailty"].elpd_i - scores["pooled"].elpd_i).values
        assert gain.sum() > 2 * gain.std() * np.sqrt(gain.size)
    assert page["by_hospital"]["frailty"].pareto_k.max() < 0.7 < np.median(page["naive"].pareto_k)
    assert page["naive"].elpd > page["by_hospital"]["frailty"].elpd

    draw, rows = fit.posterior.isel(chain=0, draw=0), trial[trial.hospital == 1]
    effect, shape, scale, variance = (float(draw[name]) for name in ("effect", "shape", "scale", "variance"))

    def joint(frailty):
        time = stats.weibull_min(
            shape, scale=scale * (frailty * np.exp(effect * rows.treated)) ** (-1 / shape)
        )
        likelihood = np.where(rows.censored, time.sf(rows.months), time.pdf(rows.months)).prod()
        return likelihood * stats.gamma.pdf(frailty, 1 / variance, scale=variance)

    integrated = page["integrated"].isel(chain=0, draw=0).sel(hospital=1)
    assert float(integrated) == pytest.approx(np.log(integrate.quad(joint, 0, 20, epsabs=0)[0]))

    # Over hospitals, the share without a relapse is the gamma's Laplace transform.
    control = page["times"][:, page["arm"] == 0]
    at_a_year = (1 + fit.posterior["variance"] * (12 / fit.posterior["scale"]) ** fit.posterior["shape"]) ** (
        -1 / fit.posterior["variance"]
    )
    shares = (control > 12).mean(axis=1)
    assert abs(shares.mean() - at_a_year.mean()) < 4 * shares.std() / np.sqrt(len(shares))

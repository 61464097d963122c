import html
import re
from pathlib import Path

import numpy as np
import pytest

import pyxmc as px
from pyxmc.results.reporting.charts import Axis, bin_edges
from pyxmc.results.reporting.page import render
from tests.results.fits import fit_of, noise

pytestmark = pytest.mark.filterwarnings("error")


def text_of(page):
    return " ".join(html.unescape(re.sub(r"<style>.*?</style>|<.*?>", "", page, flags=re.S)).split())


def test_a_failed_write_leaves_the_old_report(tmp_path, monkeypatch):
    fit, path = fit_of({"x": noise(2, 50)}), tmp_path / "fit.html"
    old = px.report(fit, path).read_bytes()

    def fill_the_disk(draft, *args, **kwargs):
        draft.write_bytes(b"<!DOC")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_text", fill_the_disk)
    with pytest.raises(px.DataError, match=r"fit\.html.*No space left"):
        px.report(fit, path)
    assert path.read_bytes() == old and list(tmp_path.iterdir()) == [path]


def test_bad_arguments_are_refused_and_write_nothing(tmp_path):
    fit = fit_of({"x": noise(2, 50)})
    for arguments in [
        (fit, tmp_path / "no/fit.html"),
        (fit, tmp_path),
        (fit, None),
        ({}, tmp_path / "fit.html"),
    ]:
        with pytest.raises(px.DataError):
            px.report(*arguments)
    assert list(tmp_path.iterdir()) == []


def test_a_huge_fit_gives_a_small_page_that_shows_the_worst_and_says_what_it_left_out():
    x = noise(2, 100, 2000)
    x[0, :, 1500] += 30
    simulated = {f"y{k}": np.broadcast_to(noise(1, 20, 1), (1, 20, 50_000)) for k in range(7)}
    model = "\n".join(["Model", *(f"  z{k} = {'a + ' * 2000}b" for k in range(300))])
    page = render(fit_of({"x": x}, attrs={"model": model}, posterior_predictive=simulated))
    assert len(page) < 1_000_000
    assert "<h3><bdi>x[1500]" in page and '"row"><bdi>x[1500]' in page
    for part in ["1,800 of the 2,000 scalars", "101 more lines", "5,000 of its 50,000", "1 more outcomes"]:
        assert part in text_of(page)


def test_thousands_of_chains_are_shown_in_groups():
    text = text_of(render(fit_of({"x": noise(2048, 5, 2)}, attrs={"superchains": 45})))
    assert (
        "No problems found in 2,048 chains" in text and "nested_r_hat" in text and "chains 1792–2047" in text
    )


@pytest.mark.parametrize("shape", [(1, 1), (1, 3), (4, 2), (3, 60)])
def test_awkward_draws_are_still_drawn(shape):
    x = noise(*shape)
    broken = np.stack([x, x], axis=2)
    broken[0, 0] = np.nan, -np.inf
    posterior = {
        "broken": broken,
        "nan": x * np.nan,
        "one": x * 0 + 1,
        "huge": 5e307 * np.tanh(x),
        "flag": x > 0,
    }
    posterior |= {"tiny": 1e-320 * x, "far": 1e9 + x * 1e-7, "wide": np.exp(100 * x)}
    observed = {name: values[0, 0] for name, values in posterior.items()}
    page = render(fit_of(posterior, observed_data=observed, posterior_predictive=posterior))
    paths = re.findall(r' d="(.*?)"', page)
    assert paths and all(0 <= int(n) <= 1000 for path in paths for n in re.split("[MVZh, ]+", path) if n)


@pytest.mark.parametrize(("shift", "covered"), [(0, range(86, 95)), (2, range(30, 43))])
def test_a_predictive_check_gives_the_share_of_the_data_in_their_intervals(shift, covered):
    level, data = 10 * np.arange(1000), noise(1000, seed=2) + shift
    data[::50] = np.nan
    groups = {
        "observed_data": {"y": level + data},
        "posterior_predictive": {"y": level + noise(2, 200, 1000)},
    }
    text = text_of(render(fit_of({"x": noise(2, 200)}, **groups)))
    assert (
        int(re.search(r"intervals hold (\d+)% of the data, and 90%", text)[1]) in covered
    )  # 4 standard errors


def test_zeros_and_ones_get_a_calibration_plot_and_other_rows_no_comparison():
    simulated = {"hit": noise(2, 50, 200) > 0, "other": noise(2, 50, 7)}
    observed = {"hit": noise(200) > 0, "other": noise(9)}
    page = render(fit_of({"x": noise(2, 50)}, observed_data=observed, posterior_predictive=simulated))
    assert "Calibration of hit" in page and "Intervals of" not in page and "not those of the data" in page


def test_the_page_says_how_to_get_predictive_checks_and_that_works():
    with px.Model() as model:
        times = px.Exponential.dist(px.Gamma("rate", 4, 4))
        px.Censored("t", times, observed=[0.5, 2.0, 2.0], censored=[0, 1, 1])
    names = {"px": px, "model": model, "fit": px.sample(model, seed=1)}
    for line in re.findall(r"<pre><code>(fit.*?)</code>", render(names["fit"])):
        exec(line, names)
    text = text_of(render(names["fit"]))
    assert "t from the posterior" in text and "t from the prior" in text and "are not censored" in text
    assert "rate ~ Gamma(alpha=4, beta=4)" in text
    prior = text_of(render(px.sample_prior(model, seed=1)))
    assert "no fit to judge" in prior and "t from the prior" in prior and "r_hat" not in prior


@pytest.mark.parametrize("ends", [(-3, 7), (2024.1231, 2024.1237), (1e-9, 4e-9), (0, 1), (-5e12, 5e12)])
def test_a_tick_is_labelled_with_the_value_at_its_place(ends):
    axis = Axis.round(np.array(ends, float))
    places, labels = zip(*axis.ticks, strict=True)
    values = [float(label.replace("−", "-")) for label in labels]
    assert len(values) > 1
    np.testing.assert_allclose(100 * axis.place(values), places, atol=0.1)


def test_each_bin_of_counts_holds_equally_many_whole_numbers():
    counts = np.histogram(np.arange(102), bin_edges(np.arange(102.0), 40))[0]
    assert set(counts) == {3}

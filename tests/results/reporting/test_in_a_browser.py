import numpy as np
import pytest

from pyxmc.results.summary import summarise
from tests.results.fits import fit_of, noise

NAMES = [
    '<img src="x.png">',
    "</style></title><b>&amp;",
    r"$\frac{a$",
    "{{ 7 * 7 }}",
    "σ 東京 موقع",
    "long" * 40,
]


@pytest.fixture(scope="module")
def funnel():
    v = 3 * noise(4, 300)
    x = noise(4, 300, 2, seed=2) * np.exp(v / 2)[:, :, None]
    simulated = {"y": noise(4, 300, 50, seed=3)}
    return fit_of(
        {"v": v, "x": x},
        attrs={"model": "Model neal\n  v ~ Normal(mu=0, sigma=3)\n  x[2] ~ Normal(mu=0, sigma=exp(v * 0.5))"},
        sample_stats={"diverging": v < -6},
        observed_data={"y": noise(50)},
        posterior_predictive=simulated,
        prior_predictive=simulated,
    )


def test_every_part_of_the_report_shows(open_report, funnel):
    page = open_report(funnel)
    assert page.locator("h1").inner_text() == "neal"
    assert "x[2] ~ Normal(mu=0, sigma=exp(v * 0.5))" in page.locator("#model").inner_text()
    assert page.locator("#verdict h3").all_inner_texts()[:2] == ["1. A funnel", "2. Divergences"]
    assert page.locator("tbody tr").first.locator("td").all_inner_texts() == summarise(funnel).cells()[0]
    assert [page.locator(f"#{part} svg").count() for part in ("traces", "pairs", "predictive")] == [9, 3, 4]
    unpainted = """paths => paths.filter(path => {
        const style = getComputedStyle(path), box = path.getBBox();
        return (style.fill == 'none' && style.stroke == 'none') || box.width + box.height == 0;
    }).length"""
    assert page.locator("path").evaluate_all(unpainted) == 0
    assert page.locator("script").count() == 0


def test_divergences_are_drawn_where_the_ticks_say_that_they_were(open_report, funnel):
    chart = open_report(funnel).locator("#pairs figure").first
    middles = {
        float(tick.inner_text().replace("−", "-")): (box := tick.bounding_box())["x"] + box["width"] / 2
        for tick in chart.locator(".x-ticks span").all()
    }
    value_at = np.poly1d(np.polyfit(list(middles.values()), list(middles), 1))
    box = chart.locator(".divergent").evaluate(
        "path => { const b = path.getBBox(), m = path.getScreenCTM(); return [m.e + m.a * b.x, m.a * b.width]; }"
    )
    v = funnel.posterior["v"].values
    np.testing.assert_allclose(value_at(np.cumsum(box)), [v.min(), v[v < -6].max()], atol=0.15)  # two pixels


@pytest.mark.parametrize("width", [360, 1200])
def test_names_stay_text_and_the_page_fits_the_screen(open_report, width):
    apart = 20 * np.arange(4)[:, None, None]
    name, outcome = '<u>"$x$', "<s>'"
    fit = fit_of(
        {name: noise(4, 100, len(NAMES)) + apart},
        {"label": NAMES},
        {name: ["label"]},
        {"model": "\n  ".join([f"Model {NAMES[1]}", *NAMES]), "backend": NAMES[0]},
        observed_data={outcome: noise(30)},
        posterior_predictive={outcome: noise(4, 100, 30)},
    )
    page = open_report(fit, width)
    elements = [f"{name}[{label}]" for label in NAMES]
    assert page.locator("tbody th").all_inner_texts() == elements
    assert sorted(page.locator("#traces h3").all_inner_texts()) == sorted(elements)
    assert set(page.locator("#pairs .x-title").all_inner_texts()) <= set(elements)
    assert (
        name in page.locator("#verdict").inner_text()
        and outcome in page.locator("#predictive h3").inner_text()
    )
    assert page.title() == f"{NAMES[1]}: pyxmc report"
    assert page.locator("img, u, s").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == width

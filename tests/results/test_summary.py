import arviz as az
import numpy as np
import pytest

import pyxmc as px
from pyxmc.results.summary import number, summarise
from tests.results.fits import fit_of, noise


def test_the_figures_are_arvizs():
    draws = np.exp(noise(4, 501, 3).cumsum(axis=1) / 40 + noise(4, 501, 3, seed=2))
    fit = fit_of({"x": draws})
    columns = summarise(fit).columns
    expected = {
        "mean": draws.mean(axis=(0, 1)),
        "sd": draws.std(axis=(0, 1), ddof=1),
        "95%": np.quantile(draws, 0.95, axis=(0, 1)),
        "mcse": az.mcse(fit, method="mean")["x"],
        "ess_bulk": az.ess(fit)["x"],
        "ess_tail": az.ess(fit, method="tail", prob=(0.05, 0.95))["x"],
        "r_hat": az.rhat(fit)["x"],
    }
    for column, values in expected.items():
        np.testing.assert_allclose(columns[column], values, rtol=1e-6, err_msg=column)


def test_rows_are_named_by_label_and_line_up_in_a_terminal():
    days = np.array(["2024-03-01"], "datetime64[ns]")
    fit = fit_of(
        {"a": noise(2, 50, 2, 1), "one": np.ones((2, 50))},
        {"city": ["東京", "Rome"], "day": days},
        {"a": ["city", "day"]},
    )
    header, tokyo, rome, constant = str(summarise(fit)).splitlines()
    assert tokyo.startswith("a[東京, 2024-03-01]") and len(tokyo) + 2 == len(rome) == len(header)
    assert constant.split() == ["one", "1", "0", "1", "1", "1", "-", "-", "-", "-"]


def test_a_limit_on_rows_shortens_the_largest_variables():
    table = summarise(
        fit_of({"big": noise(2, 20, 50), "pair": noise(2, 20, 2), "s": noise(2, 20)}), max_rows=6
    )
    assert table.names == ["big[0]", "big[1]", "big[2]", "pair[0]", "pair[1]", "s"]
    assert str(table).endswith("and 47 more")


def test_the_columns_suit_the_method():
    draws = {"x": noise(256, 2)}
    nested = fit_of(draws, attrs={"superchains": 16})
    assert summarise(nested).columns["nested_r_hat"] == float(px.nested_rhat(nested)["x"])
    assert list(summarise(fit_of(draws, attrs={"method": "advi"})).columns)[-1] == "95%"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("shape", [(1, 1), (1, 3), (4, 4), (1, 100)])
def test_few_draws_and_broken_ones_still_give_a_table(shape):
    broken = noise(*shape, 2)
    broken[0, 0] = np.nan, np.inf
    table = summarise(fit_of({"x": broken, "flag": noise(*shape) > 0}))
    assert [cells[0] for cells in table.cells()[:2]] == ["nan", "inf"]


@pytest.mark.parametrize(
    ("value", "spread", "text"),
    [
        (1.23456, 0.5, "1.235"),
        (-1e-5, 1, "0.00"),
        (2024.12345, 0.002, "2024.12345"),
        (1.23456e-9, 1e-10, "1.235e-09"),
        (0.52, 1e9, "0.52"),
        (1.23456e12, 1e11, "1.235e+12"),
    ],
)
def test_a_number_has_the_digits_that_its_spread_supports(value, spread, text):
    assert number(value, spread) == text


def test_what_is_no_fit_or_no_variable_is_refused():
    fit = fit_of({"x": noise(2, 10)})
    with pytest.raises(px.DataError, match=r"no variable 'z'\. It has x"):
        summarise(fit, ["z"])
    with pytest.raises(px.DataError, match="no group 'posterior'"):
        summarise(fit["posterior"])
    with pytest.raises(px.DataError, match="this is a str"):
        summarise("fit.nc")
    with pytest.raises(px.DataError, match="no draws"):
        summarise(fit_of({"x": noise(2, 0)}))

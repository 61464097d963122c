"""The examples run without a warning, and find the right posterior."""

import runpy

import arviz as az
import numpy as np
import pytest

from tests.manual import ROOT, assert_recovers

pytestmark = pytest.mark.filterwarnings("error::pyxmc.PyxmcWarning")

EIGHT_SCHOOLS = ROOT / "examples/eight_schools.py"
SIMULATED = sorted(set((ROOT / "examples").glob("*.py")) - {EIGHT_SCHOOLS})


@pytest.mark.parametrize("path", SIMULATED, ids=lambda path: path.stem)
def test_an_example_on_simulated_data_recovers_its_truth(path, capsys):
    names = runpy.run_path(path)
    assert_recovers(names["fit"], names["TRUTH"])
    assert "ess_bulk" in capsys.readouterr().out


def test_eight_schools_matches_quadrature(capsys):
    names = runpy.run_path(EIGHT_SCHOOLS)
    assert "theta[H]" in capsys.readouterr().out

    # With theta integrated out, effect ~ Normal(mu, standard_error² + tau²).
    mu, tau = np.meshgrid(np.arange(-25, 35, 0.25), np.arange(0.05, 80, 0.1))
    variance = names["STANDARD_ERROR"] ** 2 + tau[..., None] ** 2
    deviance = ((names["EFFECT"] - mu[..., None]) ** 2 / variance + np.log(variance)).sum(axis=-1)
    weights = np.exp(-0.5 * (deviance + (mu / 5) ** 2)) / (1 + (tau / 5) ** 2)
    errors = az.mcse(names["fit"], var_names=["mu", "tau"])
    for name, grid in {"mu": mu, "tau": tau}.items():
        error = float(names["fit"].posterior[name].mean()) - np.average(grid, weights=weights)
        assert abs(error) < 4 * float(errors[name])

"""The manual's page on these methods."""

import pytest

from tests.manual import DOCS, assert_recovers, run_page


@pytest.mark.filterwarnings("error::pyxmc.PyxmcWarning")
def test_the_page_recovers_its_parameters_and_prefers_the_true_model():
    names = run_page(DOCS / "approximations.md")
    for fit in (names["quick"], names["with_effect"]):
        assert_recovers(fit, {"base": -2, "slope": 0.04})
    assert names["log_bayes_factor"] > 10

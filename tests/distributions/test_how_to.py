"""The manual's pages on distributions say what the package does."""

import dataclasses
import re

import pyxmc as px
from tests.distributions import checks, test_table
from tests.distributions.table import groups
from tests.manual import DOCS, run_page


def test_the_example_of_adding_a_distribution_passes_the_suite():
    names = run_page(DOCS / "how-to/add-a-distribution.md")
    row = dataclasses.replace(names["row"], build=names["Rayleigh"].dist)
    outputs = checks.evaluate([row], "numpy")[row]
    assert checks.all_faults(row, outputs) == []
    test_table.test_invalid_constant_parameters_are_refused(row)
    test_table.test_draws_stay_in_the_support_and_follow_the_cdf(row)
    assert isinstance(names["model"], px.Model)


def test_the_reference_lists_every_distribution():
    page = (DOCS / "reference/distributions.md").read_text("utf-8")
    names = {row.distribution for rows in groups().values() for row in rows}
    assert {name for name in names if not re.search(rf"`(px\.)?{name}\b", page)} == set()

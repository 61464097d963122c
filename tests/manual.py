"""Reading and running the pages of the manual."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"


def code_blocks(page, language="python"):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


def run_page(page, module="manual"):
    """Run a page's Python blocks in order, as one module, and return the names that they define."""
    blocks, names = code_blocks(page), {"__name__": module}
    assert blocks, f"{page} has no Python"
    for number, block in enumerate(blocks, 1):
        exec(compile(block, f"{page.name}, block {number}", "exec"), names)
    return names


def assert_recovers(fit, truth):
    """A true value is like one more draw from the posterior, so it lies within 4 of its sds."""
    for name, value in truth.items():
        draws = fit.posterior[name].values
        mean, sd = draws.mean(axis=(0, 1)), draws.std(axis=(0, 1))
        assert (abs(mean - value) < 4 * sd).all(), f"{name} is {mean} ± {sd}, and the truth is {value}"

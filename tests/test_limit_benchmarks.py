import sys

import pytest

from benchmarks import many_fits, scaling

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="reads /proc"),
    pytest.mark.filterwarnings("ignore::pyxmc.PyxmcWarning"),
]


@pytest.mark.parametrize("axis", scaling.AXES)
def test_each_axis_of_scaling_makes_a_larger_call(axis):
    def size(n):
        model, settings = scaling.AXES[axis].call(n)
        elements = sum(variable.node.size for variable in model.trace.variables.values())
        return elements * settings["draws"] * settings["chains"]

    assert 5 < size(100) / size(10) <= 10


def test_many_fits_reports_after_each_fifth(monkeypatch):
    monkeypatch.setenv("PYXMC_CACHE_DIR", "")  # so that it is restored
    assert [row[0] for row in many_fits.measure("same", 10, "native")] == [2, 4, 6, 8, 10]

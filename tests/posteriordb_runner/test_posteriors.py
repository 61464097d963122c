"""The sampler passes the gate."""

import pytest
from typer.testing import CliRunner

from posteriordb_runner import EMBEDDED, Settings, check, names
from posteriordb_runner.cli import app


@pytest.mark.parametrize("name", names(EMBEDDED))
def test_an_embedded_posterior_passes_on_native(name):
    outcome = check(name, EMBEDDED, Settings("native"))
    assert outcome.passed, outcome.traceback or outcome.failures


def test_the_command_samples_in_its_worker_with_no_database_at_hand():
    result = CliRunner().invoke(app, ["run", "sim_binary-*", "--backend", "native"])
    assert result.exit_code == 0 and "1 of 1 passed" in result.stdout, result.output


@pytest.mark.parametrize("name", ["kidiq_with_mom_work-kidscore_interaction_z", "sblri-blr"])
def test_a_real_posterior_passes_on_numpy(posteriordb, name):
    outcome = check(name, posteriordb, Settings("numpy", draws=1000))
    assert outcome.passed, outcome.traceback or outcome.failures


@pytest.mark.vulkan
@pytest.mark.parametrize(
    "name", ["eight_schools-eight_schools_noncentered", "mesquite-logmesquite_logvolume", "sblri-blr"]
)
def test_a_real_posterior_passes_on_vulkan(posteriordb, name):
    outcome = check(name, posteriordb, Settings("vulkan"))
    assert outcome.passed, outcome.traceback or outcome.failures

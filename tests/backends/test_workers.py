import multiprocessing
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("how", "backend"),
    [
        *((how, "native") for how in ("threads", "fork", "forkserver", "spawn")),
        pytest.param("threads", "vulkan", marks=pytest.mark.vulkan),
    ],
)
def test_threads_and_worker_processes_give_the_draws_of_a_fit_alone(how, backend, tmp_path):
    if how != "threads" and how not in multiprocessing.get_all_start_methods():
        pytest.skip("This system does not start processes so.")
    cache = {"PYXMC_CACHE_DIR": str(tmp_path)} if how in ("threads", "spawn") else {}
    done = subprocess.run(
        [sys.executable, "-m", "tests.backends.workers", how, backend],
        cwd=ROOT,
        env=os.environ | cache,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.stdout == "the same draws\n" and done.returncode == 0, done.stderr

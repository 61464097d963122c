"""A checkpoint whose checksums hold and whose contents are wrong gives a fit or a clear error, and nothing else."""

import copy
import os
import warnings
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pyxmc as px
from pyxmc.errors import CheckpointError
from pyxmc.results.checkpoint import load_checkpoint
from pyxmc.results.record_file import RecordFile
from tests.api.runs.cases import schools
from tests.api.runs.test_checkpoints import KEPT, crash

EXAMPLES = int(os.environ.get("PYXMC_FUZZ_EXAMPLES", 60))
MODEL, OPTIONS = schools(), {"draws": 1000, "chains": 2, "metric": "dense"}
ODD_VALUES = [None, -1, 0, 1, 3, 2**70, 0.5, float("nan"), "", "chain", [], [[]], {}, True]
ODD_ARRAYS = [
    lambda x: x[..., :-1] if x.ndim else x[None],
    lambda x: x[:1] if x.ndim else x > 0,
    lambda x: x[:, :0] if x.ndim > 1 else x[None],
    lambda x: x.T,
    lambda x: x > 0,
    lambda x: np.zeros(()),
    lambda x: x * np.nan,
]


@cache
def records_of(path):
    return list(RecordFile(path).read())


@pytest.fixture(scope="module")
def in_warm_up(tmp_path_factory):
    path = tmp_path_factory.mktemp("damage") / "run"
    crash(path, 7, in_warm_up=True, **OPTIONS)
    return path


def spoil(data, records):
    place = data.draw(st.integers(0, len(records) - 1))
    record, way = (
        records[place],
        data.draw(st.sampled_from(["fact", "fact", "array", "array", "drop", "move"])),
    )
    holder = record.facts if way == "fact" else record.arrays
    if way in ("drop", "move") or not holder:
        del records[place]
        if way == "move":
            records.insert(data.draw(st.integers(0, len(records))), record)
        return
    key = data.draw(st.sampled_from(sorted(holder)))
    while isinstance(holder[key], dict) and holder[key] and data.draw(st.booleans()):
        holder, key = holder[key], data.draw(st.sampled_from(sorted(holder[key])))
    if data.draw(st.integers(0, 4)) == 0:
        del holder[key]
    elif way == "fact":
        holder[key] = data.draw(st.sampled_from(ODD_VALUES))
    else:
        holder[key] = data.draw(st.sampled_from(ODD_ARRAYS))(holder[key])


@settings(max_examples=EXAMPLES, derandomize=True, deadline=None, database=None)
@given(data=st.data())
def test_no_other_error_escapes_and_a_refused_file_is_left_as_it_was(in_warm_up, data):
    records = copy.deepcopy(records_of(data.draw(st.sampled_from([KEPT, in_warm_up]))))
    spoil(data, records)
    path = Path(f"{in_warm_up}.spoilt")
    RecordFile(path).write(records)
    contents = path.read_bytes()
    with suppress(CheckpointError):
        load_checkpoint(path)
    try:
        with warnings.catch_warnings(action="ignore"):
            fit = next(px.stream(MODEL, every=2, checkpoint=path, cores=1, **OPTIONS))
    except CheckpointError:
        assert path.read_bytes() == contents
    else:
        assert fit.posterior["theta"].shape in [(2, 2, 5), (2, 17, 5)]

import numpy as np
import pytest

from pyxmc.errors import CheckpointError
from pyxmc.results import record_file
from pyxmc.results.record_file import Record, RecordFile

ARRAYS = {
    "columns": np.asfortranarray(np.arange(6.0).reshape(2, 3)),
    "gaps": np.arange(12).reshape(3, 4)[:, ::2],
    "flag": np.array(True),
    "none": np.zeros((2, 0)),
}


@pytest.fixture
def file(tmp_path):
    file = RecordFile(tmp_path / "records")
    file.write([Record("first", {"π": [1, None]}, ARRAYS)])
    return file


def kinds(file):
    return [record.kind for record in RecordFile(file.path).read()]


def test_arrays_keep_their_values_types_and_order(file):
    (record,) = RecordFile(file.path).read()
    assert record.facts == {"π": [1, None]}
    for name, array in ARRAYS.items():
        np.testing.assert_array_equal(record.arrays[name], array, strict=True)
    assert record.arrays["columns"].flags.fnc


def test_a_crash_at_any_byte_of_an_addition_leaves_the_old_records(file):
    old = file.path.read_bytes()
    file.add([Record("lost", {})])
    new = file.path.read_bytes()
    for end in range(len(old), len(new) + 1):
        file.path.write_bytes(old + new[len(old) : end])
        assert [record.kind for record in file.read()] == ["first"]
    file.add([Record("b", {})])
    assert kinds(file) == ["first", "b"]


def test_every_cut_and_every_changed_byte_is_noticed(file):
    file.add([Record("second", {})])
    data = file.path.read_bytes()
    for k in range(len(data)):
        for damaged in (data[:k], data[:k] + bytes([data[k] ^ 1 << k % 8]) + data[k + 1 :]):
            file.path.write_bytes(damaged)
            with pytest.raises(CheckpointError):
                kinds(file)


def test_replaced_records_do_not_pile_up(file, monkeypatch):
    monkeypatch.setattr(record_file, "_HARMLESS_BYTES", 0)
    for number in range(20):
        file.add(
            [Record("kept", {}), Record("state", {"number": number}, {"x": np.zeros(1000)}, replaces=True)]
        )
        assert kinds(file).count("state") <= 3
    assert kinds(file).count("kept") == 20
    assert list(file.read())[-1].facts == {"number": 19}


def test_a_second_writer_cannot_mix_its_records_in(file):
    other = RecordFile(file.path)
    list(other.read())
    file.add([Record("mine", {})])
    with pytest.raises(OSError, match="another run"):
        other.add([Record("theirs", {})])
    assert kinds(file) == ["first", "mine"]


def test_a_later_format_asks_for_an_upgrade(file, monkeypatch):
    monkeypatch.setattr(record_file, "FORMAT", 0)
    with pytest.raises(CheckpointError, match=r"format 1.*Upgrade"):
        kinds(file)

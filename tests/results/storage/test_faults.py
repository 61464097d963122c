"""Files that cannot be read or written give a clear error, and stay as they were."""

import pickle
import subprocess
import sys

import h5py
import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

import pyxmc as px
from pyxmc.results import storage
from tests.results.storage.trees import small_fit


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    path = tmp_path_factory.mktemp("storage") / "fit.nc"
    px.save(small_fit(), path)
    return path


def assert_refused(path, message, content=None):
    if content is not None:
        path.write_bytes(content)
    before = path.read_bytes()
    with pytest.raises(px.DataError, match=f"Cannot load .*{path.name}: .*({message})"):
        px.load(path)
    assert path.read_bytes() == before


def flipped(content, place, bit=0):
    return content[:place] + bytes([content[place] ^ 1 << bit]) + content[place + 1 :]


def test_a_flipped_bit_in_the_draws_is_found(whole, tmp_path):
    content = whole.read_bytes()
    place = content.index(small_fit().posterior["mu"].values.tobytes())
    assert_refused(tmp_path / "bad.nc", "checksum", flipped(content, place))


@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.data())
def test_any_flipped_bit_is_found(whole, data):
    content = whole.read_bytes()
    place = data.draw(st.integers(0, len(content) - 1) | st.integers(len(content) - 60, len(content) - 1))
    assert_refused(
        whole.with_name("bad.nc"), "damaged", flipped(content, place, data.draw(st.integers(0, 7)))
    )


@pytest.mark.parametrize("length", [0, 1, 8, 63, 64, 5000, -3000, -500, -50, -1])
def test_a_file_that_is_cut_off_is_refused(whole, length, tmp_path):
    assert_refused(tmp_path / "bad.nc", "cut off|empty", whole.read_bytes()[:length])


def test_a_cut_off_file_from_xarray_is_refused(tmp_path):
    small_fit().to_netcdf(path := tmp_path / "plain.nc")
    assert_refused(path, "cut off", path.read_bytes()[:-1])


@pytest.mark.parametrize("content", [b"x,y\n1,2\n", b"CDF\x01" + bytes(99), pickle.dumps({"posterior": 1})])
def test_a_file_of_another_kind_is_refused(content, tmp_path):
    assert_refused(tmp_path / "other.nc", "not a fit", content)


def test_netcdf_and_hdf5_that_are_not_fits_are_refused(tmp_path):
    xr.Dataset({"rain": ("day", [1.0])}).to_netcdf(tmp_path / "weather.nc", engine="h5netcdf")
    with h5py.File(tmp_path / "weights.h5", "w", libver="latest") as file:
        file["layer/weights"] = np.eye(2)
    for path in tmp_path.iterdir():
        assert_refused(path, "no group such as 'posterior'")


def test_a_later_format_is_refused_with_or_without_our_trailer(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(storage, "FORMAT_VERSION", 2)
        px.save(fit := small_fit(), tmp_path / "later.nc")
    fit.attrs["pyxmc_format_version"] = 2
    fit.to_netcdf(tmp_path / "plain.nc")
    for path in tmp_path.iterdir():
        assert_refused(path, "format 2.*Upgrade pyxmc")


def test_a_missing_file_is_also_a_file_not_found_error(tmp_path):
    with pytest.raises(px.DataError, match="no such file") as caught:
        px.load(tmp_path / "absent.nc")
    assert isinstance(caught.value, FileNotFoundError)


def test_a_folder_is_not_loaded(tmp_path):
    with pytest.raises(px.DataError, match="Cannot load"):
        px.load(tmp_path)


def test_bad_arguments_are_named(tmp_path):
    for fit, path, message in [
        ("fit.nc", small_fit(), "takes a fit"),
        (small_fit(), None, "string or a Path"),
        (small_fit(), tmp_path, "it is a folder"),
        (small_fit(), tmp_path / "absent" / "fit.nc", "folder does not exist"),
    ]:
        with pytest.raises(px.DataError, match=message):
            px.save(fit, path)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.skipif(sys.platform == "win32", reason="It has no limit on the size of a file.")
def test_running_out_of_room_keeps_the_old_file(whole, tmp_path):
    script = """if True:
        import resource, sys, pyxmc as px
        fit = px.load(sys.argv[1])
        size = len(open(sys.argv[1], "rb").read())
        for limit in (0, 100, size // 3, size // 2, size - 2000, size - 1):
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, -1))
            try:
                px.save(fit, sys.argv[2])
            except px.DataError as error:
                print(error)
    """
    (path := tmp_path / "fit.nc").write_text("old")
    result = subprocess.run(
        [sys.executable, "-c", script, whole, path], capture_output=True, text=True, timeout=120
    )
    assert (result.returncode, result.stderr, result.stdout.count("Cannot write")) == (0, "", 6)
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("fit.nc", "old")]

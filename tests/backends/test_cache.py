import errno
import os
import stat
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import pyxmc as px
from pyxmc.backends import cache
from pyxmc.backends.cache import Entry, cache_key, cached
from pyxmc.backends.native.backend import NativeBackend
from pyxmc.backends.native.machine_code import host_processor
from pyxmc.backends.source_files import fingerprint
from pyxmc.errors import PyxmcWarning

ENTRY = Entry(b"\x00line\nbreak\xff" * 20, {"name": "é\n", "sizes": [1, 2]})
OTHER = Entry(b"other", {})

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions")


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    monkeypatch.setenv("PYXMC_CACHE_DIR", str(tmp_path / "not" / "yet"))
    return tmp_path / "not" / "yet"


def never():
    pytest.fail("The entry should have come from the disk.")


def test_an_entry_is_built_once_for_each_key():
    assert cached("a", lambda: ENTRY) == ENTRY
    assert cached("../b", lambda: OTHER) == OTHER
    assert cached("a", never) == ENTRY
    assert cached("../b", never) == OTHER


def test_a_first_run_sees_the_same_metadata_as_later_ones():
    assert cached("a", lambda: Entry(b"", {"shape": (2, 3)})) == cached("a", never)


def test_a_failed_build_raises_and_stores_nothing(directory):
    with pytest.raises(FileNotFoundError):
        cached("a", lambda: (directory / "absent").read_bytes())
    assert list(directory.iterdir()) == []


def test_keys_depend_on_the_parts_the_version_and_the_source(monkeypatch):
    keys = [cache_key("ab", "c"), cache_key("a", "bc"), cache_key("abc")]
    assert cache_key("abc") == keys[-1]
    for name in ("__version__", "IMPORTED_FINGERPRINT"):
        monkeypatch.setattr(cache, name, "changed")
        keys.append(cache_key("abc"))
    assert len(set(keys)) == 5


@pytest.mark.parametrize("name", ["module.py", "frame.glsl", "kernel.comp"])
def test_the_fingerprint_follows_edits_of_source_files_only(tmp_path, name):
    source = tmp_path / "deep" / name
    source.parent.mkdir()
    source.write_text("one")
    before = fingerprint([tmp_path])
    (tmp_path / "module.pyc").write_text("bytecode")
    assert fingerprint([tmp_path]) == before
    os.utime(source, (1, 1))
    assert fingerprint([tmp_path]) != before


def test_the_fingerprint_is_taken_at_import_and_not_at_the_first_compile():
    program = "import sys, pyxmc; sys.modules['pyxmc.backends.source_files'].IMPORTED_FINGERPRINT"
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:10], lambda data: data[:-1], lambda data: data[:-1] + b"?"],
    ids=["empty", "cut in the checksum", "cut in the code", "one byte changed"],
)
def test_a_damaged_entry_is_rebuilt(directory, damage):
    cached("a", lambda: ENTRY)
    (path,) = directory.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert cached("a", lambda: OTHER) == OTHER
    assert cached("a", never) == OTHER


def test_an_entry_under_the_wrong_name_is_rebuilt(directory):
    cached("a", lambda: ENTRY)
    (first,) = directory.iterdir()
    cached("b", lambda: OTHER)
    (second,) = set(directory.iterdir()) - {first}
    first.replace(second)
    assert cached("b", lambda: OTHER) == OTHER


def test_a_directory_that_cannot_be_made_only_disables_the_cache(directory):
    directory.parent.write_text("a file is in the way")
    assert cached("a", lambda: ENTRY) == ENTRY
    assert "PYXMC_CACHE_DIR" in cache.directory_problem()


@pytest.mark.parametrize(
    ("call", "code"),
    [("tempfile.mkstemp", errno.EROFS), ("os.replace", errno.ENOSPC)],
    ids=["read-only", "full"],
)
def test_a_disk_that_refuses_writes_still_serves_old_entries(directory, monkeypatch, call, code):
    def refuse(*arguments, **options):
        raise OSError(code, os.strerror(code))

    cached("old", lambda: OTHER)
    monkeypatch.setattr(call, refuse)
    assert cached("new", lambda: ENTRY) == ENTRY
    assert cached("old", never) == OTHER
    assert len(list(directory.iterdir())) == 1


@posix_only
def test_the_directory_and_its_entries_are_created_private(directory):
    cached("a", lambda: ENTRY)
    assert [stat.S_IMODE(path.stat().st_mode) for path in (directory, *directory.iterdir())] == [0o700, 0o600]
    assert cache.directory_problem() is None


@posix_only
@pytest.mark.parametrize("exposure", ["group", "world", "owner"])
def test_a_directory_that_others_control_is_not_used_and_warns_once(directory, monkeypatch, exposure):
    cached("a", lambda: ENTRY)
    if exposure == "owner":
        monkeypatch.setattr(os, "geteuid", lambda: directory.stat().st_uid + 1)
    else:
        directory.chmod(0o770 if exposure == "group" else 0o707)
    with pytest.warns(PyxmcWarning, match="chmod 700"):
        assert cached("a", lambda: OTHER) == OTHER
    with warnings.catch_warnings(action="error"):
        cached("b", lambda: OTHER)
    assert len(list(directory.iterdir())) == 1


def test_the_entry_unused_for_longest_is_evicted_and_other_files_are_kept(directory, monkeypatch):
    large = Entry(bytes(1000))
    monkeypatch.setattr(cache, "MAX_BYTES", 2500)
    cached("first", lambda: large)
    cached("second", lambda: large)
    (directory / "notes.txt").write_bytes(bytes(5000))
    for path in directory.iterdir():
        os.utime(path, (1, 1))
    cached("first", never)
    cached("third", lambda: large)
    assert cached("first", never) == cached("third", never) == large
    assert cached("second", lambda: OTHER) == OTHER
    assert (directory / "notes.txt").exists()


def test_writers_at_once_leave_one_whole_entry(directory):
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda _: cached("a", lambda: ENTRY), range(32))) == [ENTRY] * 32
    assert len(list(directory.iterdir())) == 1
    assert cached("a", never) == ENTRY


@posix_only
@pytest.mark.parametrize("make", ["mkdir", "mkfifo"])
def test_something_else_in_the_place_of_an_entry_is_passed_over(directory, make):
    cached("a", lambda: ENTRY)
    (path,) = directory.iterdir()
    path.unlink()
    getattr(os, make)(path)
    assert cached("a", lambda: OTHER) == OTHER


@posix_only
def test_an_entry_that_others_can_write_is_not_used(directory):
    cached("a", lambda: ENTRY)
    next(directory.iterdir()).chmod(0o666)
    assert cached("a", lambda: OTHER) == OTHER


def test_small_entries_keep_the_folder_near_its_limit_though_it_is_seldom_listed(directory, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 2**17)
    for number in range(1500):
        cached(str(number), lambda: Entry(bytes(100)))
    assert sum(path.stat().st_size for path in directory.iterdir()) < 1.1 * 2**17


def test_machine_code_is_kept_apart_for_each_set_of_features_and_rebuilt_when_damaged(directory):
    host = host_processor()
    lesser = replace(host, name="generic", features="", width=2, cheap_masks=False)
    for processor in (host, lesser, replace(lesser, features=host.features)):
        assert px.jit(lambda x: 2 * x, NativeBackend(processor))(3.0) == 6
    paths = list(directory.iterdir())
    assert len(paths) == 3
    for path in paths:
        path.write_bytes(path.read_bytes()[:-200] + bytes(200))
    assert px.jit(lambda x: 2 * x, "native")(3.0) == 6


def test_numpys_print_options_cannot_give_two_numbers_one_entry():
    with np.printoptions(legacy="1.13"):
        for factor in (1.5, 1.5 + 1e-14):
            assert px.jit(lambda x, factor=factor: factor * x, "native")(1.0) == factor


def test_code_that_calls_one_python_function_twice_does_not_serve_for_two_functions():
    sine, cosine = px.custom_call(np.sin, ()), px.custom_call(np.cos, ())
    assert px.jit(lambda x, y: (sine(x), sine(y)), "native")(1.0, 2.0) == (np.sin(1), np.sin(2))
    assert px.jit(lambda x, y: (sine(x), cosine(y)), "native")(1.0, 2.0) == (np.sin(1), np.cos(2))

"""A file is replaced whole or not at all."""

import os

import pytest

from pyxmc.files import replacing


def test_the_draft_takes_the_place_and_the_permissions_of_the_old_file(tmp_path):
    path = tmp_path / "fit"
    path.write_text("old")
    path.chmod(0o640)
    with replacing(path) as draft:
        draft.write_text("new")
        assert path.read_text() == "old"
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o640)
    assert list(tmp_path.iterdir()) == [path]


def test_an_error_leaves_the_old_file_and_no_draft(tmp_path):
    path = tmp_path / "fit"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as draft:
        draft.write_text("ne")
        raise KeyboardInterrupt
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="The system has no named pipes.")
def test_what_is_no_file_is_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(OSError, match="not a file"), replacing(pipe) as draft:
        draft.write_text("new")
    assert pipe.is_fifo() and list(tmp_path.iterdir()) == [pipe]


def test_a_name_near_the_limit_in_bytes_leaves_room_for_its_draft(tmp_path):
    with replacing(path := tmp_path / ("効" * 84)) as draft:
        draft.write_text("new")
    assert path.read_text() == "new"

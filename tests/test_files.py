import pytest

from followsuit import ScenarioError
from followsuit.files import atomic, read_text


def test_an_interrupted_write_keeps_the_old_file_and_leaves_nothing_else(tmp_path):
    path = tmp_path / "kept.txt"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic(path) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("kept.txt", "old")]


def test_missing_folders_are_made(tmp_path):
    with atomic(tmp_path / "a" / "b.txt") as temporary:
        temporary.write_text("new")
    assert (tmp_path / "a" / "b.txt").read_text() == "new"


def test_a_place_that_cannot_be_written_is_bad_input(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ScenarioError, match="cannot be written"), atomic(tmp_path / "file" / "b.txt"):
        pass


def test_a_byte_order_mark_is_dropped_and_utf_16_is_named(tmp_path):
    path = tmp_path / "text"
    path.write_text("é", encoding="utf-8-sig")
    assert read_text(path, "key") == "é"
    path.write_text("é", encoding="utf-16")
    with pytest.raises(ScenarioError, match="Save it as UTF-8"):
        read_text(path, "key")

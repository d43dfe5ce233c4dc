"""Reruns, and what else the output folder holds."""

import json
import os
import shutil

import pytest

from recordmill import DataError, UsageError
from tests.commands import command, verify
from tests.oracle import shard_bytes, shard_paths
from tests.pipelines.numbered import SPEC, numbered_rows, numbers_in


def test_up_to_date_overwrite_and_repair(write, convert, tmp_path):
    path, folder = write(numbered_rows(20)), tmp_path / "out"
    first = shard_bytes(convert(path, output=folder, num_shards=3))
    written = shard_paths(folder)[0].stat().st_ino
    convert(path, output=folder, num_shards=3, workers=1, overwrite=True)
    assert shard_paths(folder)[0].stat().st_ino == written

    shard_paths(folder)[1].write_bytes(bytes(len(list(first.values())[1])))
    assert shard_bytes(convert(path, output=folder, num_shards=3)) == first

    os.utime(path, (0, 0))
    with pytest.raises(UsageError, match="--overwrite"):
        convert(path, output=folder, num_shards=3)
    with pytest.raises(DataError):
        convert(write(numbered_rows(5, bad={1}), "bad.csv"), SPEC, folder, overwrite=True)
    assert shard_bytes(folder) == first and not (folder / ".staging").exists()

    notes = write("mine", "out/train/notes.txt")
    convert({"test": path}, output=folder, overwrite=True, compression="gzip")
    assert list((folder / "train").iterdir()) == [notes] and not (folder / "index").exists()
    shutil.move(folder, tmp_path / "moved")
    assert numbers_in(tmp_path / "moved", "test") == list(range(20))


def test_files_of_others_are_never_deleted_or_overwritten(write, convert, tmp_path):
    path = write(numbered_rows(5, bad={1}))
    for name in ("thesis.tex", "deep/er.txt"):
        write("mine", f"used{len(name)}/{name}")
        with pytest.raises(UsageError, match="did not write"):
            convert(path, output=tmp_path / f"used{len(name)}", overwrite=True)
    write(json.dumps({"name": "a web app"}), "app/manifest.json")
    with pytest.raises(DataError, match="not a valid manifest.*another folder"):
        convert(path, output=tmp_path / "app", overwrite=True)

    write("", "out/.DS_Store")
    old = shard_bytes(convert(path, output=tmp_path / "out"))
    mine = write("mine", "out/rejects/part-00000.jsonl")
    with pytest.raises(DataError, match="in the way"):
        convert(path, SPEC, tmp_path / "out", overwrite=True, max_rejects=1)
    assert (mine.read_text(), shard_bytes(tmp_path / "out")) == ("mine", old)


def test_force_converts_an_input_that_changed_unseen(write, convert, tmp_path):
    path, folder = write(numbered_rows(5)), tmp_path / "out"
    convert(path, output=folder)
    before = path.stat()
    path.write_text(numbered_rows(5).replace("4,", "7,"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert "up to date" in command("convert", path, "-o", folder).out
    assert "Wrote" in command("convert", path, "-o", folder, "--force").out
    assert numbers_in(folder) == [0, 1, 2, 3, 7] and verify(folder)
    assert "up to date" in command("convert", path, "-o", folder).out
    with pytest.raises(UsageError, match="--overwrite"):
        convert(path, output=folder, force=True, num_shards=2)


@pytest.mark.parametrize("name", ["plan.txt", "journal.json", f"{'0' * 32}/data", "recordmill/a"])
def test_a_staging_folder_of_the_users_own(name, write, convert, tmp_path):
    path, folder = write(numbered_rows(5, bad={1})), tmp_path / "out"
    mine = write('{"mine": 1}', f"out/.staging/{name}")
    with pytest.raises(UsageError, match=r"did not write, such as \.staging"):
        convert(path, output=folder)
    mine.unlink()
    convert(path, output=folder)
    write('{"mine": 1}', f"out/.staging/{name}")
    convert(path, output=folder)
    convert(path, output=folder, num_shards=2, overwrite=True)
    with pytest.raises(DataError):
        convert(path, SPEC, folder, overwrite=True)
    assert [each for each in (folder / ".staging").rglob("*") if each.is_file()] == [mine]
    assert mine.read_text() == '{"mine": 1}' and verify(folder)


@pytest.mark.parametrize("is_readable", [True, False])
def test_what_the_first_release_left_while_publishing(is_readable, write, convert, tmp_path):
    path, folder = write(numbered_rows(5)), tmp_path / "out"
    owned = verify(convert(path, output=folder, num_shards=3)).own_paths
    (folder / "manifest.json").unlink()
    write(json.dumps(owned) * is_readable, "out/.staging/journal.json")
    write("{}", f"out/.staging/{'a' * 32}/inputs.json")
    notes = write("mine", "out/notes.txt")
    convert(path, output=folder)
    assert verify(folder) and notes.exists() and not (folder / ".staging").exists()


def test_every_file_is_flushed_before_the_manifest_is_in_place(write, convert, monkeypatch):
    path = write(numbered_rows(5, bad={1}))
    folder, fsync, before, after = path.parent / "out", os.fsync, set(), set()

    def note(descriptor):
        (after if (folder / "manifest.json").exists() else before).add(os.fstat(descriptor).st_ino)
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", note)
    convert(path, SPEC, max_rejects=1, sync=False)
    assert not before
    command("convert", path, "-o", folder)
    assert {each.stat().st_ino for each in [folder, *folder.rglob("*")]} <= before
    assert after == {folder.stat().st_ino, folder.parent.stat().st_ino}
    after.clear()
    assert "up to date" in command("convert", path, "-o", folder).out
    assert {each.stat().st_ino for each in [folder, *folder.rglob("*")]} <= after

"""Reruns, and what else the output folder holds."""

import json
import os
import shutil

import pytest

from recordmill import DataError, UsageError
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

import gzip
import json
import shutil
from pathlib import Path

import pytest

from recordmill import DataError
from tests.commands import verify
from tests.oracle import manifest_of, payloads_of
from tests.tf_records import converted, example, write_records

SHARD = "train/part-00001-of-00002.tfrecord"
INDEX = f"index/{SHARD}.idx"
PAYLOADS = [example({"n": [n]}) for n in range(10)] + [example({"n": [b"rejected"]})]


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    return converted(tmp_path_factory.mktemp("sound"), PAYLOADS, num_shards=2, max_rejects=1).path


@pytest.fixture
def folder(sound, tmp_path):
    return Path(shutil.copytree(sound, tmp_path / "moved"))


def changed(path, change):
    return lambda folder: (folder / path).write_bytes(change((folder / path).read_bytes()))


def edited(change):
    def edit(folder):
        manifest = manifest_of(folder)
        change(manifest)
        (folder / "manifest.json").write_text(json.dumps(manifest))

    return edit


def first_shard(**values):
    return edited(lambda manifest: manifest["splits"]["train"]["shards"][0].update(values))


def reordered(folder):
    write_records(folder / SHARD, reversed(payloads_of(folder / SHARD)))


def linked_out(name):
    def link(folder):
        (folder / name).rename(folder.parent / "moved-elsewhere")
        (folder / name).symlink_to(folder.parent / "moved-elsewhere")

    return link


DAMAGES = {
    "content does not match": changed(SHARD, lambda b: b[:20] + bytes([b[20] ^ 1]) + b[21:]),
    "ends inside this record": changed(SHARD, lambda b: b[:-1]),
    "it has 4 records, and the manifest says 5": changed(SHARD, lambda b: b[: len(b) // 5 * 4]),
    "it has the crc32c": reordered,
    "and the manifest says 7 bytes": first_shard(bytes=7),
    "00002.tfrecord: the file is missing": lambda folder: (folder / SHARD).unlink(),
    "schema.pbtxt: the file is missing": lambda folder: (folder / "schema.pbtxt").unlink(),
    "schema.pbtxt is damaged": changed("schema.pbtxt", lambda b: b[:12]),
    "train/more: an extra shard": lambda folder: shutil.copy(folder / SHARD, folder / "train/more"),
    "old/part-00000.*an extra": lambda folder: shutil.copytree(folder / "train", folder / "old"),
    "idx: it does not match": changed(INDEX, lambda b: b"1" + b[1:]),
    "does not match the shard's": changed(INDEX, lambda b: b + b"0 0\n"),
    "0 rejects, and the manifest says 1": changed("rejects/part-00000.jsonl", lambda b: b""),
    "12 rows read are not": edited(lambda manifest: manifest.update(rows_read=12)),
    "9 rows were used for 10": edited(lambda manifest: manifest.update(rows_used=9, rows_read=10)),
    "and its shards 11": first_shard(records=6),
    "shards.0.records: Input should be less": first_shard(records=10**30),
    "shards.0.records: Input should be greater": first_shard(records=-9),
    "shards.0.bytes: Input should be less": first_shard(bytes=2**64),
    "is listed 2 times": first_shard(path=SHARD),
    '"../x" points outside': first_shard(path="../x"),
    '"/x" points outside': first_shard(path="/x"),
    "00002.tfrecord: a link leads outside": linked_out(SHARD),
    "00000-of-00002.tfrecord: a link leads outside": linked_out("train"),
    "not a valid manifest": changed("manifest.json", lambda b: b[:-9]),
}


@pytest.mark.parametrize("message", DAMAGES)
def test_damage_is_named(folder, message):
    DAMAGES[message](folder)
    with pytest.raises(DataError, match=message):
        verify(folder)


def test_a_moved_dataset_with_notes_and_clutter_is_sound_even_through_a_link(folder, tmp_path):
    (folder / "NOTES.md").write_text("mine")
    (folder / "train" / ".DS_Store").write_text("")
    (tmp_path / "latest").symlink_to(folder)
    assert verify(tmp_path / "latest").rows_used == 10


def test_all_problems_are_listed(folder):
    (folder / INDEX).unlink()
    reordered(folder)
    with pytest.raises(DataError, match="(?s)has 2 problems.*again into an empty folder"):
        verify(folder)


def test_gzip_shards(tmp_path):
    dataset = converted(tmp_path, PAYLOADS[:-1], compression="gzip")
    assert verify(dataset.path) == dataset.manifest
    shard = Path(dataset.files("train")[0])
    content = shard.read_bytes()
    for damaged, message in [
        (content[:-3], "cut short"),
        (content[:4] + b"\x07" + content[5:], "crc32c"),  # a time stamp, which gzip does not check
        (content + bytes(9), "bytes"),
        (gzip.decompress(content), "damaged"),
    ]:
        shard.write_bytes(damaged)
        with pytest.raises(DataError, match=message):
            verify(dataset.path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rows_out": 1}, "windows took 1 rows, left out 0 and gave 1"),
        ({"rows_out": 4, "rows_made": 4}, "windows gave 4 rows, and 3 arrived"),
        ({"rows_in": 2, "rows_merged": 2}, "1 rows were used for 3 records"),
        (None, "windows gave 4 rows, and 3 arrived"),
    ],
)
def test_windows_are_held_to_their_counts_also_in_a_released_dataset(
    change, message, write, convert
):
    def spoil(manifest):
        if change:
            manifest["steps"][0].update(change)
        else:
            del manifest["steps"]
            manifest["windows"]["written"] = 4

    folder = convert(write("id\na,1,2,3,4\n"), windows={"layout": "wide", "history": 2})
    verify(folder)
    edited(spoil)(folder)
    with pytest.raises(DataError, match=message):
        verify(folder)

"""An archive gives what the folder that it unpacks to gives."""

import gzip
import io
import json
import lzma
import random
import shutil
import subprocess
import tarfile
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import recordmill
from recordmill import DataError, UsageError
from recordmill.storage.archives import member_files
from recordmill.storage.with_archives import Files
from tests.commands import command
from tests.fuzz.direct import read_directly
from tests.oracle import manifest_of, payloads_of, rejects_of, shard_bytes, shard_paths, singles_of
from tests.sizes import units_of
from tests.sources.images.pictures import picture, write
from tests.storage.packing import KINDS, link, pack, packed, table
from tests.tables import WRITERS
from tests.tf_records import write_records

QUICK = {"statistics": False, "sync": False}
IDS = {"features": {"id": {"type": "int64"}}}
USUAL = ["zip", "stored.zip", "tar", "tar.gz"]


def long(*values):
    return pytest.param(*values, marks=pytest.mark.external)


def ids_in(inputs, **options):
    return [row["id"] for row in read_directly(inputs, IDS, **options).rows]


def parquet(start, stop):
    rows = pa.table({"id": range(start, stop)})
    pq.write_table(rows, buffer := io.BytesIO(), row_group_size=100)
    return buffer.getvalue()


def records(folder, start, stop):
    import tensorflow as tf

    examples = [tf.train.Example() for _ in range(start, stop)]
    for number, example in enumerate(examples, start):
        example.features.feature["id"].int64_list.value.append(number)
    write_records(folder / "made", [each.SerializeToString() for each in examples])
    return (folder / "made").read_bytes()


def written(folder, writer):
    WRITERS[writer](pa.table({"id": range(2000)}), folder / "made")
    return (folder / "made").read_bytes()


def saved(save, *arrays, **named):
    save(buffer := io.BytesIO(), *arrays, **named)
    return buffer.getvalue()


def lines(form, start, stop):
    return "".join(form % number for number in range(start, stop))


FORMATS = {
    "avro": lambda at: {"a.avro": written(at, "avro")},
    "orc": lambda at: {"a.orc": written(at, "orc")},
    "arrow": lambda at: {
        "a.arrow": written(at, "arrow file"),
        "b.arrows": written(at, "arrow stream"),
    },
    "npy": lambda _: {f"{name}.npy": saved(np.save, np.arange(400) + ord(name)) for name in "xy"},
    "npz": lambda _: {"a.npz": saved(np.savez_compressed, x=np.arange(400))},
    "json": lambda _: {"a.json": json.dumps([{"id": number} for number in range(400)])},
    "csv": lambda _: {
        "a.csv": table(0, 400),
        "b/c.csv.gz": gzip.compress(table(400, 800).encode()),
    },
    "jsonl": lambda _: {"a.jsonl": lines('{"id": %d}\n', 0, 400), "b.jsonl": '{"id": 400}'},
    "parquet": lambda _: {"day=1/a.parquet": parquet(0, 400), "day=2/a.parquet": parquet(400, 999)},
    "libsvm": lambda _: {
        "a.libsvm": lines("1 %d:0.5\n", 0, 400),
        "a.libsvm.query": "100\n" * 4,
        "a.libsvm.weight": lines("%d.5\n", 0, 400),
    },
    "tfrecord": lambda at: {"a.tfrecord": records(at, 0, 99), "b.tfrecord": records(at, 99, 150)},
}
PETS = {f"pets/{name}/{n}.jpg": None for name in ("cat", "dog") for n in range(12)}
PETS = {name: picture(seed) for seed, name in enumerate(PETS)}


@pytest.mark.parametrize("kinds", [["stored.zip", "tar.gz"], long(KINDS)], ids=["usual", "all"])
@pytest.mark.parametrize("format", FORMATS)
def test_each_format_in_each_kind_of_archive(format, kinds, tmp_path, large_members):
    members = FORMATS[format](tmp_path)
    with units_of(1000):
        expected = read_directly(write(tmp_path / "in", members), None)
        for kind in kinds:
            found = read_directly(pack(tmp_path / "in", kind, members), None)
            assert (found.rows, found.spec.features) == (expected.rows, expected.spec.features)
    assert len(expected.rows) >= 150


@pytest.mark.parametrize("kind", ["tar.zst", *map(long, USUAL[:3])])
def test_a_whole_job_writes_the_same_shards(kind, convert, tmp_path, large_members):
    members = {f"d/{n}.csv": table(300 * n, 300 * n + 300) for n in range(5)}
    clutter = {"__MACOSX/d/._0.csv": "?", "d/.DS_Store": "?", "README.md": "?"}
    options = {"unit_bytes": 1500, "splits": {"train": 0.7, "test": 0.3}, "workers": 2, **QUICK}
    folder = convert(write(tmp_path / "in", members | clutter), **options)
    archive = convert(pack(tmp_path / "in", kind, members | clutter), **options)
    assert shard_bytes(archive) == shard_bytes(folder)
    assert manifest_of(archive)["skipped"] == {"hidden_files": 2, "other_files": 1}
    assert manifest_of(archive)["inputs"][0]["path"] == f"{tmp_path}/in.{kind}/d/0.csv"


@pytest.mark.parametrize("kind", ["zip", long("tar")])
def test_images_give_the_same_shards_and_a_reject_names_its_member(kind, convert, tmp_path):
    members, options = PETS | {"pets/cat/bad.jpg": b"?"}, {"max_rejects": 1, "valid_count": 5}
    folder = convert(write(tmp_path / "in", members), **options, **QUICK)
    archive = convert(path := pack(tmp_path / "in", kind, members), **options, **QUICK)
    assert shard_bytes(archive) == shard_bytes(folder)
    assert [each["file"] for each in rejects_of(archive)] == [f"{path}/pets/cat/bad.jpg"]


def test_images_in_a_compressed_tar_keep_their_splits_and_are_mixed(convert, tmp_path, passes):
    labels = "".join(f"{name},{name[5:8]}\n" for name in PETS)
    members = PETS | {"labels.csv": f"path,label\n\n{labels}{labels[:19]}"}
    outputs = [
        convert(
            root,
            {"images": {"labels": f"{root}/labels.csv"}},
            unit_bytes=2000,
            valid_count=6,
            workers=1,
            **QUICK,
        )
        for root in (write(tmp_path / "in", members), pack(tmp_path / "in", "tar.gz", members))
    ]
    for split in ("train", "valid"):
        folder, archive = (sorted(payloads_of(shard_paths(each, split)[0])) for each in outputs)
        assert archive == folder
    classes = singles_of(outputs[1], "image/class/label")
    assert classes != sorted(classes)
    folder, archive = map(manifest_of, outputs)
    assert archive["skipped"] == folder["skipped"] == {"blank_lines": 1, "repeated_labels": 1}
    assert "shuffle is on" in archive["warnings"][0]
    assert passes.call_count <= 3, "one for the labels, and one for each split"


def test_a_compressed_tar_is_read_in_its_own_order_which_is_said(convert, tmp_path, passes):
    days = random.Random(0).sample(range(40), 40)
    path = pack(tmp_path / "in", "tar.xz", {f"{n:02}.csv": table(n, n + 1) for n in days})
    output = convert(path, IDS, unit_bytes=60, workers=1, **QUICK)
    assert singles_of(output, "id") == days
    assert "is read in its own order" in manifest_of(output)["warnings"][0]
    assert passes.call_count <= 2


def test_members_of_a_compressed_tar_that_are_asked_for_in_any_order(tmp_path, passes):
    names = [f"{n:03}.{ending}" for n in range(100) for ending in ("xml", "jpg")]
    path = pack(tmp_path / "in", "tar.gz", {n: n for n in random.Random(0).sample(names, 200)})

    def read_annotations(room):
        passes.reset_mock()
        with (
            patch("recordmill.storage.archives.reading.KEPT_BYTES", room),
            patch.object(member_files, "TAIL_BYTES", 1),
        ):
            storage = Files()
            assert [storage.read(f"{path}/{n}").decode() for n in names[::2]] == names[::2]
        return passes.call_count

    assert read_annotations(700) == 2
    assert read_annotations(140) <= 6
    with pytest.raises(DataError, match="Pack the files in a plain .tar"):
        read_annotations(7)


def test_trying_images_in_a_large_compressed_tar_is_refused_at_once(tmp_path):
    options = {"valid_count": 3, "max_rejects": 1}
    with patch("recordmill.storage.archives.reading.KEPT_BYTES", 1000):
        with pytest.raises(DataError, match="--valid-count with --max-rejects.*plain .tar"):
            read_directly(pack(tmp_path / "in", "tar.gz", PETS), None, **options)
        assert len(read_directly(pack(tmp_path / "in", "tar", PETS), None, **options).rows) == 24


def test_compressed_parquet_is_decompressed_once_up_to_a_limit(tmp_path, large_members, passes):
    members = {"a.parquet": parquet(0, 2000)}
    with units_of(1000):
        assert ids_in(pack(tmp_path / "in", "zip", members)) == list(range(2000))
        assert passes.call_count <= 3, "to resolve, to plan and to read"
        with patch("recordmill.storage.archives.member_files.MAX_HELD_BYTES", 1000):
            with pytest.raises(DataError, match="in.zip/a.parquet is of a format.*zip -0"):
                ids_in(tmp_path / "in.zip")
            assert len(ids_in(pack(tmp_path / "in", "stored.zip", members))) == 2000


@pytest.mark.parametrize("kind", ["zip", "tar.gz"])
def test_arrays_side_by_side_are_not_begun_again_for_each_unit(
    kind, tmp_path, large_members, passes
):
    members = {f"{name}.npy": saved(np.save, np.arange(60_000) + ord(name)) for name in "zxy"}
    spec = {"features": {name: {"type": "int64"} for name in "xyz"}}
    with units_of(24_000):
        rows = read_directly(pack(tmp_path / "in", kind, members), spec).rows
    assert rows == [{name: n + ord(name) for name in "xyz"} for n in range(60_000)]
    assert passes.call_count <= 15, "of 60 units"


@pytest.mark.parametrize("kind", KINDS)
def test_a_member_reads_as_a_file_does_after_any_seeks(kind, tmp_path, large_members):
    chance = random.Random(kind)
    members = {name: chance.randbytes(30_000) for name in "abc"}
    path, storage = pack(tmp_path / "in", kind, members), Files()
    for name in chance.choices("abc", k=8):
        with (
            patch.multiple(member_files, HEAD_BYTES=500, TAIL_BYTES=900),
            storage.open(f"{path}/{name}") as file,
        ):
            for _ in range(chance.randrange(7)):
                at, size = chance.randrange(31_000), chance.choice([1, 700, 20_000])
                file.seek(at)
                assert file.read(size) == members[name][at : at + size]
        assert storage.read(f"{path}/{name}") == members[name]


@pytest.mark.parametrize("kind", ["zip", "tar.gz"])
@pytest.mark.parametrize(
    ("inside", "expected"),
    [
        ("/", [0, 1, 2, 3]),
        ("/test", [1]),
        ("/train/b.csv", [3]),
        ("/t*/a.csv", [1, 2]),
        ("/**/a.csv", [0, 1, 2]),
        ("/h[1]/*.csv", [0]),
    ],
)
def test_folders_files_and_globs_inside_an_archive(kind, inside, expected, tmp_path):
    names = ["h[1]/a.csv", "test/a.csv", "train/a.csv", "train/b.csv"]
    path = pack(tmp_path / "in", kind, {f"./{p}": table(n, n + 1) for n, p in enumerate(names)})
    assert ids_in(f"{path}{inside}") == expected


def test_a_wrong_path_inside_an_archive_is_told_what_is_there(tmp_path):
    path = pack(tmp_path / "in", "zip", {"data/train/a.csv": table(0, 1)})
    with pytest.raises(UsageError, match='has no "train". At its top it has "data/"'):
        ids_in(f"{path}/train")


def test_archives_in_a_folder_in_a_glob_and_among_other_inputs(tmp_path):
    for number, kind in enumerate(USUAL):
        members = {"a.csv": table(number, number + 1), "b.csv": table(10**number, 10**number)}
        pack(tmp_path / f"in/{number}", kind, members)
    write(tmp_path, {"last.csv": table(4, 5), "folder.zip/a.csv": table(5, 6)})
    assert ids_in(tmp_path / "in") == [0, 1, 2, 3]
    assert ids_in(f"{tmp_path}/in/*.zip") == ids_in(f"{tmp_path}/*/*.zip/a.*") == [0, 1]
    assert ids_in([tmp_path / n for n in ("in/3.tar.gz", "last.csv", "folder.zip")]) == [3, 4, 5]


def test_links_and_names_are_what_unpacking_makes_of_them(tmp_path):
    members = [
        ("/a.csv", table(9, 10)),
        ("a.csv", table(0, 1)),
        ("b//caf\udce9.csv", table(1, 2)),
        ("c", link("b")),
        ("d/" + "long" * 40 + ".csv", link("a.csv", tarfile.LNKTYPE)),
        ("d/loop", link("..")),
        ("latest.csv", link("c/caf\udce9.csv")),
    ]
    path = pack(tmp_path / "in", "tar", members)
    (tmp_path / "in").mkdir()
    subprocess.run(["tar", "-xf", path, "-C", tmp_path / "in"], check=True, capture_output=True)
    for inside in ("", "/c", "/latest.csv"):
        assert ids_in(f"{path}{inside}") == ids_in(f"{tmp_path}/in{inside}") != []
    assert ids_in(path) == [0, 1, 0]


def test_a_zips_names_from_windows(tmp_path):
    content = packed("zip", {"d\\X.csv": table(0, 1), "d\\YY.csv": table(1, 2)})
    content = content.replace(b"X.csv", b"\x82.csv").replace(b"YY.csv", "ü.csv".encode())
    write(tmp_path, {"in.ZIP": content})
    assert ids_in([f"{tmp_path}/in.ZIP/d/{name}.csv" for name in "éü"]) == [0, 1]


@pytest.mark.parametrize(
    ("beside", "expected", "warning"),
    [
        ("a.csv", [0], "in.zip/a.csv is passed over, since it is unpacked"),
        ("in/a.csv", [0], "in.zip/a.csv is passed over, since it is unpacked"),
        ("renamed.csv", [0, 0], "renamed.csv are both read. If one is a copy"),
        ("copy.tar", [0, 0], "in.zip/a.csv are both read. If one is a copy"),
    ],
)
def test_rows_are_not_doubled_in_silence(beside, expected, warning, convert, tmp_path):
    members = {"a.csv": table(0, 1)}
    pack(tmp_path / "data/in", "zip", members)
    write(tmp_path / "data", {beside: table(0, 1) if ".csv" in beside else packed("tar", members)})
    output = convert(tmp_path / "data", IDS, **QUICK)
    assert singles_of(output, "id") == expected
    assert warning in manifest_of(output)["warnings"][0]


def test_an_archive_beside_loose_images_is_passed_over_unopened(tmp_path):
    def run(**options):
        return recordmill.convert(tmp_path / "in", tmp_path / "out", **options, **QUICK).manifest

    write(tmp_path / "in", PETS)
    fingerprint = run().fingerprint
    write(tmp_path / "in", {"pets.zip": b"not even a zip"})
    assert run().fingerprint == fingerprint
    again = run(force=True)
    assert (again.rows_read, again.skipped) == (24, {"other_files": 1})
    assert "pets.zip is passed over" in again.warnings[0]


def test_what_a_shell_makes_of_a_star_reads_each_image_once(tmp_path):
    write(tmp_path, PETS)
    pack(tmp_path / "pets/all", "zip", {name[5:]: own for name, own in PETS.items()})
    (tmp_path / "pets/cat/0.jpg").unlink()
    pack(tmp_path / "pets/notes", "zip", {"notes.md": "?"})
    found = read_directly(sorted((tmp_path / "pets").iterdir()), None)
    assert found.rows == read_directly(tmp_path / "pets", None).rows


def test_a_table_to_join_may_be_in_an_archive_and_its_change_is_seen(convert, tmp_path):
    def run(score):
        members = {"rows.csv": table(0, 1), "scores.csv": f"id,score\n0,{score}\n"}
        pack(tmp_path / "scores", "zip", members)
        join = {"paths": f"{tmp_path}/scores.zip/scores.csv", "key": "id"}
        spec = IDS | {"steps": [{"join": join}], "overwrite": True}
        return singles_of(convert(tmp_path / "a.csv", spec, tmp_path / "out", **QUICK), "score")

    write(tmp_path, {"a.csv": table(0, 1)})
    assert (run(5), run(6)) == ([5], [6])


@pytest.mark.parametrize("kind", ["stored.zip", "tar"])
def test_a_change_that_keeps_a_members_size_and_time_is_seen(kind, tmp_path):
    path, spec = pack(tmp_path / "in", kind, {"a.csv": "id\n1\n"}), tmp_path / "spec.yaml"
    spec.write_text(json.dumps(IDS | QUICK))
    arguments = ["convert", path, "--spec", spec, "--output", tmp_path / "out", "--json"]
    assert [json.loads(command(*arguments).out)["status"] for _ in "12"] == [
        "written",
        "up_to_date",
    ]
    pack(tmp_path / "in", kind, {"a.csv": "id\n2\n"})
    command(*arguments, "--overwrite")
    assert singles_of(tmp_path / "out", "id") == [2]


def test_appending_takes_new_members_and_new_archives(convert, tmp_path):
    def append():
        output = convert(tmp_path / "in", IDS, tmp_path / "out", append=True, **QUICK)
        return singles_of(output, "id")

    pack(tmp_path / "in/a", "zip", {"1.csv": table(1, 2)})
    assert append() == [1]
    pack(tmp_path / "in/a", "zip", {"0.csv": table(2, 3), "1.csv": table(1, 2)})
    pack(tmp_path / "in/b", "zip", {"1.csv": table(1, 2)})
    assert append() == [1, 2, 1]
    (tmp_path / "in/b.zip").rename(tmp_path / "in/moved.zip")
    shutil.unpack_archive(tmp_path / "in/a.zip", tmp_path / "in/a")
    write(tmp_path / "in", {"last.csv": table(3, 4)})
    assert append() == [1, 2, 1, 3]
    pack(tmp_path / "in/last", "tar.gz", {"last.csv": table(3, 4)})
    (tmp_path / "in/last.csv").unlink()
    assert append() == [1, 2, 1, 3]


def test_an_archive_that_is_replaced_during_a_job_stops_it(convert, tmp_path):
    from recordmill.sources.csv.source import CsvSource

    def replace_and_read(source, unit, read=CsvSource.read):
        pack(tmp_path / "in", "tar", {"new.csv": "id\n7\n", "a.csv": "id\n1\n"})
        return read(source, unit)

    path = pack(tmp_path / "in", "tar", {"a.csv": "id\n1\n"})
    with (
        patch.object(CsvSource, "read", replace_and_read),
        pytest.raises(DataError, match="in.tar changed while the job was running"),
    ):
        convert(path, IDS, **QUICK)


def test_a_dataset_in_an_archive_is_input_as_its_folder_is(convert, tmp_path):
    write(tmp_path, {"a.csv": table(0, 50)})
    first = convert(tmp_path / "a.csv", IDS, splits={"train": 0.5, "test": 0.5}, **QUICK)
    path = shutil.make_archive(tmp_path / "dataset", "gztar", first)
    assert shard_bytes(convert(path, **QUICK)) == shard_bytes(first)


def test_a_table_with_a_log_is_known_inside_an_archive_in_a_folder(tmp_path):
    members = {"t/a.parquet": parquet(0, 1), "t/.hoodie/hoodie.properties": "?"}
    pack(tmp_path / "in/table", "zip", members)
    with pytest.raises(UsageError, match="table.zip/t is an Apache Hudi table"):
        ids_in(tmp_path / "in")


def test_xz_files_with_several_streams_and_padding(tmp_path):
    first, second = lzma.compress(b"id\n1\n"), lzma.compress(b"2\n")
    write(tmp_path, {"a.csv.xz": first + bytes(8) + second + bytes(4)})
    assert ids_in(tmp_path) == [1, 2]
    for damaged in (first[:-5], first + b"?" + second[1:]):
        write(tmp_path, {"a.csv.xz": damaged})
        with pytest.raises(DataError, match="a.csv.xz: the xz data is cut short or damaged"):
            ids_in(tmp_path)


@pytest.mark.external
@pytest.mark.parametrize(
    "tool",
    [
        "zip -qr ../in.zip .",
        "zip -qr -0 -fz ../in.zip .",
        "zip -qr - . | cat > ../in.zip",
        "zip -qr -Z bzip2 ../in.zip .",
        "tar -cf ../in.tar --format=posix .",
        "tar -cf ../in.tar --format=v7 *",
        *(f"tar -caf ../in.{ending} ." for ending in ("tgz", "tar.bz2", "tar.xz", "tar.zst")),
    ],
)
def test_real_photos_packed_by_the_real_tools(tool, shared_data, convert, tmp_path):
    if not shutil.which(tool[:3]):
        pytest.skip(f"{tool[:3]} is not installed")
    shutil.copytree(shared_data / "images/clothing", tmp_path / "photos")
    subprocess.run(tool, shell=True, cwd=tmp_path / "photos", check=True)
    outputs = [convert(each, **QUICK) for each in (tmp_path / "photos", *tmp_path.glob("in.*"))]
    for split in ("train", "validation", "test"):
        folder, archive = (sorted(payloads_of(shard_paths(each, split)[0])) for each in outputs)
        assert archive == folder

"""A compressed file is one unit, which local workers share, and whose start a rerun keeps."""

import bz2
import gzip
import json
import random
import threading
from unittest.mock import patch

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import recordmill
from recordmill.core.source import Streamed
from recordmill.schemas.errors import DataError
from recordmill.sources.parquet.source import ParquetSource
from recordmill.sources.text.source import TextSource
from recordmill.transforms.sink import stage
from tests.commands import command
from tests.oracle import manifest_of, rejects_of, shard_bytes, singles_of
from tests.sizes import json_trees_of, units_of
from tests.tf_records import example, write_records

ROWS, BAD, UNIT_BYTES = 1200, (7, 600, 1199), 2000
SPEC = {"features": {"n": {"type": "int64"}}, "max_rejects": len(BAD)}
NUMBERS = ["x" if n in BAD else n for n in range(ROWS)]
CSV = ("n,text\n" + "".join(f'{n},"a\nb"\n' for n in NUMBERS)).encode()
JSONL = "".join(json.dumps({"n": n}) + "\n" for n in NUMBERS).encode()
LIBSVM = "".join(f"{n} 1:0.5\n" for n in NUMBERS).encode()


def as_one_worker_reads():
    return patch.object(Streamed, "is_stream", return_value=False)


def outcome(folder):
    return shard_bytes(folder), rejects_of(folder), (folder / "statistics.pb").read_bytes()


def in_members(content):
    """Cut anywhere, with an empty member, and the padding that tapes leave."""
    parts = content[:1001], b"", content[1001:9000], content[9000:]
    return b"\0\0".join(map(gzip.compress, parts)) + b"\0" * 100


@pytest.mark.parametrize(
    ("name", "content", "lines"),
    [
        ("a.csv.gz", in_members(CSV), [2 * n + 2 for n in BAD]),
        ("a.csv", CSV.decode().encode("utf-16"), [2 * n + 2 for n in BAD]),
        ("a.jsonl.gz", gzip.compress(JSONL), [n + 1 for n in BAD]),
        ("a.libsvm.bz2", bz2.compress(LIBSVM), [n + 1 for n in BAD]),
    ],
    ids=["members", "utf-16", "jsonl", "libsvm"],
)
def test_workers_share_a_file_and_write_what_one_would(name, content, lines, write, convert):
    column = {"column": "label"} if "libsvm" in name else {}
    spec = SPEC | {"features": {"n": {"type": "int64", **column}}}
    options = {"unit_bytes": UNIT_BYTES, "shuffle": True, "splits": {"train": 0.7, "test": 0.3}}
    path = write(content, name)
    with json_trees_of(60):  # so that a portion gives many batches
        shared = convert(path, spec, workers=3, **options)
        with as_one_worker_reads():
            assert outcome(shared) == outcome(convert(path, spec, workers=1, **options))
    written = singles_of(shared, "n") + singles_of(shared, "n", "test")
    assert sorted(written) == [n for n in NUMBERS if n != "x"]
    assert [reject["line"] for reject in rejects_of(shared)] == lines


def with_meeting(function):
    """`function`, in which the first two threads wait for each other, and those threads."""
    meeting, met = threading.Barrier(2), set()

    def after_meeting(*arguments):
        if len(met) < 2:
            met.add(threading.get_ident())
            meeting.wait(60)
        return function(*arguments)

    return after_meeting, met


def test_two_workers_parse_one_file_at_the_same_time(write, convert):
    after_meeting, met = with_meeting(TextSource.batches)
    with patch.object(TextSource, "batches", after_meeting):
        path = write(gzip.compress(CSV), "a.csv.gz")
        folder = convert(path, SPEC, unit_bytes=UNIT_BYTES, workers=2)
    assert len(met) == 2 and singles_of(folder, "n") == [n for n in NUMBERS if n != "x"]


@pytest.mark.parametrize("name", ["a.parquet", "a.tfrecord.gz"])
def test_workers_share_a_row_group_or_compressed_records(name, tmp_path, convert):
    path, numbers = tmp_path / name, [0.5 if n == "x" else n for n in NUMBERS]
    if name.endswith(".gz"):
        write_records(path, [example({"n": [n]}) for n in numbers])
        path.write_bytes(gzip.compress(path.read_bytes()))
    else:
        pq.write_table(pa.table({"n": numbers}), path)
    after_meeting, met = with_meeting(stage.stage)
    options = {"unit_bytes": UNIT_BYTES, "shuffle": True, "splits": {"train": 0.7, "test": 0.3}}
    with patch.object(stage, "stage", after_meeting):
        shared = convert(path, SPEC, workers=2, **options)
    with as_one_worker_reads(), patch.object(ParquetSource, "is_stream", return_value=False):
        assert outcome(shared) == outcome(convert(path, SPEC, workers=1, **options))
    written = singles_of(shared, "n") + singles_of(shared, "n", "test")
    assert len(met) == 2 and sorted(written) == [n for n in NUMBERS if n != "x"]
    assert [reject["line"] for reject in rejects_of(shared)] == [n + 1 for n in BAD]


def flipped(content, at):
    return content[:at] + bytes([content[at] ^ 0xFF]) + content[at + 1 :]


@pytest.mark.parametrize(
    "damage",
    [
        lambda whole: whole[: len(whole) * 9 // 10],
        lambda whole: whole[:-3],
        lambda whole: flipped(whole, -6),
        lambda whole: whole + b"some more text",
        lambda whole: whole + flipped(whole, 11),
    ],
    ids=["cut", "cut trailer", "checksum", "garbage after", "bad second member"],
)
def test_damage_past_the_start_stops_every_worker(damage, write, convert, tmp_path):
    draw = random.Random(0).getrandbits
    text = "n\n" + "".join(f"{draw(60)}\n" for _ in range(10_000))
    path = write(damage(gzip.compress(text.encode())), "a.csv.gz")
    with pytest.raises(DataError, match="a.csv.gz: the gzip data is cut short or damaged"):
        convert(path, SPEC, tmp_path / "out", unit_bytes=20_000, workers=3)
    assert not (tmp_path / "out/manifest.json").exists()


def failing_at(number):
    """As a fault of the machine would, it leaves what was staged."""
    usual = stage.stage

    def fail(batch, *arguments):
        if batch.position.parts[0] == number:
            raise MemoryError("out of memory")
        return usual(batch, *arguments)

    return patch.object(stage, "stage", fail)


@pytest.mark.parametrize(
    ("name", "content"), [("a.csv.gz", CSV), ("a.jsonl.gz", JSONL)], ids=["csv", "jsonl"]
)
def test_a_rerun_keeps_the_start_that_is_staged(name, content, write, convert, tmp_path):
    path, out = write(gzip.compress(content), name), tmp_path / "out"
    spec = SPEC | {"shuffle": True, "splits": {"train": 0.7, "test": 0.3}, "workers": 1}
    stop = 5 if "csv" in name else 11
    with units_of(UNIT_BYTES), json_trees_of(60):
        with failing_at(stop), pytest.raises(MemoryError):
            recordmill.convert(path, out, spec=spec)
        min(out.rglob(f"*-{stop - 2}-*.receipt")).unlink()  # half of a batch that a split divided
        with failing_at(2):
            said = command("convert", path, "-o", out, "--spec", write(json.dumps(spec), "s.yaml"))
        assert outcome(out) == outcome(convert(path, spec))
    assert "resuming" in said.err and manifest_of(out)["rows_read"] == ROWS


def test_a_worker_that_fails_leaves_no_other_waiting(write, convert):
    path = write(gzip.compress(JSONL), "a.jsonl.gz")
    with json_trees_of(60), failing_at(3), pytest.raises(MemoryError):
        convert(path, SPEC, unit_bytes=UNIT_BYTES, workers=3)

"""A local job writes its records once if it foresees its shards, and else the same shards."""

import random
import zipfile
from collections import Counter

import pandas as pd
import pytest

from recordmill import DataError
from recordmill.pipelines import graph
from recordmill.sources.tfrecord import spans
from recordmill.storage import flushing
from recordmill.transforms.sink import drafts
from recordmill.transforms.sink.pieces import Piece
from recordmill.transforms.sink.stage import Stage
from tests.commands import verify
from tests.oracle import manifest_of, records_of, shard_bytes

SPEC = {"features": {"id": {"type": "int64"}, "text": {"type": "bytes"}}, "statistics": False}
OPTIONS = {"unit_bytes": 3000, "shard_size": 20_000, "max_rejects": 9}
ROWS = [f"{n},{'x' * random.Random(n).randint(1, 30)}\n" for n in range(2000)]


def table(rows=ROWS):
    return "".join(["id,text\n", *rows])


@pytest.fixture
def copied(monkeypatch):
    """The records that were written a second time."""
    seen, read = Counter(), Piece.read_records

    def counted(piece, ends):
        seen["records"] += len(ends) - 1
        return read(piece, ends)

    monkeypatch.setattr(Piece, "read_records", counted)
    monkeypatch.setattr(drafts, "PATIENCE", 20)
    return seen


def without_drafts(convert, *arguments, **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(graph, "gains_by_drafts", lambda _: False)
        return convert(*arguments, **options)


def assert_same(folder, plain):
    assert shard_bytes(folder) == shard_bytes(plain) and verify(folder)
    assert manifest_of(folder)["splits"] == manifest_of(plain)["splits"]
    for index in plain.glob("index/*/*"):
        assert (folder / index.relative_to(plain)).read_bytes() == index.read_bytes()


@pytest.mark.parametrize("kind", ["csv", "small files", "parquet", "tfrecord"])
def test_no_record_is_written_twice(kind, write, convert, copied, tmp_path):
    inputs = path = write(table().rstrip())
    if kind == "small files":
        parts = [table(ROWS[at : at + 50]) + "\n" for at in range(0, len(ROWS), 50)]
        paths = [write(part, f"{number:02}.csv") for number, part in enumerate(parts)]
        inputs = {"train": paths[:30], "valid": paths[30:]}
    elif kind == "parquet":
        pd.read_csv(path).to_parquet(inputs := tmp_path / "rows.parquet", row_group_size=60)
    elif kind == "tfrecord":
        inputs = convert(path, SPEC, num_shards=2)
    options = OPTIONS | {"shard_size": None, "num_shards": 7, "workers": 1 + (kind == "csv")}
    copied.clear()
    folder = convert(inputs, SPEC, **options)
    assert copied["records"] == 0
    assert_same(folder, without_drafts(convert, inputs, SPEC, **options))
    assert copied["records"] == len(ROWS)
    ids = [
        row["id"][0] for split in manifest_of(folder)["splits"] for row in records_of(folder, split)
    ]
    assert ids == [*range(len(ROWS))]


SURPRISES = {
    "a late reject": {1500: "x,y\n"},
    "a blank line": {700: "\n"},
    "a cell of two lines": {300: '1,"a\nb"\n'},
    "longer rows": {n: f"{n},{'y' * 90}\n" for n in range(1200, 1900)},
}


@pytest.mark.parametrize("changes", SURPRISES.values(), ids=SURPRISES)
def test_a_wrong_forecast_gives_the_same_shards_and_frees_its_drafts(
    changes, write, convert, copied, monkeypatch
):
    path, discarded = write(table([changes.get(n, row) for n, row in enumerate(ROWS)])), []
    plain, discard = without_drafts(convert, path, SPEC, **OPTIONS), flushing.discard
    monkeypatch.setattr(flushing, "discard", lambda own: discarded.append(own) or discard(own))
    assert_same(convert(path, SPEC, **OPTIONS), plain)
    assert len({own for own in discarded if "/drafts/" in own}) > 2


@pytest.mark.parametrize("seed", range(3))
def test_batches_that_come_early_are_filled_in_at_the_end(
    seed, write, convert, copied, monkeypatch
):
    path, foresee, chance = write(table()), drafts.foresee, random.Random(seed)
    plain = without_drafts(convert, path, SPEC, **OPTIONS)
    monkeypatch.setattr(drafts, "PATIENCE", 0)
    monkeypatch.setattr(
        drafts,
        "foresee",
        lambda *given: sorted(foresee(*given), key=lambda unit: unit[0] + 4 * chance.random()),
    )
    copied.clear()
    assert_same(convert(path, SPEC, workers=1, **OPTIONS), plain)
    assert 0 < copied["records"] < len(ROWS)


@pytest.mark.parametrize("kind", ["zip", "damaged"])
def test_no_forecast_reads_much_more_than_a_unit_of_a_file(kind, write, convert, monkeypatch):
    [content] = shard_bytes(convert(write(table()), SPEC)).values()
    sizes, walk = [0], spans.walk
    monkeypatch.setattr(spans, "walk", lambda s, own: sizes.append(own[2] - own[1]) or walk(s, own))
    if kind == "zip":
        with zipfile.ZipFile(path := write(b"", "rows.zip"), "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("rows.tfrecord", content)
        assert verify(convert(path, SPEC, **OPTIONS)).rows_used == len(ROWS)
    else:
        with pytest.raises(DataError, match="rows.tfrecord"):
            convert(
                write(content[:9000] + bytes(99) + content[9099:], "rows.tfrecord"), SPEC, **OPTIONS
            )
    assert max(sizes) <= 2 * OPTIONS["unit_bytes"]


def before_unit(monkeypatch, unit, action):
    process, read = Stage.process, []

    def watched(stage, batch):
        read.append(batch.position.unit)
        if read.count(unit) == 1 and read[-1] == unit:
            action()
        return process(stage, batch)

    monkeypatch.setattr(Stage, "process", watched)
    return read


def fail_and_damage_the_first_unit(convert, monkeypatch, path, spec, output, **options):
    read = before_unit(monkeypatch, 9, lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        convert(path, spec, output, workers=1, **options)
    [first] = output.glob(".staging/*/pieces/drafts/train/0-*")
    first.write_bytes(first.read_bytes().replace(b"text", b"test", 1))
    return read


@pytest.mark.parametrize("workers", [1, 2])
def test_a_resumed_run_keeps_the_sound_parts_of_drafts_and_writes_the_rest_once(
    workers, write, convert, copied, monkeypatch, tmp_path
):
    path, output, options = write(table()), tmp_path / "out", OPTIONS | {"shard_size": 30_000}
    plain = without_drafts(convert, path, SPEC, **options)
    read = fail_and_damage_the_first_unit(convert, monkeypatch, path, SPEC, output, **options)
    copied.clear()
    assert_same(convert(path, SPEC, output, workers=workers, **options), plain)
    assert (read[10:] if workers == 1 else sorted(read[10:]))[:2] == [0, 9]
    assert copied["records"] == 0


PAD = """
import os
import pyarrow as pa

def pad(batch):
    return batch.with_column("note", pa.array([os.environ["PADDING"]] * len(batch)))
"""


def test_records_that_are_longer_the_second_time_spare_the_kept_ones(
    write, convert, monkeypatch, tmp_path
):
    spec = SPEC | {"steps": [{"python": f"{write(PAD, 'step.py')}:pad"}]}
    # The rejects move every bound, so records are copied out of the drafts.
    path, output = write(table([*ROWS[:-50], *["x,y\n"] * 50])), tmp_path / "out"
    options = OPTIONS | {"shard_size": None, "num_shards": 3, "max_rejects": 50}
    monkeypatch.setenv("PADDING", "a")
    fail_and_damage_the_first_unit(convert, monkeypatch, path, spec, output, **options)
    monkeypatch.setenv("PADDING", "abc")
    rows = records_of(convert(path, spec, output, workers=1, **options))
    assert [row["id"][0] for row in rows] == [*range(len(ROWS) - 50)]
    assert {row["note"][0] for row in rows} == {b"a", b"abc"}


def test_a_draft_that_is_cut_short_is_not_published(write, convert, monkeypatch, tmp_path):
    output, drafted = tmp_path / "out", ".staging/*/pieces/drafts/train/0-*"
    before_unit(monkeypatch, 9, lambda: next(output.glob(drafted)).write_bytes(b"short"))
    with pytest.raises(DataError, match="was changed while the job was running"):
        convert(write(table()), SPEC, output, workers=1, **OPTIONS)
    assert not (output / "manifest.json").exists()

import gzip
import random
import sys
from dataclasses import replace

import psutil
import pyarrow.parquet as pq
import pytest

from benchmarks import generators, runs, trips
from benchmarks.agreement import written_in
from benchmarks.measure import Failed, measure
from benchmarks.peers import duckdb_pool, loop, pandas_pool, textbook_beam, tfx_bsl_pool
from benchmarks.peers.files import write_records
from benchmarks.suite import named
from tests.oracle import as_dict, payloads_of, records_of, rejects_of

SUITE = named(["headline", "scripts"])


def records_in(folder):
    return [as_dict(each) for path in sorted(folder.iterdir()) for each in payloads_of(path)]


def spec_of(run, examples):
    return examples.parent / run.words[-1] if "--spec" in run.words else None


@pytest.mark.parametrize(
    "name", ["clicks", "libsvm", "table", "windows", "tokens", "tfrecord", "parquet", "jsonl"]
)
def test_the_peers_write_the_records_that_recordmill_writes(name, convert, examples, tmp_path):
    run = next(run for run in SUITE[name].runs if run.program.startswith(runs.OURS))
    folder = run.input.folder(tmp_path, 200 / run.input.rows)
    ours = convert(folder, spec_of(run, examples), shuffle=False, statistics=False)
    # Each file is converted here: a pool would fork a process that has TensorFlow's threads.
    with pytest.MonkeyPatch.context() as patch:
        for peer in (loop, textbook_beam, tfx_bsl_pool):
            patch.setattr(peer, "in_pool", lambda work, paths: list(map(work, paths)))
        loop.main(name, folder, tmp_path / "peers/loop")
        if name in ("clicks", "libsvm"):
            textbook_beam.main(name, folder, tmp_path / "peers/beam")
        if name == "clicks":
            tfx_bsl_pool.main(folder, tmp_path / "peers/tfx")
    assert len(records_of(ours)) == 200
    for theirs in (tmp_path / "peers").iterdir():
        assert records_in(theirs) == records_of(ours)
        assert written_in(theirs)[:2] == written_in(ours)[:2]


@pytest.mark.parametrize(
    "peer, source, spec",
    [(duckdb_pool, runs.CRITEO, "criteo"), (pandas_pool, runs.RATINGS, "histories")],
    ids=["criteo", "histories"],
)
def test_the_peers_prepare_what_recordmill_does(peer, source, spec, convert, examples, tmp_path):
    folder = source.folder(tmp_path, 1000 / source.rows)
    ours = convert(folder, examples.parent / f"benchmarks/specs/{spec}.yaml", statistics=False)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(peer, "in_pool", lambda work, paths: list(map(work, paths)))
        peer.main(folder, tmp_path / "peer")
    assert written_in(tmp_path / "peer")[:2] == written_in(ours)[:2]
    assert written_in(ours).records == 1000


@pytest.mark.parametrize("source", [runs.CLICKS, runs.LIBSVM, runs.TABLE, runs.JSONL])
def test_no_generated_row_repeats_across_chunks_or_files(source, tmp_path, monkeypatch):
    monkeypatch.setattr(sys.modules[source.write.__module__], "CHUNK_ROWS", 50)
    files = list(replace(source, files=2).folder(tmp_path, 400 / source.rows).iterdir())
    rows = [line for path in files for line in path.read_text().splitlines()[1:]]
    assert len(set(rows)) == len(rows) >= 398


def test_an_input_can_be_generated_while_another_is(tmp_path):
    def write(path, rows, seed):
        trips.write_csv(path, rows, seed)
        runs.FEW_CLICKS.folder(tmp_path, 1)

    folder = replace(runs.SMALL_TABLE, write=write).folder(tmp_path, 1)
    assert (folder / "part0.csv").read_text().startswith("pickup_community_area,")
    assert {path.name for path in tmp_path.iterdir()} == {"clicks-1x1x100", folder.name}


def test_an_input_in_another_form_has_the_same_rows(tmp_path):
    def files(source):
        return sorted(source.folder(tmp_path, 0.0001).iterdir())

    (packed,), (plain,) = files(runs.GZIP_CLICKS), files(runs.JOINED_CLICKS)
    assert gzip.decompress(packed.read_bytes()) == plain.read_bytes()
    (whole,) = files(runs.ONE_ROW_GROUP)
    assert pq.read_metadata(whole).num_row_groups == 1
    parts = sorted(files(runs.PARQUET), key=lambda path: (len(path.name), path))
    assert pq.read_table(whole) == pq.read_table(parts)


def test_one_flawed_row_in_a_thousand_is_a_reject(convert, examples, tmp_path):
    generators.write_flawed_clicks(tmp_path / "a.csv", 2000, 0)
    output = convert(tmp_path / "a.csv", examples / "ctr/spec.yaml", max_rejects="1%")
    assert [reject["line"] for reject in rejects_of(output)] == [2, 1002]


def test_the_digest_ignores_order_and_sees_every_other_difference(tmp_path):
    def digest(rows, compress=False, skips_empty=False):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        folder.mkdir()
        write_records(folder / "a.tfrecord", map(serialized, rows), compress)
        return written_in(folder, skips_empty).digest

    def serialized(row):
        entries = b""
        for name, items in row.items():
            example = loop.Example()
            loop.values(example, name, "int64").extend(items)
            entries += example.features.SerializeToString()
        return b"\x0a" + bytes([len(entries) & 127 | 128, len(entries) >> 7]) + entries

    rows = [{"a": [1, 2], "b": [3]}, {"a": [4], "b": random.Random(0).choices(range(999), k=300)}]
    assert digest(rows) == digest([dict(reversed(row.items())) for row in rows[::-1]], True)
    others = [
        rows,
        rows[:1],
        [*rows, rows[0]],
        [{"a": [2, 1], "b": [3]}, rows[1]],
        [{"b": [1, 2], "a": [3]}, rows[1]],
        [rows[0] | {"c": []}, rows[1]],
        [rows[0] | {"a": [4]}, rows[1] | {"a": [1, 2]}],
    ]
    assert len(set(map(digest, others))) == len(others)
    assert digest([rows[0] | {"c": []}, rows[1]], skips_empty=True) == digest(rows)
    assert digest([rows[0] | {"c": [0]}, rows[1]], skips_empty=True) != digest(rows)


def test_memory_and_files_are_those_of_the_whole_tree(tmp_path, monkeypatch):
    seen, num_fds = tmp_path / "seen", psutil.Process.num_fds

    def count_files(process):
        if (count := num_fds(process)) > 40:
            seen.touch()
        return count

    # The child stays until it has been sampled, however long that takes.
    monkeypatch.setattr(psutil.Process, "num_fds", count_files)
    child = "import os, time; x = b'x' * 10**8; f = [*map(open, ['/dev/null'] * 40)]\n"
    child += f"while not os.path.exists({str(seen)!r}): time.sleep(0.01)"
    parent = (
        f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}], check=True)"
    )
    cost = measure([sys.executable, "-c", parent])
    assert 1e8 < cost.memory < 2e8
    assert cost.open_files > 40
    with pytest.raises(Failed, match="Too many open files"):
        measure([sys.executable, "-c", parent], file_limit=30)

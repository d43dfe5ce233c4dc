"""The graph of a large job, run on small data: a tree, relays, and files moved side by side."""

import json
import random
from collections import Counter
from dataclasses import replace

import google_crc32c
import numpy as np
import pandas as pd
import pytest
from tensorflow_metadata.proto.v0 import statistics_pb2

import recordmill
from recordmill import DataError
from recordmill.pipelines import finish, jobs
from recordmill.pipelines.commit import publish
from recordmill.storage import clients, files, store_joins
from recordmill.storage.checksums import checksum_of
from recordmill.storage.joining import Stored, write_joined
from recordmill.transforms.sink.stage import Stage
from tests.commands import verify
from tests.oracle import manifest_of, records_of, rejects_of, shard_bytes
from tests.sizes import as_large_jobs, buckets_of, stretches_of, units_of

FEATURES = {"id": {"type": "int64"}, "x": {"type": "float"}, "word": {"type": "bytes"}}
SPEC = {"features": FEATURES, "max_rejects": 100, "splits": {"train": 0.7, "valid": 0.3}}
UNIT_BYTES = 4000


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """Sorted, with a bad row now and then. Its last tenth repeats its first, in other words."""
    rng, path = random.Random(0), tmp_path_factory.mktemp("large") / "rows.csv"
    rows = [f"{n},{rng.gauss(n, 9):.2f},w{n % 7}\n" if n % 211 else "?,1,a\n" for n in range(4500)]
    path.write_text("".join(["id,x,word\n", *rows, *(f"+{row}" for row in rows[:500])]))
    return path


def changing_jobs(monkeypatch, change):
    make_job = jobs.make_job
    monkeypatch.setattr(jobs, "make_job", lambda *given: change(make_job(*given)))


def with_levels(levels):
    return lambda job: replace(job, scale=replace(job.scale, levels=levels))


def test_a_tree_gives_the_accounts_of_one_worker_and_one_result_at_any_height(
    table, convert, monkeypatch
):
    plain = convert(table, SPEC, unit_bytes=UNIT_BYTES, num_shards=5)
    outputs = []
    for levels in (0, 1, 3):
        with as_large_jobs(), monkeypatch.context() as patch:
            changing_jobs(patch, with_levels(levels))
            outputs.append(convert(table, SPEC, unit_bytes=UNIT_BYTES, num_shards=5))
    for output in outputs:
        assert verify(output).rejected == 25 and not (output / ".staging").exists()
        assert shard_bytes(output) == shard_bytes(plain) and rejects_of(output) == rejects_of(plain)
        for key in manifest_of(plain).keys() - {"checksums"}:
            assert manifest_of(output)[key] == manifest_of(plain)[key], key
    assert manifest_of(plain)["overlap"]["valid"] > 0.05
    [content] = {(output / "statistics.pb").read_bytes() for output in outputs}
    for split in statistics_pb2.DatasetFeatureStatisticsList.FromString(content).datasets:
        rows = pd.DataFrame(records_of(plain, split.name)).map(lambda values: values[0])
        found = {each.path.step[0]: each for each in split.features}
        numbers, words = found["x"].num_stats, found["word"].string_stats.top_values
        assert [numbers.mean, numbers.std_dev, numbers.min, numbers.max] == pytest.approx(
            [rows.x.mean(), rows.x.std(ddof=0), rows.x.min(), rows.x.max()]
        )
        assert {each.value.encode(): each.frequency for each in words} == Counter(rows.word)


@pytest.mark.parametrize("lost", [0, 7, 8])
def test_a_tree_notices_a_lost_unit(lost, table, convert, monkeypatch):
    process = Stage.process
    monkeypatch.setattr(
        Stage, "process", lambda s, b: [] if b.position.unit == lost else process(s, b)
    )
    with as_large_jobs(), pytest.raises(DataError, match="lost or repeated rows"):
        convert(table, SPEC, unit_bytes=UNIT_BYTES)


@pytest.mark.parametrize("is_local", [True, False])
def test_relays_give_the_bytes_of_one_level_and_mix_sorted_input(
    is_local, table, convert, monkeypatch
):
    options = {"unit_bytes": UNIT_BYTES, "shuffle": True, "num_shards": 24, "statistics": False}
    plain, written, write = convert(table, SPEC, **options), Counter(), files.create
    monkeypatch.setattr(files, "create", lambda p: written.update([p[-6:]]) or write(p))
    changing_jobs(monkeypatch, lambda job: replace(job, is_local=is_local))
    with as_large_jobs():
        relayed = convert(table, SPEC, **options)
    assert shard_bytes(relayed) == shard_bytes(plain)
    assert (written[".relay"] > 20) == is_local
    ids = np.array([record["id"][0] for record in records_of(relayed)])
    assert abs(np.corrcoef(ids[:-1], ids[1:])[0, 1]) < 0.06
    assert all(0.25 < (run > 2000).mean() < 0.75 for run in np.array_split(ids, 24))


WORDS = {"derive": {"tokens": "range(1, id % 9 + 2)"}}
IN_ORDER = {
    "groups": [
        {"dedupe": {"key": "id"}},
        {"history": {"by": "word", "features": "id", "length": 3}},
    ],
    "pack": [WORDS, {"drop": [*FEATURES]}, {"pack": {"feature": "tokens", "length": 50}}],
}


@pytest.mark.parametrize("steps", IN_ORDER.values(), ids=IN_ORDER)
def test_steps_that_move_rows_are_planned_by_leaves_to_the_same_bytes(
    steps, table, convert, monkeypatch
):
    spec = SPEC | {"steps": steps, "shuffle": True, "statistics": False}
    with buckets_of(9000), stretches_of(1500):
        plain, written, write = convert(table, spec, unit_bytes=UNIT_BYTES), [], files.write
        monkeypatch.setattr(
            files, "write", lambda *given: written.append(given[0]) or write(*given)
        )
        changing_jobs(monkeypatch, lambda job: replace(job, is_local=False))
        with as_large_jobs(leaf_units=6, fan_in=9):
            by_leaves = convert(table, spec, unit_bytes=UNIT_BYTES)
    assert sum("/leaf-" in path for path in written) > 6
    assert shard_bytes(by_leaves) == shard_bytes(plain) and verify(by_leaves).rejected == 25


@pytest.mark.parametrize("options", [{"overwrite": True}, {"partition": "b"}], ids=str)
def test_each_stage_of_publishing_may_run_twice_and_none_shows_a_mixture(
    options, table, write, convert, monkeypatch, tmp_path
):
    old = write("id,x,word\n" + "".join(f"{n},1,old\n" for n in range(30)))
    first = {"partition": "a"} if "partition" in options else {"num_shards": 3}
    output, seen = convert(old, SPEC | {"statistics": False}, **first), []

    def twice(part):
        def run(*arguments):
            part(*arguments)
            result = part(*arguments)
            seen.append(verify(output).rows_used if (output / "manifest.json").exists() else None)
            return result

        return run

    for name in ("make_way", "move_files", "write_manifest", "clear_run", "clear_work"):
        monkeypatch.setattr(publish, name, twice(getattr(publish, name)))
    monkeypatch.setattr(finish, "MOVES_AT_ONCE", 3)
    with as_large_jobs(leaf_units=8):
        convert(table, SPEC | {"statistics": False}, output, UNIT_BYTES, workers=1, **options)
    before, after = (30, 5005) if "partition" in options else (None, 4975)
    assert seen.count(before) > 2 and seen == sorted(seen, key=[before, after].index)
    assert seen[-1] == after and not (output / ".staging").exists()
    assert len([*output.glob("train/*")]) == len(verify(output).splits["train"].shards)


def test_no_manifest_is_written_before_every_share_is_moved(table, convert, monkeypatch, tmp_path):
    make_way = finish.make_way
    monkeypatch.setattr(finish, "MOVES_AT_ONCE", 3)
    monkeypatch.setattr(finish, "make_way", lambda *given: [*make_way(*given)][:-1])
    with as_large_jobs(leaf_units=8), pytest.raises(DataError, match="files were not moved"):
        convert(table, SPEC | {"statistics": False}, tmp_path / "out", UNIT_BYTES)
    assert not (tmp_path / "out/manifest.json").exists()


def test_a_tree_adds_the_units_of_an_interrupted_run(table, convert, monkeypatch, tmp_path):
    options = {"unit_bytes": UNIT_BYTES, "shuffle": True, "num_shards": 6, "workers": 1}
    plain, process, units = convert(table, SPEC, **options), Stage.process, []

    def interrupted_once(stage, batch):
        units.append(batch.position.unit)
        if len(units) == 12:
            raise RuntimeError("a crash, after which the staged work is kept")
        return process(stage, batch)

    monkeypatch.setattr(Stage, "process", interrupted_once)
    with as_large_jobs():
        with pytest.raises(RuntimeError, match="a crash"):
            convert(table, SPEC, tmp_path / "out", **options)
        resumed = convert(table, SPEC, tmp_path / "out", **options)
    assert units.count(0) == units.count(9) and shard_bytes(resumed) == shard_bytes(plain)
    assert rejects_of(resumed) == rejects_of(plain) and verify(resumed)


@pytest.fixture
def traffic(monkeypatch):
    """The bytes that cross the network, and the requests by kind."""
    counts = Counter()

    def count(kind, name, size):
        request = getattr(kind, name)

        def counted(*arguments, **keywords):
            answer = request(*arguments, **keywords)
            counts.update({name: 1, "bytes": size(answer, *arguments)})
            return answer

        monkeypatch.setattr(kind, name, counted)

    for store in clients.STORES.values():
        count(store, "download_whole", lambda answer, *_: len(answer))
        count(store, "upload", lambda *given: given[-1])
        count(store, "info", lambda *_: 0)
    count(clients.CloudStorage, "download", lambda answer, *_: len(answer))
    count(store_joins.Multipart, "upload", lambda *given: given[-1])
    return counts


@pytest.fixture
def small_parts(monkeypatch):
    monkeypatch.setattr("moto.s3.models.S3_UPLOAD_PART_MIN_SIZE", 20_000)
    monkeypatch.setattr(store_joins.Multipart, "smallest", 20_000)


def test_a_plain_job_moves_its_data_three_times(bucket, key, traffic, small_parts, write, convert):
    """Units and shards are in their usual proportion, but a 32nd of their usual size."""
    unit, spec = 1 << 19, {"features": {"id": {"type": "int64"}, "text": {"type": "bytes"}}}
    path = write("id,text\n" + "".join(f"{n},{'x' * (n % 100 * 40 + 1)}\n" for n in range(6000)))
    bucket.put(f"{key}/rows.csv", path.read_bytes())
    local = convert(path, spec, unit_bytes=unit, num_shards=3)
    with units_of(unit), as_large_jobs(leaf_units=8):
        source, output = f"{bucket.url}/{key}/rows.csv", f"{bucket.url}/{key}/out"
        recordmill.convert(source, output, spec=spec, num_shards=3)
    pieces = (size := path.stat().st_size) // unit + 1
    # Beside each unit go the file's head, twice, and the start of the next unit, of 64 KiB each.
    crossings = (traffic.pop("bytes") - pieces * 3 * 65536) / size
    assert 3 < crossings < 3.45 and traffic.total() < 14 * pieces, (crossings, traffic)
    is_same = bucket.shards(f"{key}/out") == shard_bytes(local)
    found = bucket.below(f"{key}/out")
    assert is_same and json.loads(found["manifest.json"])["splits"] == manifest_of(local)["splits"]
    assert found.keys() == {str(p.relative_to(local)) for p in local.rglob("*") if p.is_file()}
    for index in local.glob("index/train/*"):
        assert found[f"index/train/{index.name}"] == index.read_bytes()


@pytest.mark.parametrize("seed", range(3))
def test_a_store_joins_any_mixture_of_objects_and_bytes(seed, bucket, key, small_parts):
    rng, parts, whole = random.Random(seed), [], b""
    for number in range([1, 6, 36][seed]):
        content = rng.randbytes(rng.choice([1, 9000, 20_000, 30_000, 45_000]))
        whole += content
        bucket.put(f"{key}/parts/{number}", content)
        stored = Stored(f"{bucket.url}/{key}/parts/{number}", checksum_of([content]))
        parts.append(stored if number % 5 != 2 else content)
    checksum = write_joined(f"{bucket.url}/{key}/out/whole", parts)
    assert bucket.below(f"{key}/out") == {"whole": whole}
    assert (checksum.bytes, checksum.crc32c) == (len(whole), f"{google_crc32c.value(whole):08x}")


def test_cloud_storage_tells_of_a_piece_that_has_changed(use_bucket, key):
    (bucket := use_bucket("gs")).put(f"{key}/piece", b"now")
    with pytest.raises(DataError, match="changed while the job was running"):
        write_joined(
            f"gs://bucket/{key}/out", [Stored(f"{bucket.url}/{key}/piece", checksum_of([b"old"]))]
        )

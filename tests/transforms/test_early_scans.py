"""Ranges that are scanned while Beam is imported give the same shards, and are scanned once."""

import threading
from collections import Counter

import pytest

from recordmill import DataError
from recordmill.pipelines import jobs
from recordmill.sources.text.source import TextSource
from recordmill.transforms import early_scans
from recordmill.transforms.early_scans import EarlyScans
from tests.oracle import records_of, shard_bytes

SPEC = {"features": {"id": {"type": "int64"}, "text": {"type": "bytes"}}}
TABLE = "id,text\n" + "".join(f'{n},"one\n{"x" * (n % 17)}"\n' for n in range(600))


@pytest.fixture
def scans(monkeypatch):
    """How often each range is scanned before the graph and in it. The graph starts late."""
    early, late, is_done = Counter(), Counter(), threading.Event()
    scan, find, run_graph = TextSource.scan, EarlyScans.find, jobs.run_graph

    def counted(source, span):
        (late if is_done.is_set() else early)[span.start] += 1
        return scan(source, span)

    def announced(*arguments):
        find(*arguments)
        if threading.current_thread() is not threading.main_thread():
            is_done.set()

    def awaited(job, listing, runner):
        assert runner.workers == 1 or is_done.wait(120)
        is_done.set()
        run_graph(job, listing, runner)

    monkeypatch.setattr(TextSource, "scan", counted)
    monkeypatch.setattr(EarlyScans, "find", announced)
    monkeypatch.setattr(jobs, "run_graph", awaited)
    return early, late


@pytest.mark.parametrize("spec", [SPEC, None], ids=["declared", "guessed"])
def test_the_graph_repeats_no_scan(spec, scans, write, convert):
    path, (early, late) = write(TABLE), scans
    folder = convert(path, spec, unit_bytes=1000, workers=2)
    assert len(early) > 5 and not late
    assert [row["id"][0] for row in records_of(folder)] == [*range(600)]
    assert shard_bytes(folder) == shard_bytes(convert(path, spec, unit_bytes=1000, workers=1))


def test_one_worker_keeps_to_one_core(scans, write, convert):
    convert(write(TABLE), SPEC, unit_bytes=1000, workers=1)
    assert not scans[0] and len(scans[1]) > 5


@pytest.mark.parametrize("when", ["cut_spans", "run_graph"])
def test_a_file_that_changes_meanwhile_is_named(when, scans, write, convert, monkeypatch):
    owner = jobs if when == "run_graph" else early_scans
    path, usual = write(TABLE), getattr(owner, when)

    def shortened(*arguments):
        path.write_text(TABLE[:4000])
        return usual(*arguments)

    monkeypatch.setattr(owner, when, shortened)
    with pytest.raises(DataError, match=f"{path.name} changed while the job was running"):
        convert(path, SPEC, unit_bytes=1000, workers=2)

"""How runs take turns, and how their results become figures, a file and a page."""

import json
import os
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from benchmarks import __main__ as command
from benchmarks import report, runs, suite, timing
from benchmarks.agreement import Written
from benchmarks.figures import Benchmark, faster, seconds
from benchmarks.measure import Failed
from benchmarks.results import summary
from benchmarks.timing import Turn, check_agreement

SUITE = suite.named(list(suite.groups()))


def turn(time, records=7, memory=5e8):
    return Turn(time, 0, memory, 9, 1, Written(records, "a", 9))


def click_results():
    """Round by round the peer takes 2, 5 and 4 times as long. Its median takes 5 times as long."""
    peer, run, copy = SUITE["clicks"].runs
    rounds = [
        {run: turn(ours, memory=memory), peer: turn(theirs), copy: turn(1)}
        for ours, theirs, memory in [(1, 2, 5e8), (2, 10, 12e8), (9, 36, 5e8)]
    ]
    return json.loads(json.dumps(summary(SUITE["clicks"], rounds, 1)))


def test_a_ratio_is_the_median_of_those_within_each_round():
    text = report.figures([click_results()])
    assert "| speed against pyarrow + tfx-bsl | 4.00x | 2.00 to 5.00 | 3x or more | met |" in text
    assert "| peak memory | 1.20 GB | 0.50 to 1.20 | at most 1 GB | **missed** |" in text


def test_a_peer_with_fewer_rows_is_not_charged_for_its_start():
    figure = SUITE["growth"].figures[0]
    assert [run.input for run in figure.runs] == [runs.CLICKS, runs.FEW_CLICKS, runs.MANY_CLICKS]
    assert figure.value(turn(12, records=200), turn(2, records=1), turn(25, records=2000)) == 4


def test_a_run_that_benchmarks_share_is_timed_in_one_set_of_rounds():
    sets = suite.sharing_runs(SUITE)
    assert sorted(name for each in sets for name in each) == sorted(SUITE)
    keys = [run.key for each in sets for run in suite.runs_in(each)]
    assert len(keys) == len(set(keys))
    assert ["parquet", "row-group"] in map(list, sets)


def test_different_records_fail_the_run():
    one, other = SUITE["images"].runs
    with pytest.raises(Failed, match="wrote different records"):
        check_agreement({one: Written(5, "a", 9), other: Written(5, "b", 9)})
    peer, _, many = SUITE["growth"].figures[0].runs
    check_agreement({peer: Written(5, "3", 9), many: Written(50, "1e", 9)})
    with pytest.raises(Failed, match="wrote different records"):
        check_agreement({peer: Written(5, "3", 9), many: Written(50, "1f", 9)})


def test_results_replace_only_their_own_places_in_the_page(tmp_path):
    page = tmp_path / "page.md"
    marks = ["chart: headline", "figures: clicks libsvm", "figures: shapes", "runs: clicks"]
    page.write_text("".join(f"Text.\n<!-- {mark} -->\nold\n<!-- end -->\n" for mark in marks))
    report.publish({"clicks": click_results()}, page)
    _, chart, figures, shapes, times = page.read_text().split("Text.")
    assert ["old" in each for each in (chart, figures, shapes, times)] == [0, 0, 1, 0]
    assert "| 4.00x |" in figures and "not measured: `libsvm`." in figures
    assert "| recordmill | 7 | 2.00 | 1.00 to 9.00 | 1,200 |" in times
    texts = {element.text for element in ElementTree.parse(tmp_path / report.CHART).getroot()}
    assert {"click log, against pyarrow + tfx-bsl", "4.0x (2.0 to 5.0)"} <= texts


def test_the_page_has_one_place_for_each_benchmark():
    places = report.MARKED.findall(command.PAGE.read_text())
    names = [suite.named(names.split()) for _, kind, names, _ in places if kind == "figures"]
    assert sorted(name for each in names for name in each) == sorted(SUITE)


def test_each_first_job_finds_an_empty_cache_and_its_own_checkout(tmp_path):
    new, old = suite.named(["first-job"], before=tmp_path)["first-job"].runs
    script = 'mkdir "$NUMBA_CACHE_DIR" && pwd >> "$0"'
    for run in new, old, new:
        words = *run.words[:2], "sh", "-c", script, str(tmp_path / "seen")
        timing.time_turn(replace(run, words=words), tmp_path, tmp_path)
    here = os.path.realpath(runs.ROOT)
    assert (tmp_path / "seen").read_text().split() == [here, os.path.realpath(tmp_path), here]


def test_calls_add_to_the_results_and_a_failure_loses_none(tmp_path, monkeypatch):
    def call(*words):
        options = ["--scale=0.0001", "--no-warm-up", f"--home={tmp_path}"]
        return CliRunner().invoke(command.main, [*words, *options])

    plain, packed = runs.loop(runs.CLICKS, "clicks"), runs.loop(runs.CLICKS, "clicks", "gzip")
    quick = {
        "clicks": Benchmark("copy", [seconds(runs.file_copy(runs.CLICKS), "time")]),
        "libsvm": Benchmark("broken", [seconds(runs.Run("false", runs.CLICKS, ("false",)), "")]),
        "gzip": Benchmark("loops", [faster(plain, packed)]),
    }
    monkeypatch.setattr(suite, "groups", lambda before: {"headline": quick})
    assert call("clicks").exit_code == 0
    done = call("libsvm", "gzip")
    assert done.exit_code == 1 and "for the reasons above: libsvm." in done.stderr
    order = [line.split(": ")[1] for line in done.stderr.splitlines() if "of processor" in line]
    assert order == [run.program for run in (packed, plain, plain, packed, packed, plain)]
    saved = json.loads((tmp_path / "results-0.0001.json").read_text())
    assert list(saved) == ["clicks", "gzip"]
    assert [run["written"]["records"] for run in saved["gzip"]["runs"]] == [200, 200]
    assert "x>=3" in call("gzip", "--repeat=2").stderr


def test_the_commands_run_and_write_the_same_records(tmp_path):
    (turns,) = timing.time_rounds(SUITE["gzip"].runs, tmp_path, 0.0001, 1)
    one, other = (each.written for each in turns.values())
    assert one.records == 200 and one[:2] == other[:2]

import json
import subprocess
import sys

import pytest

from recordmill.kernels import jit
from recordmill.pipelines import first_run
from recordmill.pipelines.runners.runner import Runner
from recordmill.schemas.spec import Spec
from tests.commands import command

# Prints the kernels that its argument's code loads, each with its types.
LOADED_BY = """
import json, sys
from recordmill.kernels import jit
usual, loaded = jit.cached_code, []
def noted(function, types, make):
    loaded.append(f"{function.__name__} {types}")
    return usual(function, types, make)
jit.cached_code = noted
exec(sys.argv[1])
print(json.dumps(loaded))
"""


def kernels_of(code):
    return set(json.loads(subprocess.check_output([sys.executable, "-c", LOADED_BY, code])))


def test_the_rehearsal_has_the_very_kernels_of_a_job_that_parses_nothing(tmp_path):
    job = kernels_of(
        "import numpy, recordmill\n"
        f"recordmill.convert({{'id': numpy.arange(3)}}, {str(tmp_path / 'out')!r})"
    )
    rehearsed = kernels_of(
        "from recordmill.pipelines.first_run import rehearse; rehearse(['statistics', 'records'])"
    )
    assert len(job) > 3 and rehearsed == job


@pytest.fixture
def started(monkeypatch):
    """The processes that are started, each of which would go on for a minute."""
    processes, usual = {}, subprocess.Popen

    def start(words, **settings):
        processes[tuple(words[4:])] = process = usual(["sleep", "60"], **settings)
        return process

    monkeypatch.setattr(subprocess, "Popen", start)
    return processes


@pytest.mark.parametrize(
    ("workers", "statistics", "parts"),
    [(2, True, [("statistics", "records")]), (2, False, [("records",)]), (1, True, [])],
)
def test_help_starts_once_at_the_first_compile_and_ends_with_the_job(
    workers, statistics, parts, started
):
    with first_run.compiling_ahead(Spec(statistics=statistics), Runner([], workers), writes=True):
        assert not started
        for listener in jit.COMPILE_LISTENERS * 2:
            listener()
    assert list(started) == parts and not jit.COMPILE_LISTENERS
    assert all(process.returncode == -9 for process in started.values())


def test_the_console_says_once_that_kernels_are_compiled(write, tmp_path, monkeypatch, started):
    from recordmill.transforms.sink import stage

    usual, doubled = stage.measured, jit.kernel(lambda number: 2 * number)
    monkeypatch.setattr(
        jit,
        "cached_code",
        lambda f, t, make, usual=jit.cached_code: (
            make() if f is doubled.function else usual(f, t, make)
        ),
    )
    monkeypatch.setattr(stage, "measured", lambda *all: doubled(1) and doubled(0.5) and usual(*all))
    said = command("convert", write("id\n1\n"), "--output", tmp_path / "out").err
    assert said.count(first_run.COMPILING) == 1


def test_the_second_process_finds_the_package_from_any_folder(tmp_path, monkeypatch):
    statuses = []
    (tmp_path / "numpy.py").write_text("raise ImportError('a file of the user')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(subprocess.Popen, "kill", lambda process: statuses.append(process.wait()))
    with first_run.rehearsal(["statistics", "records"]):
        pass
    assert statuses == [0]

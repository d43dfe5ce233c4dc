"""What differs between versions of Airflow and of its Beam provider, on each supported one."""

from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from tests.deploy.airflow_site import ROWS, VERSIONS, Airflow
from tests.deploy.dataflow_service import DataflowService
from tests.deploy.processes import wait_for
from tests.deploy.tables import table
from tests.oracle import manifest_of, rejects_of

pytestmark = [pytest.mark.external, pytest.mark.usefixtures("production_kernels")]


@pytest.fixture(params=VERSIONS)
def version(request):
    return request.param


def test_yesterday_is_the_day_that_has_ended_with_either_timetable(version, tmp_path):
    days = Airflow(version, tmp_path).probe("days", "2026-03-01T09:30:00Z")
    ended = dict.fromkeys(["scheduled", "by hand", "undated"], "2026-02-28")
    today = dict.fromkeys(ended, "2026-03-01")
    assert days == {
        "True": {"yesterday": ended, "default": today | {"scheduled": "2026-02-28"}},
        "False": {"yesterday": ended, "default": today},
    }


def test_every_provider_makes_the_same_flags(version, tmp_path):
    options = {
        "header": False,
        "shuffle": True,
        "overwrite": False,
        "wait": False,
        "usePublicIps": False,
        "pipeline-type-check": False,
        "no_auth": False,
        "spec": None,
        "seed": 0,
        "exclude": ["a", "b"],
        "transform_name_mapping": {"a": "b"},
    }
    assert Airflow(version, tmp_path).probe("command_line", options) == [
        "--no_header",
        "--shuffle",
        "--no_use_public_ips",
        "--no_pipeline_type_check",
        "--seed=0",
        "--exclude=a",
        "--exclude=b",
        '--transform_name_mapping={"a": "b"}',
    ]


def test_options_that_are_false_reach_recordmill(version, tmp_path):
    airflow = Airflow(version, tmp_path).migrate()
    airflow.deliver("2026-01-01")
    # The line of names then counts as a bad row, which recordmill would never choose by itself.
    options = {"header": False, "max_rejects": 1, "statistics": False, "force": False}
    airflow.run("2026-01-01", options=options | {"pipeline_type_check": False})
    dataset = airflow.output / "2026-01-01"
    assert manifest_of(dataset)["rows_used"] == ROWS
    assert [reject["line"] for reject in rejects_of(dataset)] == [1]
    assert not (dataset / "report.html").exists()
    assert airflow.announced() == [{"day": "2026-01-01", "path": str(dataset)}]


def test_the_scheduler_adds_yesterday_to_the_dataset(version, tmp_path):
    airflow = Airflow(version, tmp_path, day="yesterday", grow=True, options={"keep": 30}).migrate()
    for days_ago in (0, 1):  # today is delivered too, so that taking it would fail at once
        airflow.deliver(f"{datetime.now(UTC) - timedelta(days_ago):%Y-%m-%d}")
    finished = (
        "select run_type, state, data_interval_end from dag_run "
        "where state in ('success', 'failed') order by id limit 1"
    )
    with airflow.scheduler():
        [(kind, state, due)] = wait_for(
            lambda: airflow.query(finished), f"a run in {tmp_path}", 400
        )
    assert (kind, state) == ("scheduled", "success"), f"the logs are in {tmp_path}"
    yesterday = f"{datetime.fromisoformat(due) - timedelta(1):%Y-%m-%d}"
    manifest = manifest_of(airflow.output)
    assert [partition["name"] for partition in manifest["partitions"]] == [yesterday]
    assert manifest["rows_used"] == ROWS
    assert airflow.announced() == [{"day": yesterday, "path": str(airflow.output)}]


@pytest.mark.parametrize("version", VERSIONS[:-1])  # test_airflow.py has the newest
def test_an_older_provider_hears_both_jobs_of_a_first_day_on_dataflow(
    version, use_bucket, key, tmp_path, tmp_path_factory
):
    airflow = Airflow(version, tmp_path_factory.mktemp("airflow"), grow=True).migrate()
    bucket = use_bucket("gs")
    bucket.put(f"{key}/in/2026-01-05.csv", table(ROWS))
    source, output = f"{bucket.url}/{key}/in/{{day}}.csv", f"{bucket.url}/{key}/out"
    with closing(DataflowService(bucket, tmp_path)) as service:
        options = service.options | {"no_auth": True}
        paths = {"input": source, "ready": source, "output": output}
        log = airflow.run("2026-01-05", runner="DataflowRunner", options=options, **paths)
    assert "job-2" in log and f"Wrote the partition 2026-01-05 of {output}" in log
    assert airflow.announced() == [{"day": "2026-01-05", "path": output}]

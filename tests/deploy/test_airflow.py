"""A dataset a day, in the newest Airflow. The days follow one another, so tests run in order."""

from contextlib import closing

import pytest

from tests.deploy.airflow_site import ROWS, Airflow
from tests.deploy.dataflow_service import DataflowService
from tests.deploy.flink_cluster import FlinkCluster
from tests.deploy.tables import table
from tests.oracle import manifest_of

pytestmark = pytest.mark.external


@pytest.fixture(scope="module")
def airflow(tmp_path_factory, production_kernels):
    return Airflow("newest", tmp_path_factory.mktemp("airflow")).migrate()


def test_the_first_day_has_no_baseline(airflow):
    airflow.deliver("2026-01-01")
    assert "--baseline" not in airflow.run("2026-01-01")
    assert manifest_of(airflow.output / "2026-01-01")["rows_used"] == ROWS
    assert set(airflow.states("2026-01-01").values()) == {"success"}
    assert airflow.announced() == [{"day": "2026-01-01", "path": f"{airflow.output}/2026-01-01"}]


def test_the_second_day_is_held_to_the_first(airflow):
    airflow.deliver("2026-01-02")
    assert f"--baseline={airflow.output}/2026-01-01" in airflow.run("2026-01-02")
    assert airflow.announced()[-1]["day"] == "2026-01-02"


def test_a_repeated_day_changes_nothing_and_ignores_later_days(airflow):
    def files():
        return {path: path.stat().st_mtime_ns for path in airflow.output.rglob("*.*")}

    before = files()
    log = airflow.run("2026-01-01")
    assert "up to date" in log and "--baseline" not in log
    assert files() == before


def test_a_bad_day_fails_with_the_reason_and_is_not_announced(airflow):
    airflow.deliver("2026-01-03", price=1000)
    log = airflow.run("2026-01-03", status=1)
    assert "differs too much from the baseline" in log and "price" in log
    assert airflow.states("2026-01-03")["convert"] == "failed"
    assert not (airflow.output / "2026-01-03" / "manifest.json").exists()
    assert "2026-01-03" not in [event["day"] for event in airflow.announced()]


def test_a_day_on_flink_passes_over_the_bad_one(airflow, tmp_path):
    airflow.deliver("2026-01-04")
    with FlinkCluster(tmp_path) as cluster:
        log = airflow.run("2026-01-04", runner="FlinkRunner", options=cluster.options)
        assert cluster.last_job()["state"] == "FINISHED"
    assert f"--baseline={airflow.output}/2026-01-02" in log
    assert airflow.announced()[-1]["day"] == "2026-01-04"


def test_a_day_on_dataflow(airflow, use_bucket, key, tmp_path):
    bucket = use_bucket("gs")
    bucket.put_folder(airflow.output / "2026-01-02", f"{key}/out/2026-01-02")
    bucket.put(f"{key}/in/2026-01-05.csv", table(ROWS))
    source, output = f"{bucket.url}/{key}/in/{{day}}.csv", f"{bucket.url}/{key}/out"
    with closing(DataflowService(bucket, tmp_path)) as service:
        options = service.options | {"no_auth": True}
        paths = {"input": source, "ready": source, "output": output}
        log = airflow.run("2026-01-05", runner="DataflowRunner", options=options, **paths)
    assert f"--baseline={output}/2026-01-02" in log
    assert airflow.announced()[-1]["path"] == f"{output}/2026-01-05"
    assert airflow.query("select value from xcom where key = 'dataflow_job_id'") == [('"job-1"',)]


def test_mistaken_settings_are_refused_and_the_advice_works(airflow):
    stored = airflow.settings
    one_day = {"day": "2026-01-31"}
    keeping = stored | {"options": {"keep": 30}}
    cases = [
        (stored | one_day, {}, "Give a date in the parameters of one run"),
        (stored | {"day": "yesterday"}, one_day, None),
        (stored, {"day": "2026-02-30"}, "use yesterday, or a date such as 2026-01-31"),
        (stored | {"grow": "false"}, one_day, "use true or false"),
        (keeping, one_day, 'Set "grow": true'),
        (keeping | {"grow": True}, one_day, None),
        (stored | {"gorw": True}, one_day, "gorw is not one of"),
    ]
    reasons = airflow.probe("refusals", *[case[:2] for case in cases])
    for (*_, advice), reason in zip(cases, reasons, strict=True):
        assert advice in reason if advice else reason is None

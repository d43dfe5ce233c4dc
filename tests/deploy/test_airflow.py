"""The daily DAG in real Airflow. The days follow one another, so the tests run in order."""

import json
import os
import sqlite3
from contextlib import closing

import pytest

from tests.deploy.dataflow_service import DataflowService
from tests.deploy.flink_cluster import FlinkCluster
from tests.deploy.processes import BUILD, ROOT, WORKER, run
from tests.deploy.tables import table
from tests.oracle import manifest_of

pytestmark = pytest.mark.external
DAG = "recordmill_daily"
ROWS = 2000


class Airflow:
    def __init__(self, home):
        self.home, self.output = home, home / "data sets"
        settings = {
            "input": f"{home}/in/{{day}}/*.csv",
            "ready": f"{home}/in/{{day}}/_SUCCESS",
            "output": str(self.output),
            "python": str(WORKER / "python"),
        }
        self.environment = {
            "AIRFLOW_HOME": str(home),
            "AIRFLOW__CORE__DAGS_FOLDER": str(ROOT / "deploy" / "airflow"),
            "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
            "AIRFLOW__LOGGING__COLORED_CONSOLE_LOG": "False",
            "AIRFLOW_VAR_RECORDMILL_DAILY": json.dumps(settings),
            "AIRFLOW_CONN_GOOGLE_CLOUD_DEFAULT": "google-cloud-platform://",
            "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",  # a gRPC service that has no emulator
            "NO_GCE_CHECK": "true",
            "AWS_EC2_METADATA_DISABLED": "true",
            "DO_NOT_TRACK": "1",
            "SCARF_ANALYTICS": "false",
        }
        self.command("db", "migrate")

    def command(self, *arguments, status=0):
        airflow = BUILD / "airflow" / "bin" / "airflow"
        return run(
            airflow, *arguments, status=status, env=os.environ | self.environment, cwd=self.home
        )

    def deliver(self, day, **shape):
        folder = self.home / "in" / day
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "clicks.csv").write_bytes(table(ROWS, int(day[-2:]) * ROWS, **shape))
        (folder / "_SUCCESS").touch()

    def run(self, day, status=0, **parameters):
        return self.command(
            "dags", "test", DAG, day, "--conf", json.dumps(parameters), status=status
        )

    def query(self, statement, *values):
        with closing(sqlite3.connect(self.home / "airflow.db")) as database:
            return database.execute(statement, values).fetchall()

    def announced(self):
        return [
            json.loads(extra) for [extra] in self.query("select extra from asset_event order by id")
        ]

    def states(self, day):
        tables = "task_instance as task join dag_run as run on task.run_id = run.run_id"
        statement = f"select task_id, task.state from {tables} where logical_date like ?"
        return dict(self.query(statement, f"{day}%"))


@pytest.fixture(scope="module")
def airflow(tmp_path_factory, production_kernels):
    return Airflow(tmp_path_factory.mktemp("airflow"))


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

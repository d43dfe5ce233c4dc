"""An Airflow installation with the daily DAG, in one of the environments of `make test-airflow`."""

import json
import os
import sqlite3
import subprocess
from contextlib import ExitStack, closing, contextmanager
from urllib.request import urlopen

import psutil

from tests.deploy.processes import BUILD, ROOT, WORKER, free_port, run, stop, wait_for
from tests.deploy.tables import table

DAG = "recordmill_daily"
DAG_FILE = ROOT / "deploy" / "airflow" / f"{DAG}.py"
ROWS = 2000
VERSIONS = ["2.10", "3.0", "newest"]


class Airflow:
    """`settings` go into the DAG's variable. Airflow's own scheduling options stay as they come."""

    def __init__(self, version, home, **settings):
        self.version, self.is_airflow_2 = version, version.startswith("2.")
        self.bin = BUILD / f"airflow-{version}" / "bin"
        self.home, self.output = home, home / "data sets"
        self.settings = settings | {
            "input": f"{home}/in/{{day}}/*.csv",
            "ready": f"{home}/in/{{day}}/_SUCCESS",
            "output": str(self.output),
            "python": str(WORKER / "python"),
        }
        self.environment = {
            "AIRFLOW_HOME": str(home),
            "AIRFLOW__CORE__DAGS_FOLDER": str(DAG_FILE.parent),
            "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "300",  # the first import compiles Beam
            "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
            "AIRFLOW__LOGGING__COLORED_CONSOLE_LOG": "False",
            "AIRFLOW_VAR_RECORDMILL_DAILY": json.dumps(self.settings),
            "AIRFLOW_CONN_GOOGLE_CLOUD_DEFAULT": "google-cloud-platform://",
            "GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT": "false",  # a gRPC service that has no emulator
            "NO_GCE_CHECK": "true",
            "AWS_EC2_METADATA_DISABLED": "true",
            "DO_NOT_TRACK": "1",
            "SCARF_ANALYTICS": "false",
            "PATH": f"{self.bin}{os.pathsep}{os.environ['PATH']}",
            "PYTHONDONTWRITEBYTECODE": "",
            "PYTHONPATH": "",
        }

    def command(self, *arguments, program="airflow", status=0):
        environment = os.environ | self.environment
        return run(self.bin / program, *arguments, status=status, env=environment, cwd=self.home)

    def migrate(self):
        self.command("db", "migrate")
        return self

    def deliver(self, day, **shape):
        folder = self.home / "in" / day
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "clicks.csv").write_bytes(table(ROWS, int(day[-2:]) * ROWS, **shape))
        (folder / "_SUCCESS").touch()

    def run(self, logical_date, status=0, **parameters):
        """Run the DAG in one process, with no scheduler. Returns the log of all its tasks."""
        if self.version != "newest":  # whose `dags test` alone registers the asset
            self.command("dags", "reserialize")
        if self.version == "3.0":  # which leaves this to the scheduler
            columns = "name, uri"
            self.query(
                f"insert or ignore into asset_active ({columns}) select {columns} from asset"
            )
        conf = json.dumps(parameters)
        return self.command("dags", "test", DAG, logical_date, "--conf", conf, status=status)

    def probe(self, question, *arguments):
        """What a function of airflow_probe.py returns in this environment."""
        script = ROOT / "tests" / "deploy" / "airflow_probe.py"
        self.command(script, DAG_FILE, question, json.dumps(arguments), program="python")
        return json.loads((self.home / "answer.json").read_text())

    @contextmanager
    def scheduler(self):
        """The processes that it takes to schedule and run tasks, with the DAG not paused."""
        port = free_port()
        environment = self.environment | {
            "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
            "AIRFLOW__CORE__PARALLELISM": "1",
            "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"http://127.0.0.1:{port}/execution/",
            "AIRFLOW__API_AUTH__JWT_SECRET": os.urandom(64).hex(),
        }

        def start(service, *arguments):
            with (self.home / f"{service}.log").open("w") as log:
                process = psutil.Popen(
                    [self.bin / "airflow", service, *arguments],
                    stdout=log,
                    stderr=subprocess.STDOUT,
                    env=os.environ | environment,
                    cwd=self.home,
                )
            started.callback(stop, process)

        def api_answers():
            with urlopen(f"http://127.0.0.1:{port}/execution/health", timeout=5) as response:
                return response.status == 200

        with ExitStack() as started:
            if not self.is_airflow_2:
                start("api-server", "--host=127.0.0.1", f"--port={port}", "--workers=1")
                start("dag-processor")
                wait_for(api_answers, "Airflow's API server")
            start("scheduler", "--skip-serve-logs")
            yield

    def query(self, statement, *values):
        with closing(sqlite3.connect(self.home / "airflow.db", timeout=60)) as database, database:
            return database.execute(statement, values).fetchall()

    def announced(self):
        events = "dataset_event" if self.is_airflow_2 else "asset_event"
        rows = self.query(f"select extra from {events} order by id")
        return [json.loads(extra) for [extra] in rows]

    def states(self, logical_date):
        column = "execution_date" if self.is_airflow_2 else "run.logical_date"
        tables = "task_instance as task join dag_run as run on task.run_id = run.run_id"
        statement = f"select task_id, task.state from {tables} where {column} like ?"
        return dict(self.query(statement, f"{logical_date}%"))

"""Convert each day's input with recordmill, check it against the last good day, and announce it.

Settings come from the JSON variable `recordmill_daily`; a run's own parameters override them.
"""

import re
from typing import Any

import pendulum
from airflow.providers.apache.beam.operators.beam import BeamRunPythonPipelineOperator
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import Asset, ObjectStoragePath, Param, Variable, dag, task
from airflow.sdk.exceptions import AirflowFailException

NAME = "recordmill_daily"
DATASET = Asset(NAME)
DAY = re.compile(r"\d{4}-\d\d-\d\d")
RUNNERS = ["DirectRunner", "FlinkRunner", "DataflowRunner"]
PARAMS = {
    "input": ("string", "A file, folder or glob. {day} stands for the run's date, 2026-01-31."),
    "ready": ("string", "The file whose arrival means that the day's input is complete."),
    "output": ("string", "The folder in which each day gets a dataset named by its date."),
    "spec": ("string", "A spec file. Without one, the first day's types are inferred."),
    "runner": ("string", f"One of {', '.join(RUNNERS)}."),
    "options": ("object", "Further options for recordmill or Beam, without their dashes."),
    "python": ("string", "The Python that has recordmill installed."),
    "baseline": ("boolean", "False accepts a day however it differs from the last good one."),
}
DEFAULTS = {"runner": "DirectRunner", "options": {}, "python": "python3", "baseline": True}


class Convert(BeamRunPythonPipelineOperator):
    """The Beam provider's operator, given its settings when it runs."""

    template_fields = (*BeamRunPythonPipelineOperator.template_fields, "py_interpreter")

    def execute_on_dataflow(self, context: Any) -> dict[str, str | None]:
        # The provider stops listening at the first job id. That job may only infer types, a day
        # that is up to date has none, and the reason for a refusal would never reach this log.
        self.beam_hook.start_python_pipeline(
            variables=self.snake_case_pipeline_options,
            py_file=self.py_file,
            py_options=self.py_options,
            py_interpreter=self.py_interpreter,
            process_line_callback=self.process_line_callback,
        )
        return {"dataflow_job_id": self.dataflow_job_id}


def last_good_day(output: str, day: str) -> str | None:
    """The newest whole dataset from before `day`. A refused day has no manifest."""
    root = ObjectStoragePath(output)
    names = [folder.name for folder in root.iterdir()] if root.exists() else []
    for name in sorted(names, reverse=True):
        if DAY.fullmatch(name) and name < day and (root / name / "manifest.json").exists():
            return f"{output}/{name}"
    return None


@dag(
    dag_id=NAME,
    schedule="@daily",
    start_date=pendulum.datetime(2020, 1, 1, tz="UTC"),
    catchup=False,
    max_active_runs=1,  # so that a backfill's days find the days before them
    doc_md=__doc__,
    params={
        name: Param(None, type=["null", kind], description=description)
        for name, (kind, description) in PARAMS.items()
    },
)
def daily() -> None:
    @task(multiple_outputs=True)
    def settings(params: Any = None, dag_run: Any = None) -> dict[str, Any]:
        stored = Variable.get(NAME, default={}, deserialize_json=True)
        given = {name: value for name, value in params.items() if value is not None}
        chosen = DEFAULTS | stored | given
        if unknown := sorted(set(chosen) - set(PARAMS)):
            raise AirflowFailException(f"{unknown[0]} is not one of: {', '.join(PARAMS)}.")
        if missing := [name for name in ("input", "ready", "output") if not chosen.get(name)]:
            raise AirflowFailException(
                f"Set {' and '.join(missing)} in the variable {NAME} or in the run's parameters."
            )
        if chosen["runner"] not in RUNNERS:
            raise AirflowFailException(f"runner is {chosen['runner']}: use {' or '.join(RUNNERS)}.")
        day = (dag_run.logical_date or dag_run.run_after).strftime("%Y-%m-%d")
        output = chosen["output"].rstrip("/")
        dated = {name: chosen[name].replace("{day}", day) for name in ("input", "ready")}
        return chosen | dated | {"day": day, "output": output, "dataset": f"{output}/{day}"}

    @task.sensor(mode="reschedule", poke_interval=300, timeout=12 * 3600)
    def wait_for_input(ready: str) -> bool:
        return ObjectStoragePath(ready).exists()

    @task(multiple_outputs=True)
    def plan(chosen: dict[str, Any]) -> dict[str, Any]:
        baseline = last_good_day(chosen["output"], chosen["day"]) if chosen["baseline"] else None
        # With --overwrite, a day whose input was corrected is replaced once the new one is whole.
        flags = {"spec": chosen.get("spec"), "baseline": baseline, "overwrite": True}
        flags |= chosen["options"] | {"input": chosen["input"], "output": chosen["dataset"]}
        cloud = {"project_id": flags.get("project"), "location": flags.get("region")}
        on_dataflow = chosen["runner"] == "DataflowRunner"
        return {"flags": flags, "dataflow": cloud | {"job_name": NAME} if on_dataflow else {}}

    @task(outlets=[DATASET])
    def announce(chosen: dict[str, Any], outlet_events: Any = None) -> None:
        outlet_events[DATASET].extra = {"day": chosen["day"], "path": chosen["dataset"]}

    chosen = settings()
    planned = plan(chosen)
    convert = Convert(
        task_id="convert",
        py_interpreter=chosen["python"],
        py_options=["-m"],
        py_file="recordmill.pipelines.convert",
        runner=chosen["runner"],
        pipeline_options=planned["flags"],
        dataflow_config=planned["dataflow"],
    )
    verify = BashOperator(
        task_id="verify",
        bash_command='"$PYTHON" -m recordmill verify "$DATASET"',
        env={"PYTHON": chosen["python"], "DATASET": chosen["dataset"]},
        append_env=True,
    )
    wait_for_input(chosen["ready"]) >> planned
    convert >> verify >> announce(chosen)


daily()

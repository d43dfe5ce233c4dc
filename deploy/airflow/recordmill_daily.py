"""Convert each day's input with recordmill, check it against the last good day, and announce it.

Settings come from the JSON variable `recordmill_daily`; a run's own parameters override them.
"""

import json
import logging
import re
from datetime import date, timedelta
from typing import Any

import pendulum
from airflow import __version__ as airflow_version
from airflow.providers.apache.beam.operators.beam import BeamRunPythonPipelineOperator

if airflow_version.startswith("2."):
    from airflow.datasets import Dataset as Asset
    from airflow.decorators import dag, task
    from airflow.io.path import ObjectStoragePath
    from airflow.models import Param, Variable
    from airflow.operators.bash import BashOperator
else:
    from airflow.providers.standard.operators.bash import BashOperator
    from airflow.sdk import Asset, ObjectStoragePath, Param, Variable, dag, task
try:
    from airflow.sdk.exceptions import AirflowFailException
except ImportError:  # before Airflow 3.2
    from airflow.exceptions import AirflowFailException

NAME = "recordmill_daily"
DATASET = Asset(NAME)
DAY = re.compile(r"\d{4}-\d\d-\d\d")
RUNNERS = ["DirectRunner", "FlinkRunner", "DataflowRunner"]
PARAMS = {
    "input": ("string", "A file, folder or glob. {day} stands for the day, as in 2026-01-31."),
    "ready": ("string", "The file whose arrival means that the day's input is complete."),
    "output": ("string", "The folder for each day's dataset. With grow, the dataset itself."),
    "day": ("string", "yesterday, or a date for one run. The run's logical date by default."),
    "grow": ("boolean", "True adds each day to one dataset, as a partition named by its date."),
    "spec": ("string", "A spec file. Without one, the first day's types are inferred."),
    "runner": ("string", f"One of {', '.join(RUNNERS)}."),
    "options": ("object", "Further options for recordmill or Beam, without their dashes."),
    "python": ("string", "The Python that has recordmill installed."),
    "baseline": ("boolean", "False accepts a day however it differs from the last good one."),
}
DEFAULTS = {
    "grow": False,
    "runner": "DirectRunner",
    "options": {},
    "python": "python3",
    "baseline": True,
}
# The options that have a --no- form, but for `wait`: only a finished job can be verified.
# recordmill is not installed beside Airflow, so a test holds these to its flags and to Beam's.
NEGATABLE = {
    "header",
    "quoting",
    "shuffle",
    "statistics",
    "sync",
    "direct_runner_use_stacked_bundle",
    "pipeline_type_check",
    "save_main_session",
    "use_public_ips",
}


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

    def execute_sync(self, context: Any) -> Any:
        # Version 6.0.0 of the provider calls this, and has no execute_on_dataflow.
        if self.is_dataflow:
            return self.execute_on_dataflow(context)
        return super().execute_sync(context)


def merge_settings(stored: dict[str, Any], params: dict[str, Any]) -> dict[str, Any]:
    """The defaults, overridden by the variable and then by the run's parameters, and checked."""
    chosen = DEFAULTS | stored
    chosen |= {name: value for name, value in params.items() if value is not None}
    if unknown := sorted(set(chosen) - set(PARAMS)):
        raise AirflowFailException(f"{unknown[0]} is not one of: {', '.join(PARAMS)}.")
    if missing := [name for name in ("input", "ready", "output") if not chosen.get(name)]:
        raise AirflowFailException(
            f"Set {' and '.join(missing)} in the variable {NAME} or in the run's parameters."
        )
    if chosen["runner"] not in RUNNERS:
        raise AirflowFailException(f"runner is {chosen['runner']}: use {' or '.join(RUNNERS)}.")
    if stored.get("day") not in (None, "yesterday"):
        raise AirflowFailException(
            f'day is {stored["day"]} in the variable {NAME}, where it can only be "yesterday". '
            "Give a date in the parameters of one run."
        )
    if not isinstance(chosen["grow"], bool):
        raise AirflowFailException(f"grow is {json.dumps(chosen['grow'])}: use true or false.")
    if chosen["options"].get("keep") and not chosen["grow"]:
        raise AirflowFailException(
            'The option keep counts the days of one dataset. Set "grow": true, or leave it out.'
        )
    return chosen


def choose_day(setting: str | None, dag_run: Any) -> str:
    """The date that a run converts. Only in Airflow 3 can a run have no dates but `run_after`."""
    if setting is None:
        return (dag_run.logical_date or dag_run.run_after).strftime("%Y-%m-%d")
    if setting == "yesterday":
        # The logical date is the start of the day that has ended, or of the one that begins, as
        # create_cron_data_intervals has it. Either way the interval ends when the run is due.
        due = dag_run.data_interval_end or dag_run.run_after
        return (due - timedelta(days=1)).strftime("%Y-%m-%d")
    try:
        return date.fromisoformat(setting).isoformat()
    except ValueError:
        raise AirflowFailException(
            f"day is {setting}: use yesterday, or a date such as 2026-01-31."
        ) from None


def spell_flags(options: dict[str, Any]) -> dict[str, Any]:
    """Options in a form that every version of the Beam provider turns into the same flags.

    The provider drops most options that are false, and older versions make a bare flag of null.
    """
    flags = {}
    for name, value in options.items():
        snake_case = re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name).lower()
        if value is False and snake_case in NEGATABLE:
            flags[f"no_{snake_case}"] = True
        elif value is False:
            logging.getLogger(__name__).info("%s is false, so its flag is left out.", name)
        elif isinstance(value, dict) and name != "labels":
            flags[name] = json.dumps(value)
        elif value is not None:
            flags[name] = value
    return flags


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
        chosen = merge_settings(Variable.get(NAME, {}, deserialize_json=True), dict(params))
        day = choose_day(chosen.get("day"), dag_run)
        output = chosen["output"].rstrip("/")
        dataset = output if chosen["grow"] else f"{output}/{day}"
        dated = {name: chosen[name].replace("{day}", day) for name in ("input", "ready")}
        partition = day if chosen["grow"] else ""
        where = {"output": output, "dataset": dataset, "partition": partition}
        return chosen | dated | where | {"day": day}

    @task.sensor(mode="reschedule", poke_interval=300, timeout=12 * 3600)
    def wait_for_input(ready: str) -> bool:
        return ObjectStoragePath(ready).exists()

    @task(multiple_outputs=True)
    def plan(chosen: dict[str, Any]) -> dict[str, Any]:
        flags = {"spec": chosen.get("spec")}
        if chosen["baseline"] and chosen["grow"]:
            flags["baseline"] = chosen["dataset"]  # which stands for its own earlier partitions
        elif chosen["baseline"]:
            flags["baseline"] = last_good_day(chosen["output"], chosen["day"])
        # With --overwrite, a day whose input was corrected is replaced once the new one is whole.
        flags |= {"overwrite": True} | chosen["options"]
        flags |= {"input": chosen["input"], "output": chosen["dataset"]}
        if chosen["grow"]:
            flags["partition"] = chosen["day"]
        flags = spell_flags(flags)
        cloud = {"project_id": flags.get("project"), "location": flags.get("region")}
        on_dataflow = chosen["runner"] == "DataflowRunner"
        return {"flags": flags, "dataflow": cloud | {"job_name": NAME} if on_dataflow else {}}

    @task.short_circuit
    def is_kept(chosen: dict[str, Any]) -> bool:
        """False for a day that `keep` leaves out, which recordmill passes over without an error."""
        if not chosen["grow"]:
            return True
        manifest = json.loads((ObjectStoragePath(chosen["dataset"]) / "manifest.json").read_bytes())
        return any(partition["name"] == chosen["day"] for partition in manifest["partitions"])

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
        bash_command='"$PYTHON" -m recordmill verify "$DATASET" ${PART:+--partition "$PART"}',
        env={"PYTHON": chosen["python"], "DATASET": chosen["dataset"], "PART": chosen["partition"]},
        append_env=True,
    )
    wait_for_input(chosen["ready"]) >> planned
    convert >> is_kept(chosen) >> verify >> announce(chosen)


daily()

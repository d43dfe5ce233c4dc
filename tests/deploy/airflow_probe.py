"""Run by Airflow's own Python, for questions about the DAG that would each take a whole run.

python airflow_probe.py DAG_FILE FUNCTION ARGUMENTS    writes the result to answer.json
"""

import json
import os
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import pendulum
from airflow.timetables.base import TimeRestriction


def days(dag_file, moment):
    """The days of a run that is due at `moment`, by `create_cron_data_intervals` and `day`."""
    moment = pendulum.parse(moment)
    answer = {}
    for intervals in ("True", "False"):
        os.environ["AIRFLOW__SCHEDULER__CREATE_CRON_DATA_INTERVALS"] = intervals
        module = runpy.run_path(dag_file)
        timetable = module["daily"]().timetable
        if not hasattr(timetable, "next_dagrun_info"):  # it only describes the scheduler's
            from airflow.serialization.encoders import coerce_to_core_timetable

            timetable = coerce_to_core_timetable(timetable)
        interval, since = None, TimeRestriction(moment.subtract(days=3), None, catchup=True)
        while interval is None or interval.end < moment.start_of("day"):
            due = timetable.next_dagrun_info(
                last_automated_data_interval=interval, restriction=since
            )
            interval = due.data_interval
        by_hand = timetable.infer_manual_data_interval(run_after=moment)
        runs = {
            "scheduled": SimpleNamespace(
                logical_date=due.logical_date, data_interval_end=interval.end
            ),
            "by hand": SimpleNamespace(logical_date=moment, data_interval_end=by_hand.end),
            "undated": SimpleNamespace(logical_date=None, data_interval_end=None, run_after=moment),
        }
        answer[intervals] = {
            setting or "default": {
                kind: module["choose_day"](setting, run) for kind, run in runs.items()
            }
            for setting in (None, "yesterday")
        }
    return answer


def command_line(dag_file, options):
    """The flags that this version of the Beam provider makes of the setting `options`."""
    from airflow.providers.apache.beam.hooks.beam import beam_options_to_args

    return beam_options_to_args(runpy.run_path(dag_file)["spell_flags"](options))


def refusals(dag_file, *cases):
    """For each pair of a variable and a run's parameters, why it is refused, or None."""
    module = runpy.run_path(dag_file)
    reasons = []
    for stored, parameters in cases:
        try:
            module["choose_day"](module["merge_settings"](stored, parameters)["day"], None)
            reasons.append(None)
        except module["AirflowFailException"] as error:
            reasons.append(str(error))
    return reasons


if __name__ == "__main__":
    dag_file, function, arguments = sys.argv[1:]
    Path("answer.json").write_text(
        json.dumps(globals()[function](dag_file, *json.loads(arguments)))
    )

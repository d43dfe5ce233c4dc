"""The DAG cannot import recordmill, so it has a list of flags. Checking it needs no Airflow."""

import ast

from apache_beam.options.pipeline_options import PipelineOptions

from recordmill.cli.commands import convert
from tests.deploy.airflow_site import DAG_FILE


def test_the_dag_knows_every_option_that_can_be_switched_off():
    [listed] = [
        ast.literal_eval(statement.value)
        for statement in ast.parse(DAG_FILE.read_text()).body
        if isinstance(statement, ast.Assign) and statement.targets[0].id == "NEGATABLE"
    ]
    own = {flag for each in convert.params for flag in each.secondary_opts} - {"--no-wait"}
    parsers = []
    PipelineOptions([]).get_all_options(add_extra_args_fn=parsers.append)
    beams = {
        action.option_strings[0]
        for action in parsers[0]._actions
        if action.const is False and action.option_strings == [f"--no_{action.dest}"]
    }
    assert {f"--no_{name}" for name in listed} == {
        "--" + flag[2:].replace("-", "_") for flag in own | beams
    }

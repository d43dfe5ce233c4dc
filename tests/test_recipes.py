"""Follows the two recipes of docs/architecture.md in a copy of the source."""

import json
import re
import shutil
import subprocess
import sys

from tests.conftest import ROOT
from tests.oracle import manifest_of, records_of, rejects_of
from tests.test_docs import blocks_of

SPEC = """
features: {quantity: {type: int64, column: text}}
steps:
  - cap: {feature: %s, at: 10}
max_rejects: 1
statistics: false
"""


def test_a_step_and_a_source_are_each_one_module_and_one_line(write, tmp_path):
    shutil.copytree(ROOT / "recordmill", tmp_path / "recordmill")
    blocks = [text.split("\n", 1) for _, text in blocks_of(ROOT / "docs/architecture.md", "py")]
    assert len(blocks) == 4
    for title, code in blocks:
        path = tmp_path / "recordmill" / title.removeprefix("# ").removeprefix("recordmill/")
        if path.exists():
            before, table, after = re.split(r"(?m)^((?:STEPS|FORMATS) = \{\n)", path.read_text())
            code = before + table + code + after
        path.write_text(code)

    def run(*arguments):
        command = [sys.executable, "-m", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    for name, text in {"a": "3", "b": "many", "c": "40"}.items():
        write(text, f"in/{name}.note")
    convert = ["recordmill", "convert", "in", "--spec", "spec.yaml", "--output", "out"]
    write(SPEC % "quantty", "spec.yaml")
    assert (
        'cap needs the feature "quantty", which is not there. Did you mean' in run(*convert).stderr
    )
    write(SPEC % "quantity", "spec.yaml")
    done = run(*convert)
    assert done.returncode == 0, done.stderr
    assert records_of(tmp_path / "out") == [{"quantity": [3]}, {"quantity": [10]}]
    assert [each["raw"] for each in rejects_of(tmp_path / "out")] == ["many"]
    assert [(s["name"], s["rows_out"]) for s in manifest_of(tmp_path / "out")["steps"]] == [
        ("cap", 2)
    ]
    assert "notes" in run("recordmill", "convert", "--help").stdout
    schema = json.loads(run("recordmill.schemas.json_schema").stdout)
    assert schema["$defs"]["Cap"]["required"] == ["feature", "at"]

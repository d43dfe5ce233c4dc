"""Runs the commands and the code that the docs show."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import redirect_stdout
from pathlib import Path

import jsonschema
import pytest
import yaml

from deploy.dataflow.metadata import METADATA, current_metadata
from recordmill.schemas.json_schema import json_schema
from recordmill.schemas.spec_yaml import read_spec
from tests.commands import status_of
from tests.conftest import ROOT

DOCS = sorted((ROOT / "docs").glob("*.md"))
PAGES = [*sorted(ROOT.glob("*.md")), ROOT / "examples/README.md", *DOCS]


def blocks_of(page, *languages):
    found = re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    return [(language, text) for language, text in found if language in languages]


def run_line(line):
    """A plain recordmill command runs in this process, which saves seconds of start-up."""
    words = shlex.split(line, comments=True)
    if words[:1] == ["recordmill"] and not re.search(r"[|&;$*]", line):
        arguments, target = (
            (words[1:-2], words[-1]) if words[-2] == ">" else (words[1:], os.devnull)
        )
        with open(target, "w") as output, redirect_stdout(output):
            assert status_of(*arguments) == 0, line
    elif words:
        subprocess.run(["bash", "-ec", line], check=True)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if blocks_of(page, "sh", "python")],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_commands_and_code_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    variables = {"__name__": "docs"}
    for language, text in blocks_of(page, "sh", "python"):
        if language == "python":
            exec(compile(text, str(page), "exec"), variables)
        else:
            for line in text.replace("\\\n", " ").splitlines():
                run_line(line)
    assert list(tmp_path.glob("out/**/manifest.json")), "the page wrote a dataset"


def test_the_flex_template_offers_every_format_and_option():
    assert METADATA.read_text() == current_metadata(), "run `make generated`"


def test_links_lead_somewhere():
    def anchors(page):
        titles = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles}

    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text()):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append((page.name, link))
    assert broken == []
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in DOCS if f"(docs/{page.name})" not in readme] == []


def test_a_spec_that_names_its_example_is_that_example():
    blocks = [text for page in PAGES for _, text in blocks_of(page, "yaml")]
    named = [text[2:].split("\n", 1) for text in blocks if text.startswith("# examples/")]
    assert named
    for path, text in named:
        assert yaml.safe_load(text) == yaml.safe_load((ROOT / path).read_text()), path


def test_the_json_schema_is_current_and_agrees_with_the_specs_shown():
    stored = (ROOT / "docs/spec.schema.json").read_text()
    assert stored == json_schema() + "\n", "run `make generated`"
    validator = jsonschema.Draft202012Validator(json.loads(stored))
    specs = [path.read_text() for path in ROOT.glob("examples/*/*.yaml")]
    specs += [text for page in PAGES for _, text in blocks_of(page, "yaml")]
    for text in specs:
        read_spec(text.encode(), text)
        validator.validate(json.loads(json.dumps(yaml.safe_load(text) or {}, default=str)))
    assert not validator.is_valid({"features": {"x": {"type": "int"}}})
    assert not validator.is_valid({"feature": {}})

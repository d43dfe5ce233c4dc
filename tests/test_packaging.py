"""recordmill as it is installed outside the checkout. Its dependencies are borrowed from here."""

import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.conftest import ROOT
from tests.oracle import records_of
from tests.test_layers import LAYERS

UV = Path(sys.executable).with_name("uv")


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_installed_copy_converts(way, tmp_path):
    source, home = tmp_path / "source", tmp_path / "environment"
    for layer in LAYERS:
        shutil.copytree(ROOT / layer, source / layer, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.py", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    if way == "wheel":
        run(UV, "build", "--quiet", "--python", sys.executable, cwd=source)
        [package] = source.glob("dist/*-py3-none-any.whl")
    else:
        git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
        for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Copy"]):
            run(*git, *step, cwd=source)
        package = f"git+{source.as_uri()}"
    run(UV, "venv", "--quiet", "--python", sys.executable, home, cwd=tmp_path)
    run(UV, "pip", "install", "--quiet", "--no-deps", "--python", home, package, cwd=tmp_path)
    shutil.rmtree(source)
    # A folder on the path lends its packages, and not its link to the checkout.
    [packages] = home.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    for layer in LAYERS[1:]:
        ours = {p.relative_to(ROOT) for p in (ROOT / layer).rglob("*.*") if p.suffix != ".pyc"}
        assert [path for path in ours if not (packages / "recordmill" / path).exists()] == []
    (tmp_path / "data.svm").write_text("1 2:0.5\n")
    spec = ROOT / "examples/deepfm/spec.yaml"
    run(home / "bin/recordmill", "convert", "data.svm", "--spec", spec, "-o", "out", cwd=tmp_path)
    assert records_of(tmp_path / "out") == [{"label": [1], "ids": [2], "values": [0.5]}]
    assert (tmp_path / "out/report.html").exists()

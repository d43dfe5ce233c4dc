"""recordmill as it is installed outside the checkout. Its dependencies are borrowed from here."""

import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from recordmill.pipelines.runners.wheel import write_wheel
from tests.conftest import ROOT
from tests.oracle import records_of
from tests.test_layers import LINKED

UV = Path(sys.executable).with_name("uv")


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def package_of(source, way):
    """What to give pip, to install the checkout at `source` in this way."""
    if way == "editable":
        return ["--editable", source]
    if way == "workers' wheel":
        return [write_wheel(source, [])]
    if way == "git":
        git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.com"]
        for step in (["init", "-q"], ["add", "."], ["commit", "-qm", "Copy"]):
            run(*git, *step, cwd=source)
        return [f"git+{source.as_uri()}"]
    run(UV, "build", "--quiet", f"--{way}", "--python", sys.executable, cwd=source)
    return list(source.glob("dist/recordmill-*"))


def files_in(package):
    found = (
        Path(top, name) for top, _, names in os.walk(package, followlinks=True) for name in names
    )
    return {path.relative_to(package) for path in found if path.suffix != ".pyc"}


@pytest.mark.parametrize(
    "way",
    [
        "wheel",
        *(
            pytest.param(way, marks=pytest.mark.external)
            for way in ("sdist", "git", "editable", "workers' wheel")
        ),
    ],
)
def test_an_installed_copy_is_whole(way, tmp_path):
    source, home = tmp_path / "source", tmp_path / "environment"
    for name in ("recordmill", *LINKED):
        shutil.copytree(ROOT / name, source / name, True, shutil.ignore_patterns("__pycache__"))
    for name in ("setup.py", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, source)
    run(UV, "venv", "--quiet", "--python", sys.executable, home, cwd=tmp_path)
    install = [UV, "pip", "install", "--quiet", "--no-deps", "--python", home]
    run(*install, *package_of(source, way), cwd=tmp_path)
    # A folder on the path lends its packages, and not its link to the checkout.
    [packages] = home.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    if way != "editable":
        shutil.rmtree(source)
        assert files_in(packages / "recordmill") == files_in(ROOT / "recordmill")

    python = home / "bin/python"
    script = "import recordmill.pipelines.api as api; print(api.__file__)"
    assert run(python, "-c", script, cwd=tmp_path).startswith(str(tmp_path))
    assert "--spec" in run(python, "-m", "recordmill.pipelines.convert", "--help", cwd=tmp_path)
    # Each copy would compile its own kernels, so one stands for all that have the same files.
    if way == "wheel":
        (tmp_path / "data.svm").write_text("1 2:0.5\n")
        arguments = ["data.svm", "--spec", ROOT / "examples/deepfm/spec.yaml", "-o", "out"]
        run(home / "bin/recordmill", "convert", *arguments, cwd=tmp_path)
        assert records_of(tmp_path / "out") == [{"label": [1], "ids": [2], "values": [0.5]}]
        assert (tmp_path / "out/report.html").exists()

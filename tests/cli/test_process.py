import os
import subprocess
import sys

from apache_beam.runners.worker.statesampler import StateSampler

from recordmill.pipelines.runners.local import SAMPLING_MILLISECONDS, prompt_bundles


def test_a_local_job_leaves_out_heavy_imports_and_leaves_no_folder(examples, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    command = [sys.executable, "-X", "importtime", "-m", "recordmill", "convert"]
    command += ["--spec", examples / "ctr/spec.yaml", "--output", tmp_path / "out"]
    environment = os.environ | {"TMPDIR": str(temporary)}
    said = subprocess.run(command, env=environment, check=True, capture_output=True).stderr
    imported = {line.rpartition(b"|")[2].strip() for line in said.splitlines()}
    assert b"apache_beam.io" in imported
    assert not imported & {b"pandas.core", b"google.cloud.storage", b"botocore", b"requests"}
    assert not list(temporary.iterdir())


def test_beams_sampler_wakes_often_during_a_local_job_only():
    with prompt_bundles():
        assert StateSampler("", None).sampling_period_ms == SAMPLING_MILLISECONDS
    assert StateSampler("", None).sampling_period_ms == 200

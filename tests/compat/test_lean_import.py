import subprocess
import sys

from tests.oracle import shard_bytes

# Stands for a Beam that cannot do without one of the hidden libraries.
HIDE_TOO_MUCH = """
import sys
from recordmill.cli.main import main
from recordmill.compat import lean_import
lean_import.UNUSED_LOCALLY += ("grpc",)
print("started", flush=True)
main()
"""


def test_a_beam_that_needs_what_is_hidden_is_imported_in_full(examples, convert, tmp_path):
    spec = examples / "ctr/spec.yaml"
    command = [sys.executable, "-c", HIDE_TOO_MUCH, "convert", "--spec", spec]
    ended = subprocess.run([*command, "-o", tmp_path / "out"], capture_output=True, check=True)
    assert ended.stdout.count(b"started") == 2
    assert b"Traceback" not in ended.stderr
    assert shard_bytes(tmp_path / "out") == shard_bytes(convert(spec=spec))

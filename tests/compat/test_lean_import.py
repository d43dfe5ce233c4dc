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


def test_what_is_postponed_works_once_beam_needs_it():
    code = """
import collections.abc, sys, typing
from recordmill.compat.lean_import import import_lean_beam
if sys.argv[1] == "lean":
    import_lean_beam()
from apache_beam.coders import coders
from apache_beam.coders.avro_record import AvroRecord
from apache_beam.internal.http_client import get_new_http
from apache_beam.typehints.typehints import is_consistent_with
hints = [int, bool, float, bytes, list, collections.abc.Sized, typing.SupportsInt, typing.Sized, 5]
print([is_consistent_with(hint, base) for hint in hints for base in hints])
coder = coders.AvroGenericCoder('{"type": "long"}')
print(coder.decode(coder.encode(AvroRecord(300))).record, type(get_new_http()))
import fastavro
print(fastavro.__file__)
"""
    lean, full = (
        subprocess.check_output([sys.executable, "-c", code, w]) for w in ("lean", "full")
    )
    assert lean == full and b"300 <class 'httplib2.Http'>" in lean

"""A case with its input and output in a bucket, on a cluster and on this machine."""

import json
from pathlib import Path

import recordmill
from tests import cases
from tests.deploy.processes import WORKER, run
from tests.sizes import units_of

UNIT_BYTES, LEAF_UNITS = 20_000, 2
# Two phases, each with a file that another worker needs. All of it is exact in any order.
TRANSFORM = """
import tensorflow_transform as tft

def preprocessing_fn(inputs):
    route = tft.compute_and_apply_vocabulary(
        inputs["route"], vocab_filename="routes", reserved_tokens=["<pad>"]
    )
    kind = tft.compute_and_apply_vocabulary(route % 7, vocab_filename="kinds")
    return {"fare": tft.scale_to_0_1(inputs["fare"]), "route": route, "kind": kind}
"""
ESTIMATED = {"manifest.json", "report.html", "statistics.pb", "dataset_info.json"}
# A saved graph holds the names of its temporary files.
ESTIMATED |= {f"transform/transform_fn/{name}.pb" for name in ("saved_model", "fingerprint")}


def as_a_large_job(*arguments, unit_bytes=UNIT_BYTES, leaf_units=LEAF_UNITS, status=0):
    script = Path(__file__).with_name("large_job.py")
    return run(WORKER / "python3", script, unit_bytes, leaf_units, *arguments, status=status)


def assert_same_on_a_store(name, bucket, key, flags, folder):
    case, place = cases.ON_CLUSTERS[name], f"{bucket.url}/{key}"
    bucket.put_folder(cases.EXAMPLES / case.example, f"{key}/{case.example}")
    spec = case.write_spec(folder)
    spec.write_text(spec.read_text().replace(str(cases.EXAMPLES), place))
    (folder / "exact.py").write_text(TRANSFORM)
    with units_of(UNIT_BYTES):
        recordmill.convert(spec=spec, output=f"{place}/here")
    as_a_large_job("convert", f"--spec={spec}", f"--output={place}/there", *flags)
    assert_same_folders(bucket, key)
    if case.limit:
        there = json.loads(bucket.below(f"{key}/there")["manifest.json"])
        assert (there["rows_read"], there["partial"]) == (case.limit, {"limit": case.limit})


def assert_same_folders(bucket, key):
    here, there = (bucket.below(f"{key}/{each}") for each in ("here", "there"))
    assert here.keys() == there.keys()
    assert {path for path in here if here[path] != there[path]} <= ESTIMATED
    ours, theirs = (json.loads(each["manifest.json"]) for each in (here, there))
    for count in ("rows_read", "rows_used", "rejected", "dropped", "steps", "splits"):
        assert ours[count] == theirs[count]

"""Jobs whose results every release must reproduce, and how `results.json` was recorded.

With the released commit installed, and outside the checkout:
`python jobs.py EXAMPLES > results.json`.
"""

import hashlib
import json
import os
import runpy
import shutil
import sys
import tempfile
from contextlib import chdir, redirect_stdout
from pathlib import Path

import recordmill

# A fingerprint holds the inputs' absolute paths and times, so both are the same on any machine.
HERE, MODIFIED = "/proc/self/cwd", 1_700_000_000
PLAIN = ["ctr", "deepfm", "faces", "records", "reviews", "sensors", "tables", "traffic"]
SHARES = {"train": 0.6, "valid": 0.2, "test": 0.2}


def example(name, **options):
    return {"spec": f"{HERE}/{name}.yaml", **options}


def raw(path, **options):
    return {"inputs": f"{HERE}/{path}", **options}


JOBS = {
    **{name: example(f"{name}/spec") for name in PLAIN},
    "predict": example("traffic/predict"),
    "transform": example("transform/spec"),
    "reuse": example("transform/reuse", transform={"reuse": f"{HERE}/out/transform/transform"}),
    "own_step": None,
    "inferred csv": raw("ctr/data", splits=SHARES, shuffle=True, num_shards=2),
    "inferred libsvm": raw("deepfm/data", shard_by="file"),
    "inferred parquet": raw("tables/data/orders.parquet", splits=SHARES),
    "inferred jsonl": raw("tables/data/orders.jsonl", splits=SHARES, seed=3),
    "inferred records": raw("records/data", splits=SHARES),
    "named splits": {
        "inputs": {"train": f"{HERE}/ctr/data/day[12].csv", "later": f"{HERE}/ctr/data/day3.csv"},
        "splits": SHARES,
        "split_key": "ucity_id",
        "shuffle": True,
    },
    "held-out faces": example("faces/spec", valid_count=30, shuffle=True),
    "divided reviews": example("reviews/spec", splits=SHARES, shuffle=True),
    "divided roads": example("traffic/spec", splits={"train": 0.5, "valid": 0.5}),
    "shuffled sensors": example("sensors/spec", shuffle=True),
    "given vocabulary": raw(
        "reviews/data",
        features={"ids": {"type": "int64", "column": "text", "tokenize": {"vocabulary": "words"}}},
    ),
    "given schema": raw("reviews/data", schema="labels.pbtxt"),
}


def copy_examples(examples, folder):
    shutil.copytree(examples, folder, dirs_exist_ok=True)
    (folder / "words").write_text("the\ngood\n<unk>\n")
    (folder / "labels.pbtxt").write_text('feature { name: "label" type: INT }')
    for path in folder.rglob("*"):
        os.utime(path, (MODIFIED, MODIFIED))


def run(name):
    """In the folder of the copied examples. One worker, for the sake of tf.Transform's analysis."""
    output = Path("out", name)
    if name == "reuse":
        run("transform")
    if name == "own_step":
        runpy.run_path("own_step/pipeline.py")["main"](str(output))
    else:
        recordmill.convert(output=output, workers=1, **JOBS[name])
    return output


def digests(output):
    """Of the shards, and of the other files that neither name a path nor hold a saved graph."""
    patterns = ["*/*.tfrecord", "*.txt", "schema.pbtxt", "statistics.pb"]
    return {
        str(path.relative_to(output)): hashlib.sha256(path.read_bytes()).hexdigest()
        for pattern in patterns
        for path in sorted(output.glob(pattern))
    }


def result_of(name):
    output = run(name)
    manifest = json.loads((output / "manifest.json").read_text())
    return {"digests": digests(output), "manifest": manifest | {"inputs": []}}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        copy_examples(sys.argv[1], Path(scratch))
        with chdir(scratch), redirect_stdout(sys.stderr):
            lines = [f"{json.dumps(name)}: {json.dumps(result_of(name))}" for name in JOBS]
    print("{", ",\n".join(lines), "}", sep="\n")

"""A job for each source and each step. Each must pass `deploy/test_together.py`, and on Flink."""

from typing import NamedTuple

import yaml

from tests.conftest import ROOT

EXAMPLES = ROOT / "examples"
FUNCTIONS = """
import zlib
import numpy as np

def mark(batch):
    marks = [zlib.crc32(repr(row).encode()) for row in batch.rows.to_pylist()]
    return batch.with_column("mark", marks).with_column("split", [batch.split] * len(batch))

def thin(batch):
    batch = mark(batch)
    batch = batch.reject(np.asarray(batch.rows["mark"]) % 11 == 0, "mark", "is unlucky.")
    is_thinned = np.asarray(batch.rows["mark"]) % 3 == 0
    return batch.drop(is_thinned & (batch.split == "train"), "thinned")
"""
# Its analysis has one result, in whatever order the rows come.
EXACT_TRANSFORM = """
import tensorflow_transform as tft

def preprocessing_fn(inputs):
    return {"fare": tft.scale_to_0_1(inputs["fare"]), "route": inputs["route"]}
"""
ON_WINDOWS = (
    {"sample": {"fraction": 0.5}},
    {"derive": {"peak": "list_max(history)"}},
    {"scale": {"features": ["peak", "history"]}},
    {"vocabulary": {"features": "series"}},
)
FEW_WINDOWS = {"fraction": 0.05, "splits": ["train", "valid", "test"]}
FIRST_PAIRS = (
    {"derive": {"ids": "ids[:13]", "values": '"values"[:13]'}},
    {"dense": {"name": "x", "size": 20}},
)
BY_CITY = ({"derive": {"city": "ids[1]"}}, {"group": {"by": "city", "max_items": 3}})
SHARES = {"splits": {"train": 0.6, "valid": 0.4}}
DIGITS = {
    "source": {"paths": ["data/digits.npz"]},
    "features": {"x": {"dtype": "uint8", "shape": [8, 8]}, "y": {"type": "int64"}},
    "split_key": None,
}


class Case(NamedTuple):
    """`steps` follow the example's own, before the function that rejects and drops some rows."""

    example: str
    keys: dict = SHARES
    steps: tuple = ()
    file: str = "spec.yaml"
    limit: int | None = None

    def write_spec(self, folder, function="thin"):
        spec = yaml.safe_load((EXAMPLES / self.example / self.file).read_text()) | self.keys
        for own in (each.get("tokenize", {}) for each in spec.get("features", {}).values()):
            if "tokenizer" in own:
                own["tokenizer"] = str(EXAMPLES / self.example / own["tokenizer"])
        paths = spec["source"]["paths"]
        spec["source"] = spec["source"] | {
            "paths": [f"{EXAMPLES / self.example}/{p}" for p in paths]
        }
        spec["source"] |= {"limit": self.limit} if self.limit else {}
        for join in (step["join"] for step in spec.get("steps", ()) if "join" in step):
            join["paths"] = str(EXAMPLES / self.example / join["paths"])
        spec["steps"] = [
            *spec.get("steps", ()),
            *self.steps,
            {"python": f"functions.py:{function}"},
        ]
        spec |= {"shuffle": True, "num_shards": 2, "max_rejects": 10**6}
        (folder / "functions.py").write_text(FUNCTIONS)
        (folder / "exact.py").write_text(EXACT_TRANSFORM)
        (folder / f"{function}.yaml").write_text(yaml.safe_dump(spec, sort_keys=False))
        return folder / f"{function}.yaml"


# By the name that each has in its table. Every case ends with the step `python`.
SOURCES = {
    "csv": Case("ctr"),
    "libsvm": Case("deepfm"),
    "images": Case("faces"),
    "tfrecord": Case("records"),
    **{
        ending: Case("tables", {"source": {"paths": [f"data/orders.{ending}"]}})
        for ending in ("parquet", "orc", "avro", "arrow", "json")
    },
    "numpy": Case("tables", DIGITS),
    "jsonl": Case("tables"),
    "text": Case("stories"),
}
STEPS = {
    # One job has many steps, since each job takes seconds.
    "filter, sample, derive, vocabulary": Case("criteo", SHARES | {"exclude": ["C1*", "C2*"]}),
    "join, drop, hash, scale": Case("movielens"),
    "dedupe, hold_out, history": Case("next_item", {}),
    "group": Case("ctr", SHARES | {"split_key": "ucity_id"}, BY_CITY),
    "dense": Case("deepfm", steps=FIRST_PAIRS),
    "steps on windows": Case("traffic", steps=ON_WINDOWS),
    "stratify, python": Case("ctr", SHARES | {"stratify": "y"}, ({"python": "functions.py:mark"},)),
    "tokenize": Case("reviews"),
    "prompt, pack": Case("stories", file="tuning.yaml"),
    "wide windows": Case("traffic"),
    "long windows": Case("sensors", {}),
    "windows with covariates": Case("retail", {}, ({"sample": FEW_WINDOWS},)),
    "transform": Case("transform", {"transform": {"file": "exact.py"}}),
}
CASES = SOURCES | STEPS | {"annotated images": Case("shapes")}
# The same jobs on their first rows. Criteo's end inside its second file.
LIMITS = {"json": 50, "numpy": 30, "long windows": 500, "filter, sample, derive, vocabulary": 750}
LIMITS |= dict.fromkeys(["images", "annotated images"], 4)
LIMITS |= dict.fromkeys(["wide windows", "steps on windows", "windows with covariates"], 4)
TRIALS = {name: case._replace(limit=LIMITS.get(name, 150)) for name, case in CASES.items()}
ON_CLUSTERS = CASES | {"limit": TRIALS["filter, sample, derive, vocabulary"]}

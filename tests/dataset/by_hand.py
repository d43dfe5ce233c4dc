"""What the tests of readers do without recordmill."""

import json
import os
import shutil
from itertools import pairwise
from pathlib import Path

import numpy as np

from tests.oracle import manifest_of

COUNTS = ["rows_read", "rows_used", "rejected", "dropped", "skipped"]


def rows_of(array):
    """A batch's feature, or a record's, as plain lists."""
    if isinstance(array, bytes):
        return array
    if isinstance(array, np.ndarray | np.generic):
        return array.tolist()
    values = rows_of(array.values)
    return [values[start:stop] for start, stop in pairwise(array.offsets)]


def add_partition(folder, source, first, second, split="train"):
    """Make a dataset's content the partition `first`, and that of `source` the `second`."""
    folder, source = Path(folder), Path(source)
    manifest, added = manifest_of(folder), manifest_of(source)
    shards = []
    for shard in added["splits"]["train"]["shards"]:
        path = f"{split}/{second}-{Path(shard['path']).name}"
        for old, new in [
            (shard["path"], path),
            (f"index/{shard['path']}.idx", f"index/{path}.idx"),
        ]:
            (folder / new).parent.mkdir(exist_ok=True)
            shutil.copy(source / old, folder / new)
        shards.append(shard | {"path": path})
    splits = {split: added["splits"]["train"] | {"shards": shards}}
    manifest["partitions"] = [
        {key: each[key] for key in COUNTS} | {"name": name, "id": name, "splits": own}
        for name, each, own in [(first, manifest, manifest["splits"]), (second, added, splits)]
    ]
    shards = manifest["splits"].get(split, {"shards": []})["shards"] + shards
    whole = {"records": sum(shard["records"] for shard in shards), "shards": shards}
    manifest["splits"] = manifest["splits"] | {split: whole}
    manifest |= {"format_version": 2, "record_schema": (source / "schema.pbtxt").read_text()}
    replace_manifest(folder, manifest)


def replace_manifest(folder, manifest):
    (folder / "next.json").write_text(json.dumps(manifest))
    os.replace(folder / "next.json", folder / "manifest.json")

"""PyTorch and Grain, for real. `make test-frameworks` runs these in an environment of their own."""

import json

import pytest

import recordmill

COUNT = 1001


def row(number):
    """The padding makes shards large enough to be read in pieces."""
    return {"id": number, "tags": [number] * (number % 3), "name": f"n{number}", "pad": "x" * 9000}


@pytest.fixture(scope="session")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frameworks")
    (folder / "in.jsonl").write_text("".join(json.dumps(row(n)) + "\n" for n in range(COUNT)))
    return recordmill.convert(folder / "in.jsonl", folder / "out", num_shards=3, statistics=False)

"""What is listed in public_surface.txt is kept for good. Lines may be added, and never removed."""

import inspect
import re
import shutil
from dataclasses import fields

import pytest

import recordmill
from recordmill.cli.main import cli
from recordmill.core.ledger import Reject
from recordmill.dataset.numpy_batches import RaggedArray
from recordmill.schemas.manifest import Manifest
from tests.commands import verify
from tests.conftest import ROOT

BATCH_METHODS = ["with_column", "without", "drop", "reject"]


def parameters(name, function):
    shown = (p.replace(annotation=p.empty) for p in inspect.signature(function).parameters.values())
    own = [parameter for parameter in shown if parameter.name != "self"]
    return f"python {name}{inspect.Signature(own)}"


def python_names():
    for name in recordmill.__all__:
        thing = getattr(recordmill, name)
        is_called = inspect.isfunction(thing) or hasattr(thing, "expand")
        yield parameters(name, thing) if is_called else f"python {name}"
    yield from (f"python ragged.{name}" for name in RaggedArray._fields)
    yield from (f"reject {name}" for name in Reject._fields)
    for name in BATCH_METHODS:
        yield parameters(f"Batch.{name}", getattr(recordmill.Batch, name))
    yield from (
        f"python Batch.{f.name}" for f in fields(recordmill.Batch) if f.name in ("rows", "split")
    )
    dataset = recordmill.load(ROOT / "tests/stored/version-1")
    for name in (name for name in dir(dataset) if not name.startswith("_")):
        member = getattr(dataset, name)
        yield (
            parameters(f"Dataset.{name}", member)
            if inspect.ismethod(member)
            else f"python Dataset.{name}"
        )


def flags():
    for name, command in {"recordmill": cli, **cli.commands}.items():
        yield f"command {name}"
        for parameter in command.params:
            spellings = [*parameter.opts, *parameter.secondary_opts]
            yield from (f"flag {name} {flag}" for flag in spellings if flag.startswith("-"))


def keys_of(model, kind):
    schema = model.model_json_schema()

    def walk(node, path):
        if "$ref" in node:
            yield from walk(schema["$defs"][node["$ref"].rpartition("/")[2]], path)
        for key, child in node.get("properties", {}).items():
            yield f"{kind} {path}{key}"
            if path + key != "windows.steps":  # which take the keys of steps
                yield from walk(child, f"{path}{key}.")
        for value in node.get("enum", [node["const"]] if "const" in node else []):
            yield f"{kind} {path[:-1]}: {value}"
        for child in node.get("anyOf", []):
            yield from walk(child, path)
        for child in (node.get("additionalProperties"), node.get("items")):
            yield from walk(child, f"{path}*.") if isinstance(child, dict) else ()

    return walk(schema, "")


def surface():
    return [
        *python_names(),
        *flags(),
        *keys_of(recordmill.Spec, "spec"),
        *keys_of(Manifest, "manifest"),
    ]


def extends(now, earlier):
    """Whether a signature is an earlier one with further arguments, all of which have defaults."""
    start, further = earlier.removesuffix(")"), now[len(earlier) - 1 :]
    return now.startswith(start) and re.fullmatch(r"(, (\*|\w+=[^,]+))+\)", further)


def test_the_public_surface_is_the_listed_one():
    now, listed = set(surface()), set((ROOT / "tests/public_surface.txt").read_text().splitlines())
    assert now - listed == set()
    assert [old for old in listed - now if not any(extends(new, old) for new in now)] == []


def test_the_stored_dataset_with_partitions_opens_whole_and_grows(tmp_path):
    folder = shutil.copytree(ROOT / "tests/stored/version-2", tmp_path / "moved")
    assert verify(folder).rejected == 1
    assert recordmill.load(folder, first="2026-01-02").to_arrow().to_pydict() == {
        "id": [3, 4],
        "price": [None, 2.25],
        "city": [3, 1],
    }
    (today := tmp_path / "today.csv").write_text("id,price,city\n5,8,Köln\n")
    grown = recordmill.convert(today, folder, partition="2026-01-03")
    assert grown.to_pandas().city.tolist() == [2, 3, 3, 1, 2] and verify(folder)


@pytest.mark.parametrize("name", ["version-1"])
def test_a_stored_dataset_opens_whole(name, tmp_path):
    folder = shutil.copytree(ROOT / "tests/stored" / name, tmp_path / "moved")
    assert verify(folder).rejected == 1
    dataset = recordmill.load(folder)
    assert (dataset.splits, dataset.count("train"), dataset.count("valid")) == (
        ["train", "valid"],
        3,
        1,
    )
    assert dataset.to_arrow("train").to_pydict() == {
        "id": [1, 2**63 - 1, -3],
        "price": [0.5, None, 2.25],
        "city": ["Köln".encode(), b"a,\nb", None],
        "tags": [[1, 2], [], [7]],
    }
    assert [
        batch["id"].numpy().tolist() for batch in dataset.to_tensorflow("valid", batch_size=2)
    ] == [[4]]
    today = tmp_path / "today.csv"
    today.write_text("id,price,city,tags\n1,0.5,Köln,1\n2,,Köln,2\n3,1,,\n")
    again = recordmill.convert(
        today, tmp_path / "again", spec=folder / "spec.yaml", baseline=folder
    )
    assert again.count("train") == 3

"""`recordmill head`: the first records of a dataset or of TFRecord files."""

import base64
import json
import math
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from recordmill.dataset.dataset import Dataset, open_folder, written_manifest
from recordmill.dataset.member import Member
from recordmill.dataset.version import Version
from recordmill.records.header import may_hold_records
from recordmill.records.preview import iterate_records
from recordmill.schemas.errors import UsageError, counted, printable, show
from recordmill.schemas.manifest import MANIFEST
from recordmill.storage import files
from recordmill.storage.listing import list_files
from recordmill.storage.with_archives import Files

if TYPE_CHECKING:
    from recordmill.dataset.decoding import Decoder

MAX_VALUES = 16
MAX_NAME_WIDTH = 32
BINARY_START = 12


def print_head(path: str, count: int, split: str | None, as_json: bool, decode: bool) -> None:
    """Print records to be read by people, shortened, or in full as one JSON object a line."""
    title, paths, dataset = files_to_show(path := files.absolute(path), split)
    decoder = decoder_of(dataset, path) if decode else None
    number = 0
    for number, record in enumerate(islice(records_of(paths, count), count), 1):
        texts = decoder.texts(record) if decoder else {}
        if as_json:
            print(json.dumps({name: json_value(own) for name, own in (record | texts).items()}))
        else:
            print(f"{title}record {number}", *lines_of(record, texts), sep="\n")
    if count and not number and not as_json:
        print("no records")


def decoder_of(dataset: Dataset | None, path: str) -> "Decoder":
    from recordmill.dataset.decoding import Decoder
    from recordmill.schemas.layout import layouts_of

    if dataset is None:
        raise UsageError(
            f"--decode needs a dataset's tokenizer, and {path} is no dataset's folder."
        )
    return Decoder(Member(dataset.path, written_manifest(dataset), {}), layouts_of(dataset.schema))


def files_to_show(path: str, split: str | None) -> tuple[str, Iterable[str], Dataset | None]:
    if not files.info(f"{path}/{MANIFEST}"):
        found = list_files(Files(), {"": [path]}, wanted=may_hold_records).files
        if split:
            raise UsageError(f"{path} is not a dataset, and has no splits. Leave out --split.")
        return "", [file.path for file in found], None
    dataset = open_folder(path)
    split = split or ("train" if "train" in dataset.splits else dataset.splits[0])
    return f"{printable(split)} ", checked_paths(dataset, split), dataset


def checked_paths(dataset: Dataset, split: str) -> Iterator[str]:
    version = Version(dataset.path, written_manifest(dataset))
    for path, shard in zip(
        dataset.files(split), written_manifest(dataset).splits[split].shards, strict=True
    ):
        version.check_shard(shard)
        yield path


def records_of(paths: Iterable[str], count: int) -> Iterator[dict[str, list]]:
    for path in paths:
        yield from iterate_records(Files(), path, count)


def lines_of(record: dict[str, list], decoded: dict[str, list[str]]) -> list[str]:
    """Decoded tokens stand in full, with a line for each segment."""
    names = [printable(name).replace("\n", "\\n") for name in record]
    width = min(max(map(len, names), default=0), MAX_NAME_WIDTH)
    below = "\n" + " " * (width + 4)
    texts = [
        below.join(show(text, len(text)) for text in decoded[name])
        if decoded.get(name)
        else feature_text(values)
        for name, values in record.items()
    ]
    return [f"  {name:<{width}}  {text}" for name, text in zip(names, texts, strict=True)]


def feature_text(values: list) -> str:
    if values and not isinstance(values[0], int | float | bytes):
        steps = [step[0] if step and len(step) == 1 else step for step in values]
        return f"{value_text(steps)} ({counted(len(steps), 'step')})"
    if len(values) > MAX_VALUES:
        return f"{value_text(values)} ({counted(len(values), 'value')})"
    return value_text(values[0] if len(values) == 1 else values)


def value_text(value: Any) -> str:
    if isinstance(value, list):
        shown = [*map(value_text, value[:MAX_VALUES]), *["..."] * (len(value) > MAX_VALUES)]
        return f"[{', '.join(shown)}]"
    if isinstance(value, bytes):
        try:
            return show(value.decode())
        except UnicodeDecodeError:
            more = "..." * (len(value) > BINARY_START)
            return f"{value[:BINARY_START]!r}{more} ({counted(len(value), 'byte')})"
    if isinstance(value, float):
        return repr(shortest(value))
    return "missing" if value is None else str(value)


def shortest(value: float) -> float:
    """The float with the fewest digits that is the same float32: 0.1 for 0.10000000149011612."""
    return float(str(np.float32(value)))


def json_value(value: Any) -> Any:
    """Bytes are text if they are UTF-8. JSON has no NaN or Infinity, so those are text as well."""
    if isinstance(value, list):
        return [json_value(each) for each in value]
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError:
            return {"base64": base64.b64encode(value).decode()}
    if isinstance(value, float):
        return shortest(value) if math.isfinite(value) else json.dumps(value)
    return value

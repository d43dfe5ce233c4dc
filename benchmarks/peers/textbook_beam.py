"""`ReadFromText | Map(to Example) | WriteToTFRecord`: `textbook_beam WORK INPUT OUTPUT`.

Beam's own multi-process mode listens on every interface, so each core runs a pipeline of its own
on its own file. That also spares this peer the traffic between Beam's processes.
"""

import csv
import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

from benchmarks.peers import protos
from benchmarks.peers.files import in_pool, shard_for
from benchmarks.peers.layouts import CLICK_IDS, CLICK_LABELS, CLICK_LISTS


def floats(texts: Iterable[str]) -> Any:
    return protos.Feature(float_list=protos.FloatList(value=map(float, texts)))


def integers(texts: Iterable[str]) -> Any:
    return protos.Feature(int64_list=protos.Int64List(value=map(int, texts)))


def serialized(features: dict[str, Any]) -> bytes:
    return protos.Example(features=protos.Features(feature=features)).SerializeToString()


def click_example(line: str, header: list[str]) -> bytes:
    row = dict(zip(header, next(csv.reader([line])), strict=True))
    features = {name: floats([row[name]]) for name in CLICK_LABELS}
    features["ids"] = integers([row[column] for column in CLICK_IDS])
    for name, column in CLICK_LISTS.items():
        features[name] = integers(row[column].split(",") if row[column] else [])
    return serialized(features)


def libsvm_example(line: str) -> bytes:
    label, *pairs = line.replace(":", " ").split()
    return serialized(
        {"label": floats([label]), "ids": integers(pairs[::2]), "values": floats(pairs[1::2])}
    )


def convert(work: str, output: Path, path: Path) -> None:
    with path.open() as file:
        header = next(csv.reader(file))
    is_clicks = work == "clicks"
    with beam.Pipeline(FnApiRunner(), PipelineOptions([])) as pipeline:
        (
            pipeline
            | beam.io.ReadFromText(str(path), skip_header_lines=int(is_clicks))
            | (beam.Map(click_example, header) if is_clicks else beam.Map(libsvm_example))
            | beam.io.WriteToTFRecord(str(shard_for(path, output)))
        )


def main(work: str, folder: str, output: str) -> None:
    in_pool(partial(convert, work, Path(output)), Path(folder).iterdir())


if __name__ == "__main__":
    main(*sys.argv[1:])

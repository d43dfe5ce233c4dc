"""A partition's summary as a file, from which that of the whole dataset is added up."""

import base64
import gzip
import json
from dataclasses import fields
from typing import Any

import numpy as np

from recordmill.quality.statistics.summary import FeatureSummary, SplitSummary, Summary
from recordmill.quality.statistics.tally import Tally

ARRAYS = {"keys": "<i8", "weights": "<f8", "registers": "u1"}
FIGURES = [each.name for each in fields(Tally) if each.name not in (*ARRAYS, "texts", "pending")]


def dump_summary(summary: Summary) -> bytes:
    data = {
        split: {
            "records": own.records,
            "features": {
                name: {role: tally_data(tally) for role, tally in feature.series.items()}
                for name, feature in own.features.items()
            },
        }
        for split, own in summary.items()
    }
    text = json.dumps(data, separators=(",", ":"), default=np.generic.item)
    return gzip.compress(text.encode(), 1, mtime=0)


def tally_data(tally: Tally) -> dict[str, Any]:
    arrays = {name: own for name in ARRAYS if (own := getattr(tally, name)) is not None}
    return {
        **{name: getattr(tally, name) for name in FIGURES},
        **{n: base64.b64encode(own.astype(ARRAYS[n]).data).decode() for n, own in arrays.items()},
        "texts": [text.decode("latin-1") for text in tally.texts],
    }


def parse_summary(content: bytes) -> Summary:
    return {
        split: SplitSummary(
            own["records"],
            {
                name: FeatureSummary({role: parse_tally(data) for role, data in series.items()})
                for name, series in own["features"].items()
            },
        )
        for split, own in json.loads(gzip.decompress(content)).items()
    }


def parse_tally(data: dict[str, Any]) -> Tally:
    arrays = {n: np.frombuffer(base64.b64decode(data[n]), ARRAYS[n]) for n in ARRAYS if n in data}
    own: dict[str, Any] = {"texts": [text.encode("latin-1") for text in data["texts"]], **arrays}
    return Tally(**data | own)

"""Documents that are tokenized and packed, against the tokenizer alone and against datatrove."""

import json
import os
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.figures import Benchmark, Figure, faster, memory, memory_ratio, slower
from benchmarks.inputs import Input
from benchmarks.runs import INPUT, SPECS, Run, ours, peer
from benchmarks.timing import Turn

TOKENIZER = "openai-community/gpt2"
# datatrove needs an older `tokenizers`, and so an environment of its own.
DATATROVE_PYTHON = os.environ.get("DATATROVE_PYTHON")


def write_documents(path: Path, rows: int, seed: int) -> None:
    """GPT-2's own words, whose ids follow their frequency, with some that it must take apart."""
    from huggingface_hub import hf_hub_download

    stored = json.loads(Path(hf_hub_download(TOKENIZER, "tokenizer.json")).read_bytes())
    by_id = sorted(vocabulary := stored["model"]["vocab"], key=vocabulary.get)
    words = [" " + each[1:] for each in by_id if re.fullmatch("Ġ[A-Za-z]+", each)]
    chance = np.random.default_rng(seed)
    pairs = chance.integers(len(words), size=(300_000, 2)).tolist()
    rare = [words[one] + words[other][1:].lower() for one, other in pairs]
    known = pa.array([",", ".", ".\n", *words, *rare])
    offsets = np.cumsum([0, *chance.lognormal(5.9, 0.9, rows).astype(np.int64) + 5])
    ranks = (len(words) ** chance.random(offsets[-1])).astype(np.int32) - 1
    is_rare = chance.random(len(ranks)) < 0.03
    ranks[is_rare] = len(words) + 3 + chance.integers(len(rare), size=is_rare.sum())
    texts = pc.binary_join(pa.LargeListArray.from_arrays(offsets, known.take(ranks)), "")
    with path.open("w") as file:
        file.writelines(json.dumps({"text": text}) + "\n" for text in texts.to_pylist())


DOCUMENTS = Input("documents", "generated documents", 80_000, write_documents, ".jsonl")


def text() -> dict[str, Benchmark]:
    def packed(name: str, spec: str, *options: str, share: int = 1) -> Run:
        """Each has an input of its own, since their records differ."""
        source = replace(DOCUMENTS, name=name, rows=DOCUMENTS.rows // share)
        return ours(source, f"{SPECS}/{spec}.yaml", *options)

    def beyond_start(whole: Turn, start: Turn, alone: Turn) -> float:
        return (whole.seconds - start.seconds) / alone.seconds

    run, tenth = packed("documents", "packed"), packed("documents-tenth", "packed", share=10)
    start = ours(replace(DOCUMENTS, rows=100, is_fixed=True), f"{SPECS}/packed.yaml")
    bare = peer("bare batch call", DOCUMENTS, "bare_tokenizer", TOKENIZER, INPUT)
    figures = [
        slower(run, bare, "the bare batch call", 1.2),
        Figure("the same, start-up aside", [run, start, bare], beyond_start),
        memory(run),
        Figure("memory against a tenth", [run, tenth], memory_ratio),
    ]
    mixed = packed("documents-mixed", "packed", "--shuffle")
    found = {
        "packed": Benchmark("tokenized and packed", figures),
        "packed-shuffle": Benchmark(
            "packed after a shuffle", [slower(mixed, run, "no shuffle"), memory(mixed)]
        ),
    }
    if DATATROVE_PYTHON:
        words = DATATROVE_PYTHON, "-m", "benchmarks.peers.datatrove_tokens", TOKENIZER, INPUT
        other = Run("datatrove", DOCUMENTS, words)
        found["packed-datatrove"] = Benchmark("tokenized and packed", [faster(run, other, 1)])
    return found

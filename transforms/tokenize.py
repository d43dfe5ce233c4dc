"""Turning text into token ids, with one vocabulary for all tokenized features."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import apache_beam as beam
import pyarrow as pa

from recordmill.core.batch import Batch, noting, without_faults
from recordmill.core.ledger import Fault, Ledger
from recordmill.schemas.errors import UsageError
from recordmill.schemas.feature import Feature
from recordmill.schemas.manifest import VOCABULARY
from recordmill.schemas.spec import Spec
from recordmill.schemas.tokenize import Tokenize as Options
from recordmill.steps.tokenize.vocabulary import (
    built_vocabulary,
    commonest,
    counts_in,
    hash_parts,
    read_vocabulary,
    summed,
    vocabulary_file,
)
from recordmill.steps.tokenize.words import ids_of, words_of
from recordmill.storage import files
from recordmill.transforms.plumbing import each, each_batch
from recordmill.transforms.validate import validated
from recordmill.transforms.workspace import Workspace

COUNT_PARTS = 16
Counts = list[pa.RecordBatch]


def vocabularies(
    pipeline: beam.Pipeline,
    spec: Spec,
    workspace: Workspace,
    read_again: Callable[[], beam.PCollection],
) -> Any:
    """The words for `Tokenize`, or a side input that will hold them. Both stage vocab.txt."""
    options, target = shared_options(spec), f"{workspace.dataset}/{VOCABULARY}"
    if options.vocabulary:
        content = files.read_named(options.vocabulary, "vocabulary")
        on_spaces = all(own.split is None for _, _, own in tokenized(spec))
        words = read_vocabulary(content, options.vocabulary, on_spaces)
        files.write(target, vocabulary_file(words))
        return words
    if "train" not in spec.source.paths or "train" not in (spec.splits or ["train"]):
        raise UsageError(
            "a vocabulary is built from the split train, and there is none. "
            "Name an earlier one, as in tokenize: {vocabulary: out/vocab.txt}."
        )
    counts = (
        read_again()
        | "CountWords" >> each(count_words, spec, output=tuple[int, Any])
        | "SumCounts" >> beam.CombinePerKey(SumCounts(options))
    )
    return beam.pvalue.AsSingleton(
        pipeline
        | "StartVocabulary" >> beam.Impulse()
        | "BuildVocabulary" >> each(build, beam.pvalue.AsIter(counts), options, target)
    )


@dataclass
class Tokenize(beam.PTransform):
    """Replace the text of each tokenized feature by ids, and hold those to the feature's rules."""

    spec: Spec
    vocabulary: Any

    def expand(self, batches: beam.PCollection) -> beam.PCollection:
        return batches | "LookUp" >> each_batch(tokenize_batch, self.spec, self.vocabulary)


def tokenized(spec: Spec) -> list[tuple[str, Feature, Options]]:
    return [(name, each, each.tokenize) for name, each in spec.features.items() if each.tokenize]


def shared_options(spec: Spec) -> Options:
    (first, _, options), *others = tokenized(spec)
    for name, _, own in others:
        for key in ("vocabulary", "min_count", "max_size"):
            if getattr(own, key) != getattr(options, key):
                raise UsageError(
                    f"features {first} and {name} share one vocabulary, and differ in "
                    f"tokenize.{key}. Give both the same."
                )
    return options


def tokenize_batch(batch: Batch, spec: Spec, vocabulary: pa.Array) -> Iterator[Batch]:
    faults: list[Fault] = []
    notices = Counter[str]()
    for name, feature, options in tokenized(spec):
        field = feature.input_columns(name)[0]
        ids = ids_of(words_of(batch.rows[name], options, field), vocabulary, field)
        batch = batch.with_column(name, ids.lists)
        faults += ids.faults
        notices += ids.notices
    batch = noting(without_faults(batch, faults), Ledger(notices=notices))
    yield validated(batch, {name: feature for name, feature, _ in tokenized(spec)})


def count_words(batch: Batch, spec: Spec) -> Iterator[tuple[int, pa.RecordBatch]]:
    """Count the training rows that will be written, as far as that is known without their ids."""
    if batch.split != "train":
        return
    faults: list[Fault] = []
    rules = {}
    for name, feature, options in tokenized(spec):
        words = words_of(batch.rows[name], options, name)
        batch = batch.with_column(name, words.lists)
        faults += words.faults
        rules[name] = feature.model_copy(update=dict.fromkeys(["min", "max", "values"]))
    rows = validated(without_faults(batch, faults), rules).rows
    for name in rules:
        yield from hash_parts(counts_in(rows[name].flatten()), COUNT_PARTS)


class SumCounts(beam.CombineFn):
    """Holds the sum so far, and later counts until they are as many, so merging stays linear."""

    def __init__(self, options: Options) -> None:
        self.options = options

    def create_accumulator(self) -> Counts:
        return []

    def add_input(self, held: Counts, counts: pa.RecordBatch) -> Counts:
        held = [*held, counts]
        return [summed(held)] if sum(map(len, held[1:])) >= len(held[0]) else held

    def merge_accumulators(self, accumulators: Iterable[Counts]) -> Counts:
        return [summed([counts for held in accumulators for counts in held])]

    def extract_output(self, held: Counts) -> pa.RecordBatch:
        return commonest(summed(held), self.options)


def build(
    _: Any, parts: Iterable[tuple[int, pa.RecordBatch]], options: Options, target: str
) -> Iterator[pa.Array]:
    words = built_vocabulary([counts for _, counts in parts], options)
    files.write(target, vocabulary_file(words))
    yield words

"""Turning text into token ids, with one vocabulary for all tokenized features."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

import pyarrow as pa

from recordmill.core.batch import Batch, with_counts, without_faults
from recordmill.core.checks import validate_batch
from recordmill.core.ledger import Fault, Ledger
from recordmill.core.step import Analyzer, Place, RowStep, Step
from recordmill.schemas.errors import UsageError
from recordmill.schemas.feature import Feature, Features
from recordmill.schemas.manifest import VOCABULARY
from recordmill.schemas.tokenize import Tokenize as Options
from recordmill.steps.tokenize.vocabulary import (
    built_vocabulary,
    commonest,
    counts_in,
    hash_parts,
    read_vocabulary,
    summed,
    vocabulary_file,
    words_array,
)
from recordmill.steps.tokenize.words import look_up_ids, split_words
from recordmill.storage import files
from recordmill.storage.with_archives import read_named

COUNT_PARTS = 16


class Tokenize(Analyzer):
    """Builds the vocabulary, unless one is given. `features` are those that have `tokenize`."""

    resumable = True
    without_train = (
        "a vocabulary is built from the split train, and there is none. "
        "Name an earlier one, as in tokenize: {vocabulary: out/vocab.txt}."
    )

    features: Features

    def reads(self) -> Features:
        return {name: as_read(name, own) for name, own in self.features.items()}

    def gives(self, features: Features) -> Features:
        return {**features, **self.features}

    @property
    def options(self) -> Options:
        """Those of the vocabulary, in which all features agree."""
        return tokenized(self.features)[0][2]

    @property
    def learns(self) -> bool:
        return not self.options.vocabulary

    def prepare(self, place: Place) -> Step:
        (first, _, options), *others = tokenized(self.features)
        for name, _, own in others:
            for key in ("vocabulary", "min_count", "max_size"):
                if getattr(own, key) != getattr(options, key):
                    raise UsageError(
                        f"features {first} and {name} share one vocabulary, and differ in "
                        f"tokenize.{key}. Give both the same."
                    )
        if not options.vocabulary or place.dataset:
            return self
        content = read_named(options.vocabulary, "vocabulary")
        on_spaces = all(own.split is None for _, _, own in tokenized(self.features))
        words = read_vocabulary(content, options.vocabulary, on_spaces)
        return LookUpWords(features=self.features, words=words)

    def observe(self, batch: Batch) -> Iterator[tuple[int, pa.RecordBatch]]:
        """Count the rows that will be written, as far as that is known without their ids."""
        faults: list[Fault] = []
        rules, distinct = {}, {}
        for name, feature, options in tokenized(self.features):
            words = split_words(batch.rows[name], options, name)
            batch = batch.with_column(name, words.lists)
            faults += words.faults
            rules[name], distinct[name] = feature.of_any_value, words.distinct
        rows = validate_batch(without_faults(batch, faults), rules).rows
        for name in rules:
            yield from hash_parts(counts_in(rows[name].flatten(), distinct[name]), COUNT_PARTS)

    def merge(self, partials: Sequence[pa.RecordBatch]) -> pa.RecordBatch:
        return summed(partials)

    def size(self, partial: pa.RecordBatch) -> int:
        return len(partial)

    def trim(self, part: pa.RecordBatch) -> pa.RecordBatch:
        return commonest(part, self.options)

    def finish(self, parts: Sequence[pa.RecordBatch]) -> Mapping[str, bytes]:
        return {VOCABULARY: vocabulary_file(built_vocabulary(parts, self.options))}

    def learned_paths(self) -> Collection[str]:
        return [VOCABULARY]

    def load(self, folder: str) -> RowStep:
        lines = files.read(f"{folder}/{VOCABULARY}").decode().split("\n")[:-1]
        return LookUpWords(features=self.features, words=words_array(lines))


class LookUpWords(RowStep):
    """Replace the text of each feature by ids, and hold those to the feature's rules."""

    resumable = True

    features: Features
    words: pa.Array

    def needs(self, features: Features) -> Collection[str]:
        return self.features.keys()

    def gives(self, features: Features) -> Features:
        return {**features, **self.features}

    def files(self) -> Mapping[str, bytes]:
        return {VOCABULARY: vocabulary_file(self.words)}

    def apply(self, batch: Batch) -> Iterator[Batch]:
        faults: list[Fault] = []
        notices = Counter[str]()
        for name, feature, options in tokenized(self.features):
            field = feature.input_columns(name)[0]
            ids = look_up_ids(split_words(batch.rows[name], options, field), self.words, field)
            batch = batch.with_column(name, ids.lists)
            faults += ids.faults
            notices += ids.notices
        batch = with_counts(without_faults(batch, faults), Ledger(notices=notices))
        yield validate_batch(batch, self.features)


def as_read(name: str, feature: Feature) -> Feature:
    """The text of a tokenized feature."""
    column = feature.input_columns(name)[0]
    return Feature(type="bytes", column=column, required=feature.required, missing=feature.missing)


def tokenized(features: Features) -> list[tuple[str, Feature, Options]]:
    return [(name, each, each.tokenize) for name, each in features.items() if each.tokenize]

"""The spec that `infer` prints, with the steps that its first rows suggest as comments."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

import pyarrow as pa
import yaml

from recordmill.core.checks import validate_batch
from recordmill.pipelines.plan import format_of
from recordmill.pipelines.sources import open_source
from recordmill.quality.suggestions import Suggestion, suggestions
from recordmill.schemas.errors import RecordmillError
from recordmill.schemas.feature import Features
from recordmill.schemas.section import as_list
from recordmill.schemas.spec import Spec, shares_of
from recordmill.schemas.spec_yaml import dump_spec
from recordmill.sources.first_rows import first_batches
from recordmill.storage.listing import Listing

SAMPLE_ROWS, SAMPLE_BYTES = 100_000, 64 << 20
MOST_FEATURES = 1000
LONGEST_NAME = 80  # YAML limits the length of a key, and a character may be spelled with ten
LOGARITHM = "sign(_) * ln(1 + abs(_))"
TOKENIZE = "{lowercase: true, max_size: 50000}"
Chosen = Mapping[Suggestion, Sequence[str]]


def spec_with_suggestions(spec: Spec, listing: Listing) -> str:
    """Without its comments, this is the spec. Without their marks, it has the steps too."""
    text = dump_spec(spec)
    if not is_open_to_steps(spec):
        return text
    chosen = defaultdict[Suggestion, list[str]](list)
    with suppress(RecordmillError, OSError):  # a job will say what is wrong with the input
        rows, is_all = sample_of(spec, listing)
        for name, found in suggestions(rows, spec.features, kept_features(spec), is_all):
            chosen[found].append(name)
    tokens = commented(token_lines(chosen.get(Suggestion("tokenize"), ()), spec.features))
    if chosen.get(Suggestion("drop")) == [*spec.features]:
        return text
    steps = commented(f"  - {line}" for line in step_lines(chosen, spec.features))
    if not tokens and not steps:
        return text
    extent = f"{'all' if is_all else 'the first'} {len(rows):,} rows"
    return (
        re.sub(r"(?m)^features:\n", lambda found: found[0] + tokens, text, count=1)
        + f'## The lines that begin with "# " are suggested by {extent} of train.\n'
        + "## To follow them, delete that mark. If they name your label, take it out first.\n"
        + (steps and f"# steps:\n{steps}")
    )


def is_open_to_steps(spec: Spec) -> bool:
    """Not where the user has chosen already, nor where there is no train to learn from."""
    if spec.steps or spec.windows or spec.transform or spec.baseline or spec.reuse:
        return False
    has_train = "train" in spec.source.paths and "train" in (shares_of(spec) or ["train"])
    return has_train and not format_of(spec).row_is_file and 0 < len(spec.features) <= MOST_FEATURES


def kept_features(spec: Spec) -> set[str]:
    """What divides the rows is a label, or has values that only one split holds."""
    keys = [spec.stratify, spec.split_by and spec.split_by.column, *as_list(spec.split_key or [])]
    columns = {key.casefold() for key in keys if key}
    return {
        name
        for name, feature in spec.features.items()
        if len(name) > LONGEST_NAME
        or columns & {each.casefold() for each in [name, *feature.input_columns(name)]}
    }


def sample_of(spec: Spec, listing: Listing) -> tuple[pa.Table, bool]:
    """The first valid rows of train, and whether those are all."""
    source, held, read, size = open_source(spec), list[pa.RecordBatch](), 0, 0
    limit = spec.source.limit or sys.maxsize  # the types may not hold for the rows beyond it
    most = min(SAMPLE_ROWS, limit)
    for batch in first_batches(source, listing.files, "train"):
        if read >= most or size >= SAMPLE_BYTES:
            return table_of(held)[:most], False
        held.append(validate_batch(batch, source.reading.features).rows)
        read, size = read + batch.ledger.rows_read, size + batch.rows.nbytes
    return table_of(held)[:limit], read <= limit


def table_of(batches: Sequence[pa.RecordBatch]) -> pa.Table:
    return pa.Table.from_batches(batches) if batches else pa.table({})


def token_lines(names: Sequence[str], features: Features) -> Iterator[str]:
    """Tokens are a feature of their own. All share one vocabulary, so none is added to others."""
    for name in () if any(each.tokenize for each in features.values()) else names:
        if (new := f"{name}_tokens") not in features:
            column = quoted(features[name].input_columns(name)[0])
            own = f"type: int64, column: {column}, required: false, tokenize: {TOKENIZE}"
            yield f"  {quoted(new)}: {{{own}}}  # prose"


def step_lines(chosen: Chosen, features: Features) -> Iterator[str]:
    for found in sorted(chosen, key=lambda each: (each.step != "drop", each)):
        names = f"[{', '.join(map(quoted, chosen[found]))}]"
        if found.step == "drop":
            yield f"drop: {names}  # empty, or the same in every row"
        elif found.step == "vocabulary":
            yield f"vocabulary: {{features: {names}}}  # few distinct values"
        elif found.step == "hash":
            yield f"hash: {{features: {names}, buckets: {found.buckets}}}  # many distinct values"
        elif found.step == "scale":
            yield f"scale: {{features: {names}}}"
        elif found.step == "whole":
            yield f"scale: {{features: {names}}}  # if they are amounts; codes take a vocabulary"
        elif found.step == "log" and "_" not in features:  # or _ would stand for that feature
            pairs = ", ".join(f"{quoted(name)}: {LOGARITHM}" for name in chosen[found])
            yield f"derive: {{{pairs}}}  # long tails, if they are amounts"
            yield f"scale: {{features: {names}}}"


def quoted(name: str) -> str:
    """On one line, so that no part of a name can leave its comment."""
    if re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) and yaml.safe_load(name) == name:
        return name
    return yaml.safe_dump(
        name, default_style='"', allow_unicode=name.isprintable(), width=sys.maxsize
    ).rstrip("\n")


def commented(lines: Iterator[str]) -> str:
    return "".join(f"# {line}\n" for line in lines)

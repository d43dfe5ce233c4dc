"""Which step each feature's values suggest. Where they could mean several things, none."""

import math
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recordmill.quality.statistics import exemptions
from recordmill.quality.statistics.exemptions import words_of
from recordmill.quality.statistics.findings import CLASS_WORDS, FEWEST_RECORDS
from recordmill.schemas.feature import Feature, Features

# What a loss is computed from must keep its values, and so must the coordinates in an image.
LABEL_WORDS = {*CLASS_WORDS, "target", "labels", "click", "clicked", "rating", "outcome"}
KEPT_NAMES = {"weight", "sample_weight", "qid"}
CODE_WORDS = {*exemptions.ID_WORDS, "code", "zip", "zipcode", "postcode", "category", "type"}
ORDER_WORDS = {*exemptions.MOMENT_WORDS, *exemptions.CALENDAR_WORDS, "hour", "number", "index"}
MOST_IN_VOCABULARY = 10_000
FEWEST_AMOUNTS = 20  # fewer distinct numbers may as well be grades or flags
PROSE_WORDS = 5
LONG_TAIL = 20  # the 99th percentile, in medians
SMALL_ENOUGH = 5  # numbers within so much of 0 need no scale


class Suggestion(NamedTuple):
    """`log` also calls for a scale, and `whole` is a scale for numbers that might be codes."""

    step: Literal["drop", "vocabulary", "hash", "tokenize", "log", "scale", "whole"]
    buckets: int = 0


def suggestions(
    rows: pa.Table, features: Features, kept: Collection[str], is_all: bool
) -> Iterator[tuple[str, Suggestion]]:
    """`rows` are the first of train, or `is_all` of it. The features `kept` get no suggestion."""
    spellings = Counter(name.casefold() for name in features)  # vocabularies are files
    for name, feature in features.items() if len(rows) >= FEWEST_RECORDS else ():
        if name in kept or spellings[name.casefold()] > 1 or not may_change(name, feature):
            continue
        if found := suggestion_for(name, feature, rows[name].combine_chunks(), is_all):
            yield name, found


def may_change(name: str, feature: Feature) -> bool:
    is_label = LABEL_WORDS & {*words_of(name)} or words_of(name)[0] == "y"
    if is_label or name.lower() in KEPT_NAMES or name.startswith("image/"):
        return False
    if feature.type in ("timestamp", "image") or feature.is_tensor or feature.sequence:
        return False
    return feature.type == "bytes" or not feature.is_list


def suggestion_for(
    name: str, feature: Feature, column: pa.Array, is_all: bool
) -> Suggestion | None:
    values = (column.flatten() if feature.is_list else column).drop_null()
    distinct = len(values.unique())
    # A value that is only sometimes there still says something, and later rows may have others.
    if not distinct or (distinct == 1 and not column.null_count and not feature.is_list):
        return Suggestion("drop") if is_all else None
    if feature.type == "bytes":
        return for_text(values, distinct, is_all, feature.is_list)
    last_word = words_of(name)[-1]
    if feature.type == "int64" and last_word in CODE_WORDS:
        return for_categories(len(values), distinct, is_all)
    if last_word in CODE_WORDS or last_word in ORDER_WORDS or distinct < FEWEST_AMOUNTS:
        return None
    return for_numbers(values.to_numpy().astype(np.float64), distinct)


def for_text(values: pa.Array, distinct: int, is_all: bool, is_list: bool) -> Suggestion | None:
    try:
        texts = values.cast(pa.large_string())
    except pa.ArrowInvalid:  # binary data, or text that has no words to split it into
        return None
    if all(map(exemptions.DATE.match, texts[:100].to_pylist())):
        return None
    words = pc.mean(pc.count_substring(texts, " ")).as_py() + 1
    if words >= PROSE_WORDS and 2 * distinct > len(texts):
        return None if is_list else Suggestion("tokenize")
    return for_categories(len(texts), distinct, is_all)


def for_categories(count: int, distinct: int, is_all: bool) -> Suggestion | None:
    if distinct > 0.95 * count:  # it names the row, and a model can learn nothing from that
        return None
    if distinct <= MOST_IN_VOCABULARY:
        return Suggestion("vocabulary")
    # With several buckets for each value, most have one to themselves. Unread rows bring more.
    return Suggestion("hash", 10 ** math.ceil(math.log10(distinct * (3 if is_all else 30))))


def for_numbers(numbers: np.ndarray, distinct: int) -> Suggestion | None:
    numbers = numbers[np.isfinite(numbers)]
    is_whole = not (numbers % 1).any()  # pandas saves integers that have gaps as floats
    low, median, tail, high = np.percentile(numbers, [0, 50, 99, 100])
    is_serial = distinct == len(numbers) and high - low < 10 * distinct
    is_moment = any(start <= low and high < stop for start, stop in exemptions.MOMENT_RANGES)
    if max(-low, high) <= SMALL_ENOUGH or is_moment or (is_whole and (is_serial or median > 1e9)):
        return None
    if median >= 0 and tail > LONG_TAIL * max(median, 1) and -low < tail / LONG_TAIL:
        return Suggestion("log")
    return Suggestion("whole" if is_whole else "scale")

"""Turning a column of text into lists of words, and those into ids."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from recordmill.core.cells import Cells
from recordmill.core.ledger import Fault
from recordmill.core.ragged import list_array, number_array, offsets_of, presence
from recordmill.kernels.numbers import NOT_UTF8
from recordmill.schemas.errors import show
from recordmill.schemas.tokenize import Tokenize
from recordmill.sources.text.values import texts
from recordmill.steps.tokenize.vocabulary import EOS, UNKNOWN


class Tokens(NamedTuple):
    """A list for each row, which is null if the text has no words."""

    lists: pa.Array
    faults: Sequence[Fault]
    notices: Counter[str]


def split_words(column: pa.Array, options: Tokenize, field: str) -> Tokens:
    cells = Cells.of(column)
    checked = texts(cells)
    not_text = Fault(
        np.flatnonzero(checked.statuses == NOT_UTF8),
        field,
        lambda row: f"{show(cells.text(row))} is not UTF-8, so it cannot be split into words.",
    )
    text = checked.array.view(pa.large_string())
    text = pc.utf8_lower(text) if options.lowercase else text
    if options.split is None:
        pieces = pc.utf8_split_whitespace(text)
    else:
        # A line end always parts words, since vocab.txt could not hold one inside a word.
        marked = pc.replace_substring_regex(text, options.split, "\n")
        pieces = pc.split_pattern(pc.replace_substring(marked, "\r", "\n"), "\n")
    words, offsets = pieces.values, pieces.offsets.to_numpy().astype(np.int64)
    if len(empty := np.flatnonzero(np.diff(offsets_of(words)) == 0)):
        offsets -= empty.searchsorted(offsets)
        words = words.filter(pc.greater(pc.binary_length(words), 0))
    return Tokens(list_array(words, offsets, np.diff(offsets) > 0), [not_text], Counter())


def look_up_ids(words: Tokens, vocabulary: pa.Array, field: str) -> Tokens:
    """A word's id is its place in `vocabulary`. Text cannot spell the end-of-sequence token."""
    flat, offsets = words.lists.values, offsets_of(words.lists)
    unknown_id, eos_id = (pc.index(vocabulary, word).as_py() for word in (UNKNOWN, EOS))
    ids = pc.index_in(flat, vocabulary).fill_null(eos_id).to_numpy().astype(np.int64)
    unknown = np.flatnonzero(ids == eos_id)
    ids[unknown] = unknown_id
    lists = list_array(number_array(ids), offsets, presence(words.lists))
    if unknown_id >= 0:
        notice = f"{field}: {{count}} words are not in the vocabulary, and became {UNKNOWN}."
        return Tokens(lists, words.faults, +Counter({notice: len(unknown)}))

    def reason(item: int) -> str:
        word = flat[item].as_py()
        if word == EOS:
            return f"the text holds {EOS}, which records leave out. Remove it."
        return f"{show(word)} is not in the vocabulary. Add it, or a line {UNKNOWN} for all such."

    fault = Fault(unknown, field, reason).in_lists(offsets)
    return Tokens(lists, [*words.faults, fault], Counter())

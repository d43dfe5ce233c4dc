"""Whether `1:0.5` at the start of a row is XGBoost's `label:weight`, or a pair after no label."""

import re
from itertools import chain, pairwise

SAMPLED_ROWS = 1000
STARTS_WITH_COLON = re.compile(rb"\n[ \t]*[^\s:#]+:")
NUMBER = rb"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
WEIGHTED_LABEL = re.compile(rb"(%s(?:,%s)*):(%s)" % (NUMBER, NUMBER, NUMBER))


def shows_weights(text: bytes) -> bool | None:
    """Whether the start of a file has rows that begin with `label:weight`. None is a toss-up."""
    text = b"\n" + text.replace(b"\r", b"\n")
    if not STARTS_WITH_COLON.search(text):
        return False
    lines = re.findall(rb"\n([ \t]*[^#\s][^#\n]*)", text)[:SAMPLED_ROWS]
    bare_labels = {first for line in lines if b":" not in (first := line.split()[0])}
    labels, weights, later = [], set(), []
    for line in lines:
        first, *rest = line.split()
        found = WEIGHTED_LABEL.fullmatch(first)
        # Among labels, a row that has none begins with the space that would have followed it.
        if not found or (bare_labels and line[:1].isspace()):
            continue
        if not found[1].isdigit() or (rest and rest[0].startswith(b"qid:")):
            return True
        if float(found[2]) < 0:
            return False
        labels.append(found[1])
        weights.add(float(found[2]))
        later.append([token.partition(b":")[0] for token in rest])
    # A stray row that has lost its label must not get a new one.
    is_plausible = not bare_labels or set(labels) <= bare_labels | {b"0", b"1"}
    if not is_plausible or are_not_indices(labels, later):
        return is_plausible
    return None if len(weights) > 1 and could_be_classes(labels, later) else False


def could_be_classes(firsts: list[bytes], later: list[list[bytes]]) -> bool:
    """Whether the first numbers vary, and none of them is also an index further on in a row."""
    return len(set(firsts)) > 1 and set(firsts).isdisjoint(chain.from_iterable(later))


def are_not_indices(firsts: list[bytes], later: list[list[bytes]]) -> bool:
    """Whether the whole numbers that begin some rows stand apart from the indices after them."""
    numbers = [float(first) for first in firsts]
    indices = [[float(index) for index in row if index.isdigit()] for row in later]
    if set(numbers) == {0, 1} and all(index > 1 for row in indices for index in row):
        return True
    rows = list(zip(numbers, indices, strict=True))
    ascend = all(a < b for row in indices for a, b in pairwise(row))
    # Unsorted pairs may begin with any index, but no row has one twice.
    return any(first in row[:1] for first, row in rows) or (
        ascend
        and any(len(row) > 1 for row in indices)
        and any(row and first > row[0] for first, row in rows)
    )

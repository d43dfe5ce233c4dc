"""Why a LibSVM row is a reject, and which of its columns is to blame."""

import re
from collections import defaultdict

import numpy as np

from recordmill.core.cells import Cells
from recordmill.core.ledger import Fault
from recordmill.schemas.errors import show
from recordmill.sources.libsvm.first_token import NUMBER

TRIPLE = re.compile(rb"\d+:\d+:\S+")
LIBFFM = "is a libffm triple (field:index:value), and LibSVM has pairs. Remove the field numbers."
SEVERAL_LABELS = re.compile(rb"%s(,%s)+" % (NUMBER, NUMBER))
WEIGHT_OR_PAIR = (
    "If it is label:weight, add weight: {type: float} to the features of a spec, which "
    "`recordmill infer` prints. If the rows have no labels, use --exclude label."
)


def pair_faults(bad: Cells) -> list[Fault]:
    """`bad` has each row's first token that is not a pair, if there is one."""
    rows = defaultdict(list)
    for row in np.flatnonzero(bad.stops).tolist():
        rows[explain_pair(bad.text(row))[0]].append(row)
    return [
        Fault(np.array(own), column, lambda row: explain_pair(bad.text(row))[1])
        for column, own in rows.items()
    ]


def explain_pair(token: bytes) -> tuple[str | None, str]:
    """The column to blame, if any one is, and the reason."""
    index, colon, value = token.partition(b":")
    shown = show(token)
    if TRIPLE.fullmatch(token):
        return None, f"{shown} {LIBFFM}"
    if token.startswith(b"qid:"):
        return "qid", f"{shown} is out of place or empty. qid:N stands right after the label."
    if not colon:
        return None, f"{shown} is not index:value. Correct it, or put # before a comment."
    if not re.fullmatch(NUMBER, index) or (abs(float(index)) < 2**63 and float(index) % 1):
        return "ids", f"the index in {shown} is not a whole number. Number the features."
    if is_beyond_int64(index):
        return "ids", (
            f"the index in {shown} is too large: a record holds at most {2**63 - 1} (2^63-1). "
            "Renumber the features, or hash them to 63 bits."
        )
    if re.fullmatch(NUMBER, value):
        return "values", f"the value in {shown} is too large for float32. Scale it down."
    if SEVERAL_LABELS.fullmatch(value):
        return "values", f"the value in {shown} has a comma. Write one number, as in 1234.5."
    return "values", f"the value in {shown} is not a number. Correct it, or remove the pair."


def is_beyond_int64(number: bytes) -> bool:
    is_exact = len(number) < 30 and number.lstrip(b"-+").isdigit()
    return not -(2**63) <= (int(number) if is_exact else float(number)) < 2**63


def with_label_advice(fault: Fault, labels: Cells, name: str, kind: str) -> Fault:
    """Here a comma parts labels, and the advice for a table's cell would join them."""

    def reason(row: int) -> str:
        if not SEVERAL_LABELS.fullmatch(text := labels.text(row)):
            return fault.reason(row)
        column = ", column: label" * (name != "label")
        return (
            f"{show(text)} is several labels. To keep them, declare "
            f'{name}: {{type: {kind}, separator: ","{column}}}.'
        )

    return fault._replace(reason=reason)


def unclear_start(rows: np.ndarray, raw: Cells) -> Fault:
    def reason(row: int) -> str:
        first = raw.text(row).partition(b"#")[0].split()[0]
        return f"the row begins with {show(first)}, not with a label. {WEIGHT_OR_PAIR}"

    return Fault(rows, "label", reason)

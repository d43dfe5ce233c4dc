"""LibSVM files as a source, with the columns `label`, `qid`, `ids` and `values`."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from recordmill.core.batch import Batch, Origin, Passage
from recordmill.core.cells import Cells
from recordmill.core.ledger import Fault, Ledger
from recordmill.core.ragged import list_array, number_array, scratch
from recordmill.core.source import Profiled, Resolved, Unit
from recordmill.schemas.errors import DataError, UsageError, show, suggest
from recordmill.schemas.feature import Feature
from recordmill.sources.libsvm.rows import BAD, COLON, LABEL, QUERY, split_pairs
from recordmill.sources.text.blocks import Block, passage_of, table
from recordmill.sources.text.features import Parsed, batch_of, parse_feature
from recordmill.sources.text.opening import Head
from recordmill.sources.text.row_bounds import Syntax, count_occurrences
from recordmill.sources.text.source import Layout, TextSource
from recordmill.sources.text.values import list_values
from recordmill.storage.listing import InputFile

PAIR_FEATURES = {
    "ids": Feature(type="int64", repeated=True),
    "values": Feature(type="float", repeated=True),
}
COLUMNS = ["label", "qid", *PAIR_FEATURES]
TRIPLE = re.compile(rb"\d+:\d+:\S+")
LIBFFM = "is a libffm triple (field:index:value), and LibSVM has pairs. Remove the field numbers."


class Rows(NamedTuple):
    cells: dict[str, Cells]
    pairs: dict[str, Parsed]
    passage: Passage
    ledger: Ledger


class LibsvmSource(TextSource[Layout], Profiled):
    def layout(self, head: Head) -> Layout:
        first = re.search(rb"^[ \t]*[^#\s][^#\r\n]*", head.text.replace(b"\r", b"\n"), re.MULTILINE)
        if first and (tokens := first[0].split()[1:]) and all(map(TRIPLE.fullmatch, tokens)):
            raise DataError(f"{head.path}: {show(tokens[0])} {LIBFFM}")
        return Layout(Syntax(head.newline[0]))

    def column_names(self, files: Sequence[InputFile]) -> list[str]:
        return COLUMNS

    def resolve(self, files: Sequence[InputFile]) -> Resolved:
        features = dict(self.reading.declared)
        for name, feature in self.reading.features.items():
            column = feature.input_columns(name)[0]
            if column not in COLUMNS or feature.columns:
                raise UsageError(
                    f"LibSVM has the columns {', '.join(COLUMNS)}, which cannot be packed, and no "
                    f"{show(column)}.{suggest(column, COLUMNS)} To rename one, use column:"
                )
            if column in PAIR_FEATURES:
                if feature.type != PAIR_FEATURES[column].type or name not in features:
                    raise UsageError(f"LibSVM {column} are lists of {PAIR_FEATURES[column].type}.")
                features[name] = feature.model_copy(update={"repeated": not feature.sequence})
        return Resolved(self.reading.with_declared(features))

    def parse(self, path: str, layout: Layout, block: Block) -> Batch:
        rows = read_rows(path, layout, block, with_pairs=True)
        parsed = {}
        for name, feature in self.reading.features.items():
            column = feature.input_columns(name)[0]
            parsed[name] = rows.pairs.get(column) or parse_feature(
                name, feature, [rows.cells[column]], self.reading.options
            )
        return batch_of(parsed, Origin.of(rows.passage), rows.ledger, rows.pairs["ids"].faults)

    def profile(self, unit: Unit) -> Counter[str]:
        counts = Counter[str]()
        for span in unit.spans:
            for layout, block, _ in self.blocks(span):
                rows = read_rows(span.file.path, layout, block, with_pairs=False)
                labels = list_values(
                    rows.cells["label"], PAIR_FEATURES["values"], self.reading.options
                )
                queries = rows.cells["qid"]
                counts["rows"] += len(queries)
                counts["queries"] += int(np.count_nonzero(queries.stops > queries.starts))
                counts["several"] += int((np.diff(labels.array.offsets.to_numpy()) > 1).sum())
        return counts

    def infer(self, profile: Counter[str]) -> Resolved:
        features = {"label": Feature(type="float", separator="," if profile["several"] else None)}
        if profile["queries"]:
            features["qid"] = Feature(type="int64", required=profile["queries"] == profile["rows"])
        notes = ["several labels a row"] if profile["several"] else []
        return Resolved(self.reading.with_declared(features | PAIR_FEATURES), notes)


def read_rows(path: str, layout: Layout, block: Block, with_pairs: bool) -> Rows:
    room = count_occurrences(block.data, 0, block.size, COLON) + 1 if with_pairs else 0
    ids, values = scratch(room, np.int64), scratch(room, np.float32)
    rows, offsets = table(9, block.line_ends + 1), scratch(block.line_ends + 2, np.int64)
    count, blanks, comments = split_pairs(
        block.data, block.size, layout.syntax.newline, rows, offsets, ids, values
    )
    rows, offsets = rows[:, :count], offsets[: count + 1]
    label, query, bad = (Cells(block.data, rows[n], rows[n + 1]) for n in (LABEL, QUERY, BAD))
    faults = [Fault(np.flatnonzero(bad.stops), "values", lambda row: explain_pair(bad.text(row)))]
    return Rows(
        {"label": label, "qid": query},
        {
            name: Parsed(list_array(number_array(flat[: offsets[-1]]), offsets), faults)
            for name, flat in (("ids", ids), ("values", values))
        },
        passage_of(path, block, rows),
        Ledger(rows_read=count, skipped=Counter(blank_lines=blanks, comment_lines=comments)),
    )


def explain_pair(token: bytes) -> str:
    if TRIPLE.fullmatch(token):
        return f"{show(token)} {LIBFFM}"
    if token.startswith(b"qid:"):
        return f"{show(token)} is out of place or empty. qid:N stands right after the label."
    return f"{show(token)} is not index:value, an int64 and a number that fits float32."

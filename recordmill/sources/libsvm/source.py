"""LibSVM files as a source, with the columns `label`, `weight`, `qid`, `ids` and `values`."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from recordmill.core.batch import Batch, Origin, empty_batch, with_counts
from recordmill.core.ledger import Fault, Ledger
from recordmill.core.source import Profiled, Resolved, Span, Unit
from recordmill.schemas.errors import DataError, UsageError, counted, show, suggest
from recordmill.schemas.feature import Feature
from recordmill.sources.libsvm.columns import Rows, read_rows
from recordmill.sources.libsvm.first_token import shows_weights
from recordmill.sources.libsvm.pairing import pair_files
from recordmill.sources.libsvm.reasons import (
    LIBFFM,
    TRIPLE,
    WEIGHT_OR_PAIR,
    unclear_start,
    with_label_advice,
)
from recordmill.sources.libsvm.rows import ALL_ROWS, NO_ROWS, UNINDENTED_ROWS
from recordmill.sources.libsvm.side_values import SideColumns, SideFiles
from recordmill.sources.libsvm.sided import SIDE_TYPES, SidedSource, WithSides, first_row
from recordmill.sources.narrowing import Losses, measure_pairs
from recordmill.sources.text.blocks import Block
from recordmill.sources.text.features import Parsed, batch_of, parse_feature
from recordmill.sources.text.opening import Head
from recordmill.sources.text.row_bounds import Syntax
from recordmill.sources.text.source import Layout
from recordmill.sources.text.values import list_values
from recordmill.storage.listing import InputFile

PAIR_FEATURES = {
    "ids": Feature(type="int64", repeated=True),
    "values": Feature(type="float", repeated=True),
}
COLUMNS = ["label", "weight", "qid", *PAIR_FEATURES]
UNREAD = {
    column: f"{{count}} rows have a {column}, which is not in the records. "
    f"Add {column}: {{type: {kind}}} to the features, or use --exclude {column}."
    for column, kind in SIDE_TYPES.items()
}
TAKEN_AS_UNLABELLED = (
    "{count} rows begin with a pair, and were read as having no label, since none is required. "
    "If they begin with label:weight, add weight: {type: float} to the features."
)


@dataclass(frozen=True)
class LibsvmLayout(Layout):
    shows_weights: bool | None = False


class LibsvmSource(SidedSource[LibsvmLayout], Profiled):
    plans_from_all = True  # which number the queries

    def layout(self, head: Head) -> LibsvmLayout:
        if (tokens := first_row(head)[1:]) and all(map(TRIPLE.fullmatch, tokens)):
            raise DataError(f"{head.path}: {show(tokens[0])} {LIBFFM}")
        return LibsvmLayout(Syntax(head.newline[0]), shows_weights=shows_weights(head.text))

    @property
    def has_wide_values(self) -> bool:
        return self.reading.is_wide or any(each.dtype for each in self.readers("values"))

    @property
    def has_optional_label(self) -> bool:
        return any(each.may_be_absent and not each.is_list for each in self.readers("label"))

    def column_names(self, files: Sequence[InputFile]) -> list[str]:
        data, sides = pair_files(files)
        has_weights = (
            self.is_named("weight")
            or any(own.weights for own in sides.values())
            or any(shows_weights(head.text) for head in self.sample(data))
        )
        return [column for column in COLUMNS if column != "weight" or has_weights]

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
                kind = PAIR_FEATURES[column].type
                if name not in features:
                    raise UsageError(f"LibSVM {column} are lists. Split by qid or label instead.")
                if feature.type != kind:
                    raise UsageError(f"LibSVM {column} are lists of {kind}. Declare type: {kind}.")
                features[name] = features[name].model_copy(
                    update={"repeated": not feature.sequence}
                )
        return Resolved(self.reading.with_declared(features), warnings=self.unnamed_sides(files))

    def rows_in(self, span: Span, with_pairs: bool) -> Iterator[tuple[Rows, int]]:
        """The rows of each block, with the number of the file's bytes that they used up."""
        path = span.file.path
        if not isinstance(span.detail, WithSides):
            for layout, block, used in self.blocks(span):
                yield self.split_block(path, layout, block, with_pairs), used
            return
        files, text_detail, row, known = span.detail
        reader = self.side_reader(files)
        reader.check_unchanged()
        index = known or reader.index()
        columns = SideColumns(reader, index)
        for layout, block, used in self.blocks(span._replace(detail=text_detail)):
            rows = self.split_block(path, layout, block, with_pairs, bool(files.weights))
            refuse_two_values(rows, files)
            first, row = row, row + len(rows.raw)
            # Past the end of a side file, the rows are only counted for the error.
            if index.covers(row):
                yield rows._replace(cells=rows.cells | columns.cells(np.arange(first, row))), used
        reader.check_unchanged()
        if not known and not span.end_line:
            reader.check_length(index, path, row)

    def split_block(
        self,
        path: str,
        layout: LibsvmLayout,
        block: Block,
        with_pairs: bool,
        has_weight_file: bool = False,
    ) -> Rows:
        weighted = NO_ROWS
        if layout.shows_weights or (self.is_named("weight") and not has_weight_file):
            has_lists = any(feature.is_list for feature in self.readers("label"))
            weighted = UNINDENTED_ROWS if has_lists else ALL_ROWS
        elif layout.shows_weights is None and self.has_optional_label and not has_weight_file:
            raise DataError(f"{path}: the rows begin with a pair, not a label. {WEIGHT_OR_PAIR}")
        return read_rows(
            path, block, layout.syntax.newline, weighted, with_pairs, self.has_wide_values
        )

    def read(self, unit: Unit) -> Iterator[Batch]:
        for span in unit.spans:
            is_empty = True
            for rows, used in self.rows_in(span, with_pairs=True):
                is_empty = False
                yield with_counts(self.make_batch(rows), Ledger(bytes_read=used))
            if is_empty:
                yield empty_batch(self.reading.features, Ledger(skipped=Counter(empty_files=1)))

    def parse(self, path: str, layout: LibsvmLayout, block: Block) -> Batch:
        return self.make_batch(self.split_block(path, layout, block, with_pairs=True))

    def make_batch(self, rows: Rows) -> Batch:
        features = self.reading.features.items()
        parsed = {name: self.parse_column(name, feature, rows) for name, feature in features}
        ledger = rows.ledger
        for column, notice in UNREAD.items():
            if not self.is_named(column) and (count := int(np.count_nonzero(rows.has(column)))):
                ledger += Ledger(notices=Counter({notice: count}))
        if self.has_optional_label:
            unclear = rows.starting_with_pair()
            # An indented row plainly has an empty label.
            if count := int((rows.cells["label"].starts == rows.raw.starts)[unclear].sum()):
                ledger += Ledger(notices=Counter({TAKEN_AS_UNLABELLED: count}))
        return batch_of(parsed, Origin.of(rows.passage), ledger, rows.pairs["ids"].faults)

    def parse_column(self, name: str, feature: Feature, rows: Rows) -> Parsed:
        column = feature.input_columns(name)[0]
        if column == "values" and self.has_wide_values:
            # The list as a whole is measured when the steps are done, but not index by index.
            by_index = measure_pairs(column, rows.raw, has_zeros=False).measures[1:]
            return rows.pairs[column]._replace(losses=Losses(measures=by_index))
        if column == "values":
            return rows.pairs[column]._replace(
                losses=measure_pairs(column, rows.raw, rows.has_zeros)
            )
        if column in rows.pairs:
            return rows.pairs[column]
        cells = rows.cells[column]
        parsed = parse_feature(name, feature, [cells], self.reading.options)
        if column != "label" or feature.is_list or name not in self.reading.declared:
            return parsed
        faults: list[Fault] = [
            with_label_advice(fault, cells, name, feature.type) for fault in parsed.faults
        ]
        if parsed.column.null_count and not feature.may_be_absent:
            faults.append(unclear_start(rows.starting_with_pair(), rows.raw))
        return parsed._replace(faults=faults)

    def profile(self, unit: Unit) -> Counter[str]:
        counts = Counter[str]()
        for span in unit.spans:
            has_weight_file = isinstance(span.detail, WithSides) and span.detail.files.weights
            for rows, _ in self.rows_in(span, with_pairs=False):
                labels = list_values(
                    rows.cells["label"], PAIR_FEATURES["values"], self.reading.options
                )
                counts["rows"] += len(rows.raw)
                for column in SIDE_TYPES:
                    counts[column] += int(np.count_nonzero(rows.has(column)))
                counts["several"] += int((np.diff(labels.array.offsets.to_numpy()) > 1).sum())
                counts["unclear"] += 0 if has_weight_file else len(rows.starting_with_pair())
        return counts

    def infer(self, profile: Counter[str]) -> Resolved:
        if profile["weight"] and profile["unclear"] and not profile["several"]:
            raise DataError(
                f"some files have weights, and in others {counted(profile['unclear'], 'row')} may "
                "begin with label:weight or have no label. For label:weight, declare the features "
                "in a spec, with weight: {type: float, default: 1}. Otherwise convert them apart."
            )
        features = {"label": Feature(type="float", separator="," if profile["several"] else None)}
        for column, kind in SIDE_TYPES.items():
            if profile[column]:
                features[column] = Feature(type=kind, required=profile[column] == profile["rows"])
        notes = ["several labels a row"] * bool(profile["several"])
        notes += ["weights"] * bool(profile["weight"])
        return Resolved(self.reading.with_declared(features | PAIR_FEATURES), notes)


def refuse_two_values(rows: Rows, files: SideFiles) -> None:
    for column, own in (("qid", files.sizes), ("weight", files.weights)):
        if own and (has_value := rows.has(column)).any():
            raise DataError(
                f"{rows.passage.file}, line {rows.passage.lines[has_value.argmax()]}: the row has "
                f"a {column}, and {own[0].path} gives it another. Keep only one of the two."
            )

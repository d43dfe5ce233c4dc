"""JSON Lines files as a source."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from recordmill.core.batch import Batch, Origin
from recordmill.core.cells import padded
from recordmill.core.ragged import presence
from recordmill.core.source import Profiled, Reading, Resolved, Unit, count_absent
from recordmill.schemas.errors import DataError
from recordmill.schemas.feature import Feature, Features
from recordmill.schemas.formats import FORMATS
from recordmill.schemas.source_options import SourceOptions
from recordmill.sources.conform import conform, list_levels, wrapped
from recordmill.sources.inference.census import Census, infer_features, with_parents
from recordmill.sources.jsonl.columns import read_column
from recordmill.sources.jsonl.profile import census_of, columns_of, with_gaps
from recordmill.sources.jsonl.tree import read_tree
from recordmill.sources.partitions import (
    find_partitions,
    infer_partitions,
    partition_column,
    partition_names,
)
from recordmill.sources.text.blocks import Block
from recordmill.sources.text.features import Parsed, batch_of
from recordmill.sources.text.opening import Head
from recordmill.sources.text.row_bounds import Syntax
from recordmill.sources.text.source import Layout, TextSource
from recordmill.storage.listing import InputFile
from recordmill.storage.names import is_foreign

OTHER_JSON = [
    (rb"\s*\[\s*[{\]]", "one JSON array", "jq -c '.[]'"),
    (rb"\s*\{[ \t]*[\r\n]\s*\"", "JSON spread over several lines", "jq -c ."),
]


class JsonlSource(TextSource[Layout], Profiled):
    def is_wanted(self, path: str) -> bool:
        return not is_foreign(path, (*FORMATS["jsonl"].endings, ".json"))

    def head(self, file: BinaryIO, path: str) -> Head:
        # An array on one line may be too long for a head.
        file.seek(0)
        refuse_other_json(file.read(256), path)
        return super().head(file, path)

    def layout(self, head: Head) -> Layout:
        refuse_other_json(head.text, head.path)
        above = head.text.split(head.newline, self.reading.options.skip_lines or 0)[:-1]
        return Layout(Syntax(head.newline[0]), sum(map(len, above)) + len(above), len(above))

    def column_names(self, files: Sequence[InputFile]) -> list[str]:
        """Only those of the first lines."""
        census, reading = Census(), Reading(SourceOptions(), exclude=self.reading.exclude)
        for number, head in enumerate(self.sample(files)):
            block = Block(padded(head.text), len(head.text), 1, head.text.count(head.newline))
            try:
                census += census_of(
                    read_tree(head.path, head.newline[0], block), reading, (number,)
                )
            except DataError:  # too many to name, which is no obstacle to reading declared ones
                return []
        fields = columns_of(census).fields
        own = sorted(fields, key=lambda name: fields[name].first)
        return list(dict.fromkeys([*own, *partition_names(files, self.reading.options)]))

    def listed_features(self, files: Sequence[InputFile]) -> Features:
        return infer_partitions(files, self.reading.options)

    def parse(self, path: str, layout: Layout, block: Block) -> Batch:
        tree, features = read_tree(path, layout.syntax.newline, block), self.reading.features
        names = [column for name, each in features.items() for column in each.input_columns(name)]
        parents = frozenset(
            p for n in [*names, *self.reading.exclude] for p in with_parents(n)[:-1]
        )
        partitions, found = find_partitions(path, self.reading.options), set()

        def read(name: str, feature: Feature) -> Parsed:
            own = read_column(tree, name, feature, parents, self.reading.options)
            if name in partitions:
                folder = partition_column(partitions[name], len(tree))
                choices = np.arange(len(tree)) + len(tree) * presence(own.column)
                both = pa.concat_arrays([wrapped(folder, list_levels(feature)), own.column])
                own = own._replace(column=both.take(choices))
            if own.faults or own.column.null_count < len(tree):
                found.add(name)
            return own

        parsed = conform(read, features, self.reading.options)
        absent = count_absent(features, found, tree.ledger.rows_read)
        return batch_of(parsed, Origin.of(tree.passage), replace(tree.ledger, absent=absent))

    def profile(self, unit: Unit) -> Census:
        census = Census()
        for number, span in enumerate(unit.spans):
            partitions = find_partitions(span.file.path, self.reading.options)
            census += Census(excluded=frozenset(partitions.keys() & self.reading.exclude))
            for layout, block, _ in self.blocks(span):
                tree = read_tree(span.file.path, layout.syntax.newline, block)
                seen = census_of(tree, self.reading, (unit.number, number))
                census += with_gaps(seen, tree, self.reading.options)
                if tree.ledger.rejects and not census.first_reject:
                    census = replace(census, first_reject=str(tree.ledger.rejects[0]))
        return census

    def infer(self, profile: Census) -> Resolved:
        if profile.first_reject and not profile.rows:
            raise DataError(f"{profile.first_reject} No other line is a JSON object either.")
        features, warnings = infer_features(columns_of(profile), self.reading.exclude)
        return Resolved(self.reading.with_declared(features), warnings=warnings)


def refuse_other_json(start: bytes, path: str) -> None:
    for pattern, kind, command in OTHER_JSON:
        if re.match(pattern, start):
            raise DataError(
                f"{path} is {kind}, and JSON Lines has one object on each line. "
                f"Convert it first, as with: {command} FILE > data.jsonl"
            )

"""Choosing the side files that a job uses, and giving each span its place in them."""

import re
from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from recordmill.core.source import Span
from recordmill.schemas.feature import Feature, FeatureType
from recordmill.sources.libsvm.columns import read_rows
from recordmill.sources.libsvm.pairing import column_of, find_owners, pair_files
from recordmill.sources.libsvm.rows import NO_ROWS
from recordmill.sources.libsvm.side_values import SideFiles, SideIndex, SideReader
from recordmill.sources.text.blocks import read_range
from recordmill.sources.text.opening import Head
from recordmill.sources.text.source import SAMPLED_FILES, L, TextSource
from recordmill.storage.listing import InputFile, Listing, list_data_and_side_files
from recordmill.storage.names import link_target, uncompressed_name
from recordmill.storage.side_files import COLUMN_OF, data_paths, left_out

SIDE_TYPES: dict[str, FeatureType] = {"weight": "float", "qid": "int64"}


class WithSides(NamedTuple):
    """The detail of a span whose file has side files. A scan fills in all but `files`."""

    files: SideFiles
    text_detail: Any = None
    first_row: int = 0
    marks: SideIndex | None = None


class SidedSource(TextSource[L]):
    def readers(self, column: str) -> list[Feature]:
        features = self.reading.features.items()
        return [feature for name, feature in features if feature.input_columns(name)[0] == column]

    def is_named(self, column: str) -> bool:
        return bool(self.readers(column)) or column in self.reading.exclude

    def takes(self, column: str) -> bool:
        """Whether the job reads this column, or will once its features are inferred."""
        is_inferred = not self.reading.declared and column not in self.reading.exclude
        return is_inferred or bool(self.readers(column))

    def list_inputs(self, output: str | None = None) -> Listing:
        """The side files that are used, and then the data."""
        listing, side_files = list_data_and_side_files(
            self.storage, self.reading.options.paths, output, self.is_wanted, link_target
        )
        owners = find_owners((side.path for side in side_files), listing.files)
        used = []
        for side in side_files:
            column, own = column_of(side.path), owners.get(side.path, [])
            if column is None:
                listing.skip_side_file(side.path, "LibSVM rows have no column for them.")
            elif not self.takes(column) and column in self.reading.exclude:
                listing.skip_side_file(side.path, None)
            elif cause := self.why_unused(side.path, column, own):
                listing.skip_side_file(side.path, cause)
            else:
                used.append(InputFile(*side, own[0].split))
        listing.files[:0] = used
        return listing

    def why_unused(self, path: str, column: str, owners: Sequence[InputFile]) -> str | None:
        if not owners:
            return (
                f"{data_paths(path)[0]} is not among the inputs. A side file has the whole name "
                "of its data file, and then its own ending."
            )
        if column == "qid" and any(map(has_query, self.sample(owners))):
            return "the rows have a qid of their own, which is used."
        if not self.takes(column):
            return f"add {column}: {{type: {SIDE_TYPES[column]}}} to the features."
        return None

    def unnamed_sides(self, files: Sequence[InputFile]) -> list[str]:
        """LightGBM finds side files by itself, so its users may expect the same here."""
        data, sides = pair_files(files)
        named = {path for some in self.reading.options.paths.values() for path in some}
        alone = [file for file in data if file.path in named and file.path not in sides]
        warnings = []
        for file, (ending, column) in product(alone[:SAMPLED_FILES], COLUMN_OF.items()):
            path = uncompressed_name(file.path) + ending
            is_there = path not in named and self.storage.info(path)
            if is_there and not self.why_unused(path, column, [file]):
                warnings += left_out(path, "it is not among the inputs. Name it too.")
        return warnings

    def plan(self, files: Sequence[InputFile]) -> Iterable[tuple[Span, ...]]:
        data, sides = pair_files(files)
        for spans in super().plan(data):
            yield tuple(
                span._replace(detail=WithSides(own)) if (own := sides.get(span.file.path)) else span
                for span in spans
            )

    def scan(self, span: Span) -> Any:
        """With side files, also the number of rows from each place where a span may start."""
        found = super().scan(span)
        if not isinstance(span.detail, WithSides):
            return found
        counts, path = {}, span.file.path
        with self.storage.open(path) as file:
            syntax = self.layout_again(self.head(file, path)).syntax
            for start, crossing in found[2].items() if found else ():
                block = read_range(file, start, crossing.exit, 1, syntax)
                counts[start] = len(read_rows(path, block, syntax.newline, NO_ROWS, False).raw)
        return found, counts

    def align(self, scanned: Sequence[tuple[Span, Any]]) -> Iterable[Span]:
        first = scanned[0][0]
        if not isinstance(first.detail, WithSides):
            return super().align(scanned)
        files = first.detail.files
        spans = list(super().align([(span, found) for span, (found, _) in scanned]))
        if spans[0].detail is None:
            return [spans[0]._replace(detail=WithSides(files))]
        counts = {start: count for _, (_, own) in scanned for start, count in own.items()}
        *starts, rows = np.cumsum([0, *(counts[span.start] for span in spans)]).tolist()
        reader = self.side_reader(files)
        reader.check_length(index := reader.index(), first.file.path, rows)
        return [
            span._replace(detail=WithSides(files, span.detail, row, index.from_row(row)))
            for span, row in zip(spans, starts, strict=True)
        ]

    def side_reader(self, files: SideFiles) -> SideReader:
        return SideReader(files, self.storage, self.reading.options.encoding, self.unit_bytes)


def first_row(head: Head) -> list[bytes]:
    found = re.search(rb"^[ \t]*[^#\s][^#\r\n]*", head.text.replace(b"\r", b"\n"), re.MULTILINE)
    return found[0].split() if found else []


def has_query(head: Head) -> bool:
    return any(token.startswith(b"qid:") for token in first_row(head)[:2])

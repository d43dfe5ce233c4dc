"""Plain text as a source: each line, paragraph or file is a row with the column `text`."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa

from recordmill.core.batch import Batch, Origin, Passage
from recordmill.core.cells import Cells, padded
from recordmill.core.columns import column_index
from recordmill.core.ledger import Ledger
from recordmill.core.ragged import binary_array
from recordmill.core.source import Resolved, Scanned, Span, Unit
from recordmill.core.weights import even_cuts, most_rows
from recordmill.schemas.errors import DataError, UsageError, show
from recordmill.schemas.feature import Feature
from recordmill.schemas.limits import MAX_ROW_BYTES
from recordmill.sources.text.features import batch_of, parse_feature
from recordmill.sources.text.line_count import count_lines
from recordmill.sources.text.opening import Head, read_head, text_stream
from recordmill.storage.listing import InputFile
from recordmill.storage.names import is_foreign

COLUMN = "text"
# Beside a table these are notes, but here they are the data.
DOCUMENT_ENDINGS = (".md", ".rst", ".html", ".log", ".py", ".sh")
# What a row ends with, and so where a file may be cut.
ROW_ENDS = {"line": rb"\n", "paragraph": rb"\n[ \t\r\v\f]*\n"}


class Text(NamedTuple):
    """Whole rows of one file, from line `line`, with LF for each line end."""

    path: str
    line: int
    content: bytes


class Rows(NamedTuple):
    starts: np.ndarray
    stops: np.ndarray
    lines: np.ndarray
    skipped: Counter[str]


class DocumentSource(Scanned):
    @property
    def unit(self) -> str:
        return self.reading.options.unit or "line"

    def is_wanted(self, path: str) -> bool:
        return not is_foreign(path, DOCUMENT_ENDINGS)

    def column_names(self, files: Sequence[InputFile]) -> list[str]:
        return [COLUMN]

    def resolve(self, files: Sequence[InputFile]) -> Resolved:
        if self.reading.options.header:
            raise UsageError("plain text has no header. To leave it out, use --skip-lines 1.")
        for name, feature in self.reading.features.items():
            for column in feature.input_columns(name):
                if column_index([COLUMN], column) is None:
                    raise UsageError(
                        f"plain text has the one column {COLUMN}, and no {show(column)}. To give "
                        f"a feature another name, declare column: {COLUMN}."
                    )
        features = self.reading.declared or {COLUMN: Feature(type="bytes")}
        return Resolved(self.reading.with_declared(features))

    def head(self, file: BinaryIO, path: str) -> Head:
        head = read_head(file, path, self.reading.options.encoding, takes_markup=True)
        return replace(head, newline=b"\n") if b"\n" in head.text else head

    def most_rows(self, files: Sequence[InputFile]) -> int:
        if self.unit == "file":
            return len(files)
        return sum(count_lines(self.storage, file.path, self.head) for file in files if file.size)

    def is_cut(self, file: InputFile) -> bool:
        return self.unit != "file" and super().is_cut(file)

    def scan(self, span: Span) -> Any:
        """Where a row begins in the range, the lines before that, and those of the whole range."""
        with self.storage.open(span.file.path) as file:
            head = self.head(file, span.file.path)
            if not head.is_seekable or head.newline != b"\n":
                return None
            file.seek(span.start)
            content = file.read(span.stop - span.start)
        found = re.search(ROW_ENDS[self.unit], content) if span.start else None
        at = found.end() if found else None if span.start else head.mark_bytes
        return at, content.count(b"\n", 0, at), content.count(b"\n")

    def align(self, scanned: Sequence[tuple[Span, Any]]) -> Iterable[Span]:
        file, line, cuts = scanned[0][0].file, 1, []
        if scanned[0][1] is None:
            return [Span(file, 0, file.size)]
        for span, (at, before, lines) in scanned:
            if at is not None and span.start + at < file.size:
                cuts.append((span.start + at, line + before))
            line += lines
        ends = pairwise([*cuts, (file.size, 0)])
        return [Span(file, start, stop, line) for (start, line), (stop, _) in ends]

    def read(self, unit: Unit) -> Iterator[Batch]:
        held, size, used = list[Text](), 0, 0
        for span in unit.spans:
            for text, own in self.texts_in(span):
                if size >= self.unit_bytes:
                    yield from self.batches(held, used)
                    held, size, used = [], 0, 0
                held.append(text)
                size, used = size + len(text.content), used + own
        yield from self.batches(held, used)

    def texts_in(self, span: Span) -> Iterator[tuple[Text, int]]:
        """At least one, each with the number of the file's bytes that it used up."""
        path, line, used = span.file.path, span.detail or 1, span.start
        with self.storage.open(path) as file:
            head = self.head(file, path)
            with text_stream(file, head) as stream:
                if span.detail:
                    stream.seek(span.start)
                left = span.stop - span.start if span.detail else None
                for content in self.blocks(stream, left, head.newline):
                    if content is None:
                        raise self.too_long(path, line)
                    if is_last := 0 < span.end_line <= line + content.count(b"\n"):
                        unread = content.split(b"\n", span.end_line - line)[-1]
                        content = content[: len(content) - len(unread)]
                    skipped = max((self.reading.options.skip_lines or 0) + 1 - line, 0)
                    *above, rest = content.split(b"\n", skipped)
                    rest = rest if len(above) == skipped else b""
                    yield Text(path, line + len(above), rest), (now := file.tell()) - used
                    line, used = line + content.count(b"\n"), now
                    if is_last:
                        return

    def blocks(self, stream: Any, left: int | None, newline: bytes) -> Iterator[bytes | None]:
        """Whole rows, from `left` bytes of the stream or from all. None is for one too long."""
        # The pattern reads the same from either end, so the last row's end is its first match.
        row_end, kept = re.compile(ROW_ENDS.get(self.unit, rb"(?!)")), b""
        while len(kept) <= MAX_ROW_BYTES:
            most = max(2 * self.unit_bytes if left is not None else self.unit_bytes, len(kept))
            content = stream.read(most if left is None else min(most, left))
            left = None if left is None else left - len(content)
            kept += content if newline == b"\n" else content.replace(newline, b"\n")
            if left == 0 or not content:
                yield with_line_feeds(kept)
                return
            may_cut = self.unit != "file" and len(kept) >= self.unit_bytes
            if may_cut and (found := row_end.search(kept[::-1])):
                end = len(kept) - found.start()
                yield with_line_feeds(kept[:end])
                kept = kept[end:]
        yield None

    def batches(self, texts: Sequence[Text], used: int) -> Iterator[Batch]:
        data = padded(b"".join(text.content for text in texts))
        passages, raws, skipped, at = [], [], Counter[str](), 0
        for text in texts:
            rows = self.rows_of(text)
            starts, stops = ((each + at).astype(np.int32) for each in (rows.starts, rows.stops))
            raws.append(Cells(data, starts, stops))
            passages.append(Passage(text.path, rows.lines, raws[-1]))
            skipped, at = skipped + rows.skipped, at + len(text.content)
        starts = np.concatenate([raw.starts for raw in raws])
        stops = np.concatenate([raw.stops for raw in raws])
        origin, ledger = Origin.of(*passages), Ledger(bytes_read=used, skipped=skipped)
        features = self.reading.features
        for start, stop in pairwise(even_cuts(len(starts), most_rows(features))):
            cells = Cells(data, starts[start:stop], stops[start:stop])
            parsed = {
                name: parse_feature(
                    name, each, [cells] * len(each.input_columns(name)), self.reading.options
                )
                for name, each in features.items()
            }
            own = origin.take(np.arange(start, stop))
            yield batch_of(parsed, own, ledger + Ledger(rows_read=stop - start))
            ledger = Ledger()

    def rows_of(self, text: Text) -> Rows:
        if self.unit == "file" or not text.content:
            count = int(bool(text.content) and not text.content.isspace())
            is_empty = not count and (text.line == 1 or self.unit == "file")
            starts, stops, lines = np.array([[0], [len(text.content)], [0]])[:, :count]
            rows = Rows(starts, stops, lines, +Counter(empty_files=int(is_empty)))
        else:
            rows = lines_of(text, as_paragraphs=self.unit == "paragraph")
        for line in rows.lines[rows.stops - rows.starts > MAX_ROW_BYTES][:1].tolist():
            raise self.too_long(text.path, line)
        return rows

    def too_long(self, path: str, line: int) -> DataError:
        place = path if self.unit == "file" else f"{path}, line {line}"
        fix = "Check that the file has line breaks" if self.unit == "line" else "Use --unit line"
        return DataError(
            f"{place}: the {self.unit} is longer than the limit of {MAX_ROW_BYTES >> 20} MiB. "
            f"{fix}."
        )


def with_line_feeds(content: bytes) -> bytes:
    return content.replace(b"\r\n", b"\n") if b"\r" in content else content


def lines_of(text: Text, as_paragraphs: bool) -> Rows:
    """Lines of nothing but white space are no rows, and part paragraphs."""
    import pyarrow.compute as pc

    data = np.frombuffer(text.content, np.uint8)
    stops = np.flatnonzero(data == ord("\n"))
    stops = stops if text.content.endswith(b"\n") else np.append(stops, len(data))
    offsets = np.concatenate([[0], np.minimum(stops + 1, len(data))])
    is_blank = pc.ascii_is_space(binary_array(data, offsets).view(pa.large_string()))
    firsts = lasts = np.flatnonzero(~is_blank.to_numpy(zero_copy_only=False))
    if not as_paragraphs:
        skipped = Counter(blank_lines=len(stops) - len(firsts))
        return Rows(offsets[firsts], stops[lasts], firsts + text.line, skipped)
    firsts = firsts[np.diff(firsts, prepend=-2) > 1]
    lasts = lasts[np.diff(lasts, append=len(stops) + 1) > 1]
    return Rows(offsets[firsts], stops[lasts], firsts + text.line, Counter())

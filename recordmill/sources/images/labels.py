"""Labels that stand in files: lists of "filename label" lines, and a CSV."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from recordmill.core.columns import column_index
from recordmill.core.source import Reading, Resolved, Span, Unit
from recordmill.schemas.errors import UsageError, show, suggest
from recordmill.schemas.feature import Feature
from recordmill.schemas.formats import FORMATS
from recordmill.schemas.images import Images
from recordmill.sources.csv.rows import read_rows
from recordmill.sources.csv.source import CsvSource
from recordmill.sources.images.folders import is_split_like
from recordmill.sources.text.opening import read_head, text_stream
from recordmill.storage.listing import InputFile
from recordmill.storage.protocol import Storage

LIST_ENDING = "_labels.txt"
IMAGE_ENDINGS = FORMATS["images"].endings
IMAGE_NAME = rf".*(?:{'|'.join(map(re.escape, IMAGE_ENDINGS))})"
# The name ends with its last image ending, so both it and the label may hold spaces.
LINE_FORMS = [
    re.compile(rf'"?({IMAGE_NAME})"?(?:[\s,;|]+"?(.*?)"?)?', re.IGNORECASE),
    re.compile(r'"?(.*?)"?\s+(\S+)'),
    re.compile(r'"?([^,;|]*?)"?[,;|]"?(.*?)"?'),
    re.compile(r"(.*)()"),
]
# The empty cells that a spreadsheet leaves at the end of a line, read from that end.
EMPTY_CELLS = re.compile(r'(?:(?:"")?[\s,;|])*')
NUMBER_AND_COMMENT = re.compile(r"([-+.\d]+)\s+#.*")
PATH_COLUMNS = ["path", "filepath", "file_path", "image_path", "filename", "file_name", "file"]
PATH_COLUMNS += ["image", "image_name", "image_id"]
LABEL_COLUMNS = ["label", "class", "class_name", "category", "labels", "target"]
SPLIT_COLUMN = "split"


class LabelRow(NamedTuple):
    file: InputFile
    line: int
    raw: bytes
    name: str = ""
    label: str = ""
    split: str = ""
    cells: Mapping[str, bytes] = {}
    problem: str | None = None


@dataclass
class LabelFile:
    rows: list[LabelRow] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)


def read_list(file: InputFile, storage: Storage, encoding: str | None) -> LabelFile:
    with storage.open(file.path) as opened:
        head = read_head(opened, file.path, encoding)
        with text_stream(opened, head) as stream:
            lines = stream.read().splitlines()
    found = LabelFile()
    for number, raw in enumerate(lines, 1):
        # Lists joined with `cat` keep their byte order marks, and DOS ends a file with Ctrl-Z.
        text = raw.decode("utf-8", "surrogateescape").strip("\ufeff\x1a").strip()
        text = text[: len(text) - len(EMPTY_CELLS.findall(text[::-1])[0])]
        if not text:
            found.skipped["blank_lines"] += 1
            continue
        name, label = next(filter(None, (form.fullmatch(text) for form in LINE_FORMS))).groups("")
        if commented := NUMBER_AND_COMMENT.fullmatch(label):
            label = commented[1]
        found.rows.append(LabelRow(file, number, raw, name, label))
    return found


def no_rows(file: InputFile) -> UsageError:
    return UsageError(f"{file.path} is empty. It should have a row for each image.")


def image_options(reading: Reading) -> Images:
    return reading.own["images"] or Images()


class LabelTable:
    """A CSV with a row for each image, read as any other CSV is."""

    def __init__(self, file: InputFile, reading: Reading, storage: Storage) -> None:
        self.file, options = file, image_options(reading)
        expected = [options.path_column, options.label_column, *PATH_COLUMNS, *LABEL_COLUMNS]
        hints = dict.fromkeys(filter(None, expected), Feature(type="bytes"))
        self.csv = CsvSource(Reading(reading.options, hints), storage)
        heads = self.csv.sample([file])
        if not heads:
            raise no_rows(file)
        top = heads[0].text.lstrip().splitlines()[0].decode("utf-8", "replace")
        is_open = reading.options.header is None and not reading.options.skip_after_header
        if is_open and re.match(rf"{IMAGE_NAME}\b", top, re.IGNORECASE):
            self.csv.reading = self.csv.reading.with_options(header=False)
        self.csv.reading = self.csv.resolve([file]).reading
        layout = self.csv.layout(heads[0])
        self.names: list[str] = self.csv.column_names([file])
        if not self.names:
            raise no_rows(file)
        self.path = self.column(options.path_column, PATH_COLUMNS) or self.names[0]
        self.label = self.column(options.label_column, LABEL_COLUMNS)
        self.split = self.column(None, [SPLIT_COLUMN])
        is_named = layout.header_text or reading.options.names
        if not is_named and len(self.names) > 2:
            third = [row[2].strip() for row in layout.sample if len(row) > 2]
            self.split = self.names[2] if all(map(is_split_like, third)) else None
        if not self.label and self.others and (len(self.others) == 1 or not is_named):
            self.label = self.others[0]

    @property
    def others(self) -> list[str]:
        return [name for name in self.names if name not in (self.path, self.label, self.split)]

    def column(self, declared: str | None, usual: Sequence[str]) -> str | None:
        for name in [declared] if declared else usual:
            if (index := column_index(self.names, name)) is not None:
                return self.names[index]
        if declared:
            raise UsageError(
                f"{self.file.path}: there is no column {show(declared)}."
                f"{suggest(declared, self.names)} Its columns are {', '.join(self.names)}."
            )
        return None

    def read(self) -> LabelFile:
        found = LabelFile()
        for layout, block, _ in self.csv.blocks(Span(self.file, 0, self.file.size)):
            indices = [layout.names.index(name) for name in self.names]
            rows = read_rows(self.file.path, layout, block, indices)
            found.skipped += rows.ledger.skipped
            for bad in rows.ledger.rejects:
                raw = bad.raw.encode()
                found.rows.append(LabelRow(self.file, bad.line or 0, raw, problem=bad.reason))
            for row, line in enumerate(rows.passage.lines.tolist()):
                cells = {layout.names[index]: rows.columns[index].text(row) for index in indices}
                name, label, split = (
                    cells.get(column or "", b"").decode("utf-8", "surrogateescape").strip()
                    for column in (self.path, self.label, self.split)
                )
                raw = rows.passage.raw.text(row)
                found.rows.append(LabelRow(self.file, line, raw, name, label, split, cells))
        return found

    def infer(self, columns: Sequence[str]) -> Resolved:
        """The features of these columns, and the source options that they need."""
        unwanted = [name for name in self.names if name not in columns]
        source = replace(self.csv, reading=replace(self.csv.reading, exclude=unwanted))
        unit = Unit(0, (Span(self.file, 0, self.file.size),))
        while True:
            found = source.infer(source.profile(unit))
            if found.reading.options == source.reading.options:
                kept = {
                    name: each for name, each in found.reading.declared.items() if name in columns
                }
                return found._replace(reading=found.reading.with_declared(kept))
            source = replace(source, reading=found.reading)

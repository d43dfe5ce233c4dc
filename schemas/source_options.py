"""The `source` section of a spec: which files to read, and how they are written."""

import codecs
import re
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from recordmill.schemas.column_names import expand_names
from recordmill.schemas.errors import show
from recordmill.schemas.formats import FORMATS
from recordmill.schemas.section import Section, SplitName, Strings, as_list, as_text_if_path

if TYPE_CHECKING:
    FormatName = str
else:
    FormatName = Literal[tuple(FORMATS)]

# Keys that only a reader of CSV can obey.
CSV_KEYS = ("escape", "names", "skip_after_header", "skip_footer")


class TableOptions(Section):
    """How files are written."""

    format: FormatName | None = Field(None, description="Detected when left out.")
    paths: Any = None  # each section has a form of its own
    delimiter: str | None = Field(None, description="What separates the cells of a CSV row.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark.")
    thousands: Literal[".", ",", " ", "'"] | None = Field(None, description="Groups digits.")
    encoding: str | None = Field(None, description="A text encoding, as Python names it.")
    header: bool | None = Field(None, description="Whether the first row names the columns.")
    names: list[str] | None = Field(
        None, description="The columns' names, in which I{1..13} stands for I1 to I13."
    )
    skip_lines: int | None = Field(None, ge=0, description="Lines above the header.")
    skip_after_header: int = Field(0, ge=0, description="Lines under the header, such as units.")
    skip_footer: int = Field(0, ge=0, description="Rows at the end of each file, such as totals.")
    skip_spaces: bool | None = Field(None, description="Drop spaces after each delimiter.")
    quoting: bool = Field(True, description="Whether a cell may stand in double quotes.")
    escape: str | None = Field(None, description="What stands before a quote inside a cell.")
    missing: Strings = Field([], description="Cells that count as missing in every column.")

    @field_validator("delimiter")
    @classmethod
    def _need_literal_delimiter(cls, delimiter: str | None) -> str | None:
        if delimiter is None:
            return None
        literal = "\t" if delimiter == "tab" else delimiter.replace(r"\t", "\t")
        if not literal or re.search('["\r\n\ud800-\udfff]', literal):
            raise ValueError(f"{show(delimiter)} is empty, or holds a quote or a line end")
        # Such as `comma` and `\s+`, which are surely not meant letter for letter.
        if re.fullmatch(r"[a-zA-Z]{2,}|\\.+", literal):
            raise ValueError(
                f"{show(delimiter)} is a name or a pattern. Give the characters themselves, "
                'such as "::", or " " for runs of spaces, or the word tab'
            )
        return literal

    @field_validator("escape")
    @classmethod
    def _need_one_mark(cls, escape: str | None) -> str | None:
        escape = "\\" if escape in ("backslash", "\\\\") else escape
        if escape == '"':
            raise ValueError('a quote written as "" is always understood. Leave escape out')
        if escape is not None and not re.fullmatch(r"[\\!#$%&*/?@^`~]", escape):
            raise ValueError(f"{show(escape)} is not the word backslash, or one of \\!#$%&*/?@^`~")
        return escape

    @field_validator("names", mode="before", json_schema_input_type=str | list[str] | None)
    @classmethod
    def _split_at_commas(cls, names: Any) -> Any:
        return [name.strip() for name in names.split(",")] if isinstance(names, str) else names

    @field_validator("names")
    @classmethod
    def _need_distinct_names(cls, names: list[str] | None) -> list[str] | None:
        if names is not None:
            expand_names(names)
        return names

    @model_validator(mode="after")
    def _refuse_contradictions(self) -> Self:
        if self.escape and self.escape in (self.delimiter or ""):
            raise ValueError("the escape character is part of the delimiter. Leave escape out")
        if self.skip_after_header and (self.header is False or (self.names and not self.header)):
            raise ValueError(
                "skip_after_header needs a header. If the file has one, use --header; "
                "if not, skip its first lines with --skip-lines instead"
            )
        return self

    @field_validator("encoding")
    @classmethod
    def _need_known_encoding(cls, encoding: str | None) -> str | None:
        try:
            b"\0\0\0\0".decode(encoding or "utf-8", "replace")
            return encoding and codecs.lookup(encoding).name.removesuffix("-sig")
        except (LookupError, UnicodeError):
            raise ValueError(f"unknown encoding {show(encoding or '')}; try cp1252") from None


class SourceOptions(TableOptions):
    paths: dict[SplitName, Strings] = Field(
        {}, description="Files, folders and globs: a list for train, or lists by split."
    )
    unit: Literal["line", "paragraph", "file"] | None = Field(
        None, description="What a row of plain text is; a line by default."
    )
    limit: int | None = Field(
        None, ge=1, lt=2**63, description="Read only the first so many rows of each split."
    )

    @field_validator("paths", mode="before", json_schema_input_type=Strings | dict[str, Strings])
    @classmethod
    def _default_to_train(cls, paths: Any) -> Any:
        def as_texts(some: Any) -> Any:
            some = as_list(as_text_if_path(some))
            return list(map(as_text_if_path, some)) if isinstance(some, list | tuple) else some

        by_split = paths if isinstance(paths, dict) else {"train": paths}
        return {split: as_texts(some) for split, some in by_split.items()}

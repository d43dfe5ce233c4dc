"""The `source` section of a spec: which files to read, and how they are written."""

import codecs
from typing import TYPE_CHECKING, Any, Literal

from pydantic import Field, field_validator

from recordmill.schemas.errors import show
from recordmill.schemas.formats import FORMATS
from recordmill.schemas.section import Section, SplitName, Strings, as_list, as_text_if_path

if TYPE_CHECKING:
    FormatName = str
else:
    FormatName = Literal[tuple(FORMATS)]


class SourceOptions(Section):
    format: FormatName | None = Field(None, description="Detected when left out.")
    paths: dict[SplitName, Strings] = Field(
        {}, description="Files, folders and globs: a list for train, or lists by split."
    )
    delimiter: str | None = Field(None, description="What separates the cells of a CSV row.")
    decimal: Literal[".", ","] | None = Field(None, description="The decimal mark.")
    thousands: Literal[".", ",", " ", "'"] | None = Field(None, description="Groups digits.")
    encoding: str | None = Field(None, description="A text encoding, as Python names it.")
    header: bool | None = Field(None, description="Whether the first row names the columns.")
    skip_lines: int | None = Field(None, ge=0, description="Lines above the header.")
    skip_spaces: bool | None = Field(None, description="Drop spaces after each delimiter.")
    quoting: bool = Field(True, description="Whether a cell may stand in double quotes.")
    missing: Strings = Field([], description="Cells that count as missing in every column.")

    @field_validator("paths", mode="before", json_schema_input_type=Strings | dict[str, Strings])
    @classmethod
    def _default_to_train(cls, paths: Any) -> Any:
        def as_texts(some: Any) -> Any:
            some = as_list(as_text_if_path(some))
            return list(map(as_text_if_path, some)) if isinstance(some, list | tuple) else some

        by_split = paths if isinstance(paths, dict) else {"train": paths}
        return {split: as_texts(some) for split, some in by_split.items()}

    @field_validator("delimiter")
    @classmethod
    def _need_one_byte(cls, delimiter: str | None) -> str | None:
        delimiter = "\t" if delimiter in ("tab", r"\t") else delimiter
        if delimiter is not None and (len(delimiter.encode()) != 1 or delimiter in '"\r\n'):
            raise ValueError(f"{show(delimiter)} is not one ASCII character, or the word tab")
        return delimiter

    @field_validator("encoding")
    @classmethod
    def _need_known_encoding(cls, encoding: str | None) -> str | None:
        try:
            b"\0\0\0\0".decode(encoding or "utf-8", "replace")
            return encoding and codecs.lookup(encoding).name.removesuffix("-sig")
        except (LookupError, UnicodeError):
            raise ValueError(f"unknown encoding {show(encoding or '')}; try cp1252") from None

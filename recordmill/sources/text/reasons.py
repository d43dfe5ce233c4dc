"""Why a cell is not of its feature's type, and what would settle it.

`alike_cells.py` relies on what a reason can depend on.
"""

import json
import re

from recordmill.schemas.errors import show
from recordmill.schemas.feature import LAST_SECOND, Feature
from recordmill.schemas.source_options import SourceOptions
from recordmill.sources.text.marks import readings_of

NUMBER = re.compile(rb"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*")
WHOLE_NUMBER = re.compile(rb"\s*[-+]?\d+(\.0*)?\s*")
NUMBER_WITH_MARKS = re.compile(rb"\s*[-+]?\d+(([,.' ]|\xc2\xa0|\xe2\x80\xaf)\d+)+\s*")
NUMBER_LIST = re.compile(rb"\[[-+\d.eE\s,]*\]|-?[\d.]+(?:([,;| ]) ?-?[\d.]+)(?:\1 ?-?[\d.]+)*")
CUT_LIST = re.compile(rb"\s*\[.*[\s,]\.\.\.[\s,].*\]\s*", re.DOTALL)
TOTAL = re.compile(rb"\s*(grand |sub-?)?(totals?|sum)\s*:?\s*", re.IGNORECASE)


def is_total(text: bytes) -> bool:
    return TOTAL.fullmatch(text) is not None


def explain_cell(text: bytes, name: str, feature: Feature, options: SourceOptions) -> str:
    if feature.is_list and not feature.columns:
        return explain_list(text, feature)
    if feature.type == "bool":
        cause = f"{show(text)} is not a bool: true or false, yes or no, 1 or 0."
        return f"{cause} To keep it, declare type: bytes."
    has_marks = NUMBER_WITH_MARKS.fullmatch(text) and not feature.format
    readings = readings_of([text], options) if has_marks else []
    fixes = [f"Use {', or '.join(map(str, readings))}."] if readings else []
    if feature.type == "timestamp":
        layout = show(feature.format) if feature.format else "ISO 8601; set format for another"
        return " ".join([f"{show(text)} is not a timestamp in the format {layout}.", *fixes])
    if feature.type == "int64" and any(each.decimal.encode() in text for each in readings):
        fixes.append("A fraction also needs type: float.")
    cause = f"{show(text)} is not {'an int64' if feature.type == 'int64' else 'a float'}."
    if not name:  # a point of a wide series, which can be neither a list nor text
        return " ".join([cause, *fixes])
    if not feature.columns and (listed := NUMBER_LIST.fullmatch(text.strip())):
        fixes.append(f"If it is a list, declare separator: {show(listed[1] or ',')}.")
    return " ".join([cause, *(fixes or [as_text_fix(name, feature)])])


def as_text_fix(name: str, feature: Feature) -> str:
    if feature.column or feature.columns:
        return f"If the column is text, give the feature {name} type: bytes."
    key = name if name.isidentifier() else json.dumps(name, ensure_ascii=False)
    return (
        f"If the column is text, write {key}: {{type: bytes}} in the spec. "
        "`recordmill infer` prints a whole one to edit."
    )


def skipping_flag(count: int, is_last: bool, options: SourceOptions) -> str:
    """The option that leaves out `count` more at one end of a file than are left out now."""
    if is_last:
        return f"--skip-footer {options.skip_footer + count}"
    if options.header is False or (options.names and not options.header):
        return f"--skip-lines {(options.skip_lines or 0) + count}"
    return f"--skip-after-header {options.skip_after_header + count}"


def end_row_hint(text: bytes, is_last: bool, options: SourceOptions) -> str:
    if NUMBER_WITH_MARKS.fullmatch(text) or CUT_LIST.fullmatch(text):
        return ""
    row = "last row and holds totals" if is_last else "first row and holds units"
    return f" If this is the file's {row}, use {skipping_flag(1, is_last, options)} instead."


def explain_encoding(text: bytes, options: SourceOptions) -> str:
    if options.format in ("parquet", "tfrecord"):
        return f"{show(text)} is not UTF-8. To keep its bytes whole, leave out separator."
    return f"{show(text)} is not UTF-8. Name the encoding, as in --encoding cp1252."


def explain_time(text: bytes, is_too_far: bool, feature: Feature) -> str:
    """Why a time is out of range, or else why it could be a number or a month."""
    if not is_too_far:
        return (
            f'{show(text)} could be a month or seconds since 1970. Declare format: "%Y.%m" for '
            "the first, or unit: s for the second."
        )
    if not feature.unit:
        return f"{show(text)} is too large for int64. To keep it, declare type: bytes."
    if not feature.format and NUMBER.fullmatch(text) and abs(float(text)) >= LAST_SECOND:
        return (
            f"{show(text)} is beyond the year 9999, since a number is read as seconds. If the "
            "column holds a finer unit, leave out unit, which keeps its numbers as they are."
        )
    return f"{show(text)} is beyond what int64 holds in {feature.unit}. Declare a coarser unit."


def explain_cut_list(text: bytes) -> str:
    return (
        f'{show(text)} has lost the values for which "..." stands. Save the table again with each '
        "array as a list, as .tolist() gives it."
    )


def explain_list(text: bytes, feature: Feature) -> str:
    if CUT_LIST.fullmatch(text):
        return explain_cut_list(text)
    cause = f"{show(text)} is not a list of {feature.type}{first_misfit(text, feature)}."
    if feature.type == "bytes":
        return (
            f"{cause} Between brackets, every item or none must be a text in quotes. To keep the "
            "cell as one text, leave out separator, repeated and sequence."
        )
    if feature.type in ("int64", "float"):
        items = list_items(text, feature)
        if feature.type == "int64" and all(map(NUMBER.fullmatch, items)):
            return f"{cause} To keep it, declare type: float."
        listed = NUMBER_LIST.fullmatch(text.strip())
        if listed and (mark := listed[1] or b",").decode() != (feature.separator or ","):
            return f"{cause} Declare separator: {show(mark)}."
    return cause


def list_items(text: bytes, feature: Feature) -> list[bytes]:
    items = text.strip().removeprefix(b"[").removesuffix(b"]")
    separator = (feature.separator or ",").encode()
    is_spaced = not separator.strip() or (items != text.strip() and separator not in items)
    return items.split(None if is_spaced else separator)


def first_misfit(text: bytes, feature: Feature) -> str:
    if feature.type not in ("int64", "float"):
        return ""
    fits = WHOLE_NUMBER if feature.type == "int64" else NUMBER
    misfits = (item for item in list_items(text, feature) if not fits.fullmatch(item))
    return next((f" ({show(item)})" for item in misfits), "")

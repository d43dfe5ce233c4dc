"""Why a cell is not of its feature's type, and what would settle it."""

import json
import re

from recordmill.schemas.errors import show
from recordmill.schemas.feature import Feature
from recordmill.schemas.source_options import SourceOptions

NUMBER = re.compile(rb"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*")
WHOLE_NUMBER = re.compile(rb"\s*[-+]?\d+(\.0*)?\s*")
NUMBER_WITH_MARKS = re.compile(rb"\s*[-+]?\d+([,.' ]\d+)+\s*")


def explain_cell(text: bytes, column: str, feature: Feature, options: SourceOptions) -> str:
    if feature.is_list and not feature.columns:
        return f"{show(text)} is not a list of {feature.type}{first_misfit(text, feature)}."
    if feature.type == "bool":
        return f"{show(text)} is not a bool: true or false, yes or no, 1 or 0."
    if feature.type == "timestamp":
        layout = show(feature.format) if feature.format else "ISO 8601; set format for another"
        return f"{show(text)} is not a timestamp in the format {layout}."
    cause = f"{show(text)} is not {'an int64' if feature.type == 'int64' else 'a float'}."
    if NUMBER_WITH_MARKS.fullmatch(text):
        mark = "." if options.decimal == "," else ","
        mark = mark if mark.encode() in text else re.findall(r"[,.' ]", text.decode().strip())[0]
        fixes = [f'--thousands "{mark}" if it groups digits']
        fixes += [f'--decimal "{mark}" if it is the decimal mark'] if mark in ",." else []
        return f'{cause} For the "{mark}", use {", or ".join(fixes)}.'
    key = column if column.isidentifier() else json.dumps(column, ensure_ascii=False)
    return (
        f"{cause} If the column is text, write {key}: {{type: bytes}} in the spec. "
        "`recordmill infer` prints a whole one to edit."
    )


def first_misfit(text: bytes, feature: Feature) -> str:
    if feature.type not in ("int64", "float"):
        return ""
    fits = WHOLE_NUMBER if feature.type == "int64" else NUMBER
    items = text.strip().removeprefix(b"[").removesuffix(b"]")
    separator = (feature.separator or ",").encode()
    for item in items.split(separator if separator.strip() else None):
        if not fits.fullmatch(item):
            return f" ({show(item)})"
    return ""

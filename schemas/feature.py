"""One feature of a spec: where its values come from, and which are valid."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_serializer, model_validator

from recordmill.schemas.errors import show
from recordmill.schemas.limits import MAX_AXES, MAX_ROW_VALUES
from recordmill.schemas.section import Section, Strings, as_list
from recordmill.schemas.tokenize import Tokenize

FeatureType = Literal["int64", "float", "bytes", "bool", "timestamp", "image"]
StoredType = Literal["int64", "float", "bytes"]
TimeUnit = Literal["s", "ms", "us", "ns"]
Dtype = Literal["uint8", "float16", "float64"]
Scalar = int | float | str

TRUE_WORDS = ("true", "t", "yes", "y", "on", "1")
FALSE_WORDS = ("false", "f", "no", "n", "off", "0")
EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
TICKS_A_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
LAST_SECOND = 253_402_300_800  # the end of the year 9999
# What `datetime` drops of a fraction of a second.
NANOSECONDS = re.compile(r":\d\d[.,]\d{6}(\d{1,3})")
FLOAT32_MAX = 3.4028235e38
TYPE_OF_DTYPE: dict[str, StoredType] = {"uint8": "int64", "float16": "float", "float64": "float"}


class Feature(Section):
    type: FeatureType = Field(
        description="bool and timestamp are written as int64, image as bytes."
    )
    column: str | None = Field(None, description="The input column; by default the same name.")
    columns: Strings | None = Field(None, min_length=1, description="Columns to pack into a list.")
    separator: str | None = Field(None, description="Splits a cell into a list.")
    repeated: bool = Field(False, description="The input holds a list (JSON, Parquet, TFRecord).")
    sequence: bool = Field(False, description="Write as a feature list of a SequenceExample.")
    shape: list[int] | None = Field(None, description="The axes of the tensor in each row.")
    dtype: Dtype | None = Field(None, description="Write the values as raw bytes of this type.")
    tokenize: Tokenize | None = Field(None, description="Turn text into token ids.")
    format: str | None = Field(None, description="A timestamp's strptime format; ISO by default.")
    unit: TimeUnit | None = Field(None, description="What a timestamp is written in; s by default.")
    missing: Strings | None = Field(None, description="Cells that count as missing.")
    required: bool = Field(True, description="Reject a row that lacks the value.")
    default: Scalar | list[Scalar] | None = Field(None, description="Stands in for a gap.")
    fill: Scalar | None = Field(None, description="Stands in for a null inside a list.")
    min: Scalar | None = Field(None, description="The smallest valid value.")
    max: Scalar | None = Field(None, description="The largest valid value.")
    values: list[Scalar] | None = Field(None, description="The only valid values.")
    min_length: int | None = Field(None, ge=0, description="The shortest valid list.")
    max_length: int | None = Field(None, ge=0, description="The longest valid list.")

    @property
    def stored_type(self) -> StoredType:
        if self.type == "image":
            return "bytes"
        return "int64" if self.type == "bool" or self.type == "timestamp" else self.type

    @property
    def is_list(self) -> bool:
        return bool(
            self.columns or self.separator or self.repeated or self.sequence or self.tokenize
        )

    @property
    def is_tensor(self) -> bool:
        return bool(self.shape or self.dtype)

    @property
    def size(self) -> int:
        """The number of values in a tensor."""
        return math.prod(self.shape or ())

    @property
    def may_be_absent(self) -> bool:
        return not self.required or self.default is not None

    @property
    def of_any_value(self) -> "Feature":
        """Without its rules on values, for where those do not hold."""
        return self.model_copy(update=dict.fromkeys(["min", "max", "values"]))

    def input_columns(self, name: str) -> list[str]:
        return self.columns or [name if self.column is None else self.column]

    @model_validator(mode="before")
    @classmethod
    def _add_what_a_tensor_implies(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        if data.get("shape") and not (data.get("separator") or data.get("columns")):
            data = data | {"repeated": True}
        if (dtype := data.get("dtype")) and data.get("type", "bytes") == "bytes":
            data = data | {"type": TYPE_OF_DTYPE.get(str(dtype), "float")}
        return data

    @field_validator("shape", mode="before", json_schema_input_type=int | list[int] | None)
    @classmethod
    def _take_one_axis(cls, shape: Any) -> Any:
        return as_list(shape)

    @field_validator("shape")
    @classmethod
    def _need_fixed_axes(cls, shape: list[int] | None) -> list[int] | None:
        if shape and min(shape) < 1:
            raise ValueError(
                "each axis needs a size of 1 or more. Leave out the axis of the rows, and for "
                "lists that vary in length, use repeated in place of shape"
            )
        if shape and (len(shape) > MAX_AXES or math.prod(shape) > MAX_ROW_VALUES):
            raise ValueError(f"the limit is {MAX_AXES} axes and {MAX_ROW_VALUES:,} values")
        return shape or None

    @field_validator("default", "fill", "min", "max", "values", mode="before")
    @classmethod
    def _read_as_own_type(cls, value: Any, info: ValidationInfo) -> Any:
        """Specs load as text, so that `no` and `010` survive: the feature's type decides."""
        kind, layout = info.data.get("type"), info.data.get("format")
        unit = info.data.get("unit") or "s"
        value = as_list(value) if info.field_name == "values" else value
        if value is None or kind is None:
            return value
        if isinstance(value, list | tuple):
            return [typed_value(each, kind, layout, unit) for each in value]
        return typed_value(value, kind, layout, unit)

    @field_validator("min", "max")
    @classmethod
    def _need_a_bound(cls, bound: Scalar | None) -> Scalar | None:
        if isinstance(bound, float) and math.isnan(bound):
            raise ValueError("no value is above or below NaN. Give a number, or leave the key out")
        return bound

    @model_serializer(mode="wrap")
    def _write_times_as_iso(self, serialize: Any) -> Any:
        """Read back, the digits of seconds since 1970 might fit `format`, and become a date."""
        data = serialize(self)
        for key in ("default", "fill", "min", "max", "values") if self.format else ():
            if (value := data.get(key)) is not None:
                moments = [iso_text(each, self.unit or "s") for each in as_list(value)]
                data[key] = moments if isinstance(value, list) else moments[0]
        return data

    @model_validator(mode="after")
    def _refuse_contradictions(self) -> Self:
        defaults = as_list(self.default) or []
        bounds = [bound for bound in (self.min, self.max) if bound is not None]
        lengths = [n for n in (self.min_length, self.max_length) if n is not None]
        rules = [self.default, self.min, self.max, self.values]
        for broken, cause in [
            (
                self.type == "image" and (self.is_list or self.is_tensor or rules != [None] * 4),
                "an image is one value of bytes, and takes only column, required and missing",
            ),
            (self.columns and self.column, "give column or columns, not both"),
            (self.columns and self.separator, "a packed feature (columns) takes no separator"),
            (
                self.separator is not None and len(self.separator.encode()) != 1,
                "separator must be one ASCII character",
            ),
            (self.format and self.type != "timestamp", "format goes with type: timestamp"),
            (self.unit and self.type != "timestamp", "unit goes with type: timestamp"),
            (
                self.fill is not None and (self.separator or not (self.repeated or self.sequence)),
                "fill is for the lists of JSON and Parquet, and goes with repeated or sequence",
            ),
            (self.tokenize and self.type != "int64", "token ids have type: int64"),
            (
                self.tokenize and (self.columns or self.separator or defaults),
                "tokenize reads one text column, with no separator or default",
            ),
            (bounds and self.type == "bytes", "min and max apply to numbers; use values"),
            (bounds != sorted(bounds), "min is above max"),
            (lengths != sorted(lengths), "min_length is above max_length"),
            (lengths and not self.is_list, "a length applies to a list: add separator or repeated"),
            (
                isinstance(self.default, list) and (self.columns or not self.is_list),
                "default must be a single value here",
            ),
            (
                self.is_tensor and (self.sequence or self.tokenize or lengths),
                "shape and dtype go with none of sequence, tokenize, min_length and max_length",
            ),
            (self.dtype and self.is_list and not self.shape, "on a list, dtype needs a shape"),
            (
                self.dtype and TYPE_OF_DTYPE[self.dtype] != self.stored_type,
                f"dtype: {self.dtype} goes with type: {TYPE_OF_DTYPE.get(self.dtype or '')}",
            ),
            (
                self.shape and isinstance(self.default, list) and len(defaults) != self.size,
                f"default must be one value for all places, or a flat list of {self.size:,}",
            ),
        ]:
            if broken:
                raise ValueError(cause)
        return self


Features = Mapping[str, Feature]


def default_values(feature: Feature) -> list[Scalar]:
    """What stands for a missing list. One value fills all the places of a tensor."""
    values = as_list(feature.default) or []
    return values * feature.size if len(values) == 1 else values


def typed_value(
    value: Any, kind: FeatureType, layout: str | None = None, unit: str = "s"
) -> Scalar:
    """Read a value written in a spec as `kind`. A timestamp's digits are in `unit` already."""
    text = value.decode() if isinstance(value, bytes) else str(value)
    try:
        if kind == "bytes" or kind == "image":
            return text
        if kind == "float":
            number = float(text.replace(".inf", "inf").replace(".nan", "nan"))
            if math.isfinite(number) and abs(number) > FLOAT32_MAX:
                raise ValueError
            return number
        if kind == "bool":
            return (FALSE_WORDS + TRUE_WORDS).index(text.lower()) // len(FALSE_WORDS)
        if kind == "timestamp" and (moment := moment_of(text, layout)):
            whole = nanoseconds_of(moment, text) * TICKS_A_SECOND[unit] // 10**9
        else:
            whole = int(text)
            if layout:  # it is saved as a date, whose year is from 1 to 9999
                iso_text(whole, unit)
        if not -(2**63) <= whole < 2**63:
            raise ValueError
        return whole
    except (ValueError, OverflowError):
        fix = f". Give a date, or whole {unit} since 1970, within int64" * (kind == "timestamp")
        raise ValueError(f"{show(text)} is not a valid {kind}{fix}") from None


def nanoseconds_of(moment: datetime, text: str) -> int:
    """Since 1970, for the `moment` that was read from `text`."""
    since = moment.replace(tzinfo=moment.tzinfo or UTC) - EPOCH
    rest = NANOSECONDS.search(text)
    return since // timedelta(microseconds=1) * 1000 + (int(rest[1].ljust(3, "0")) if rest else 0)


def iso_text(ticks: int, unit: str) -> str:
    seconds, nanoseconds = divmod(ticks * 10**9 // TICKS_A_SECOND[unit], 10**9)
    whole = (EPOCH + timedelta(seconds=seconds)).isoformat()
    return whole.replace("+", f".{nanoseconds:09}".rstrip("0").rstrip(".") + "+")


def moment_of(text: str, layout: str | None) -> datetime | None:
    """By `layout`, or else as ISO 8601. Digits that do not fit the layout are no date."""
    with suppress(ValueError, re.error):
        if layout:
            return datetime.strptime(text, layout)
    return None if re.fullmatch(r"-?\d+(\.\d*)?", text) else datetime.fromisoformat(text)

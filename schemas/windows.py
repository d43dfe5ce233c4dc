"""The `windows` section of a spec."""

import re
from typing import Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from recordmill.schemas.errors import show
from recordmill.schemas.feature import Feature, typed_value
from recordmill.schemas.section import Section, Strings

PointType = Literal["float", "int64"]
# The columns between a source and the windows. Long series have one of `points(n)` a value column.
SERIES, TIME = "series", "time"
STEP_UNITS = {"": 1, "s": 1, "min": 60, "h": 3600, "d": 86_400, "w": 604_800, "mo": 1}
STEP = re.compile(rf"([1-9]\d{{0,11}}) ?({'|'.join(STEP_UNITS)})$")
MAX_WINDOW_POINTS = 1_000_000


def points(number: int = 0) -> str:
    return f"points_{number + 1}" if number else "points"


class Target(Section):
    type: PointType = Field("float", description="How the target is written.")
    columns: Strings | None = Field(None, min_length=1, description="Long: all values by default.")
    shift: int | float = Field(0, description="Added to each value of the target.")
    min: int | float | None = Field(None, description="The smallest valid value, once shifted.")
    max: int | float | None = Field(None, description="The largest valid value, once shifted.")

    @field_validator("shift", "min", "max", mode="before")
    @classmethod
    def _read_as_own_type(cls, value: Any, info: ValidationInfo) -> Any:
        return value if value is None else typed_value(value, info.data.get("type", "float"))

    @model_validator(mode="after")
    def _need_ordered_bounds(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max")
        return self


class Windows(Section):
    layout: Literal["wide", "long"] = Field(description="A series a row, or a point a row.")
    history: int = Field(ge=1, le=MAX_WINDOW_POINTS, description="Points a window looks back on.")
    horizon: int = Field(0, ge=0, le=MAX_WINDOW_POINTS, description="Points in a window's target.")
    stride: int = Field(1, ge=1, lt=2**31, description="Points from one window to the next.")
    last_only: bool = Field(False, description="Write only the last window of each series.")
    history_type: PointType = Field("float", description="How the history is written.")
    target: Target = Field(default_factory=Target)
    missing: int | float | None = Field(None, description="The number that marks a missing point.")
    drop_missing: Literal["any", "target"] = Field(
        "any", description="Where a missing point drops its window."
    )
    skip_columns: int = Field(0, ge=0, lt=2**31, description="Wide: columns after the id to skip.")
    series: str | None = Field(None, description="Long: the column of ids; none for one series.")
    time: str | None = Field(None, description="Long: the column of times or whole numbers.")
    time_format: str | None = Field(None, description="Long: a strptime format; ISO by default.")
    step: str | None = Field(None, description="Long: from one point to the next, like 1 or 5min.")
    values: Strings | None = Field(None, min_length=1, description="Long: the history's columns.")

    @field_validator("missing", mode="before")
    @classmethod
    def _need_number(cls, value: Any) -> Any:
        if value is None:
            return None
        if not re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", str(value)):
            raise ValueError(f"{show(str(value))} is not a number; list words in source.missing")
        if re.fullmatch(r"[-+]?\d+", str(value)):
            return typed_value(value, "int64")
        return typed_value(value, "float")

    @field_validator("step", mode="before", json_schema_input_type=str | int | None)
    @classmethod
    def _need_duration(cls, step: Any) -> str | None:
        if step is not None and not STEP.fullmatch(str(step)):
            raise ValueError(
                f"{show(str(step))} is not a step. Write it like 1, 30s, 5min, 1h, 1d, 1w or 1mo"
            )
        return None if step is None else str(step)

    @model_validator(mode="after")
    def _refuse_contradictions(self) -> Self:
        is_long, has_ints = self.layout == "long", "int64" in (self.history_type, self.target.type)
        of_long = [self.series, self.time, self.time_format, self.step, self.values]
        keeps_gaps = self.drop_missing == "target"
        for broken, cause in [
            (is_long and not (self.time and self.step and self.values),
             "layout: long needs time, step and values"),
            (not is_long and any([*of_long, self.target.columns]),
             "series, time, time_format, step, values and target.columns go with layout: long"),
            (is_long and self.skip_columns, "skip_columns goes with layout: wide"),
            (not self.horizon and self.target != Target(), "target needs a horizon"),
            (self.last_only and self.stride > 1, "last_only takes no stride"),
            (keeps_gaps and self.history_type == "int64" and self.missing is None,
             "an int64 history that keeps missing points needs a number for them: give missing"),
            (has_ints and isinstance(self.missing, float),
             "with int64 points, missing must be a whole number"),
        ]:  # fmt: skip
            if broken:
                raise ValueError(cause)
        return self

    @property
    def history_columns(self) -> list[str]:
        """A wide series has one column of points, with no name."""
        return self.values or [""]

    @property
    def target_columns(self) -> list[str]:
        return (self.target.columns or self.history_columns) if self.horizon else []

    @property
    def point_columns(self) -> list[str]:
        return list(dict.fromkeys([*self.history_columns, *self.target_columns]))

    @property
    def step_size(self) -> tuple[int, bool]:
        """The step, and whether it counts calendar months in place of the time's own unit."""
        count, unit = STEP.findall(self.step or "1")[0]
        return int(count) * STEP_UNITS[unit], unit == "mo"

    def point_type(self, column: str) -> PointType:
        """A column that is written as int64 anywhere must not pass through a float."""
        in_history = self.history_type == "int64" and column in self.history_columns
        in_target = self.target.type == "int64" and column in self.target_columns
        return "int64" if in_history or in_target else "float"

    def input_features(self) -> dict[str, Feature]:
        """The columns that the source must read for the windows to be cut from."""
        if self.layout == "wide":
            listed = Feature(type=self.point_type(""), repeated=True)
            return {SERIES: Feature(type="bytes"), points(): listed}
        features = {SERIES: Feature(type="bytes", column=self.series)} if self.series else {}
        features[TIME] = Feature(type="timestamp", column=self.time, format=self.time_format)
        for number, column in enumerate(self.point_columns):
            kind = self.point_type(column)
            features[points(number)] = Feature(type=kind, column=column, required=False)
        return features

    def output_features(self) -> dict[str, Feature]:
        """The features of a window's record."""
        features = {SERIES: Feature(type="bytes"), "offset": Feature(type="int64")}
        if self.layout == "long":
            features[TIME] = Feature(type="timestamp")
        size = self.history * len(self.history_columns)
        features["history"] = Feature(
            type=self.history_type, repeated=True, min_length=size, max_length=size
        )
        if self.horizon:
            kind, low, high = self.target.type, self.target.min, self.target.max
            size = self.horizon * len(self.target_columns)
            features["target"] = Feature(
                type=kind, repeated=True, min=low, max=high, min_length=size, max_length=size
            )
        return features

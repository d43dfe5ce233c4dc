"""The `windows` section of a spec."""

import math
import re
from typing import Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from recordmill.schemas.errors import show
from recordmill.schemas.feature import Feature, typed_value
from recordmill.schemas.limits import MAX_ROW_VALUES
from recordmill.schemas.section import Section, Strings, one_as_text
from recordmill.schemas.steps import NamedStep

PointType = Literal["float", "int64"]
# The columns between a source and the windows. Long series have one of `points(n)` a value column.
SERIES, TIME = "series", "time"
OBSERVED, BUSINESS_DAY = "observed", "business_day"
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

    @field_validator("shift")
    @classmethod
    def _need_a_finite_shift(cls, shift: float) -> float:
        if not math.isfinite(shift):
            raise ValueError(f"every target would be {shift}. Give a finite number")
        return shift

    @model_validator(mode="after")
    def _need_ordered_bounds(self) -> Self:
        if self.min is not None and self.max is not None and self.min > self.max:
            raise ValueError("min is above max")
        return self


class Points(Section):
    columns: Strings = Field(min_length=1, description="Names, or patterns with *, oldest first.")
    label: str = Field("label", min_length=1, description="Takes the name of a point's column.")
    value: str = Field("value", min_length=1, description="Takes the point itself.")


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
    points: Points | None = Field(None, description="Wide: the named columns that hold points.")
    series: str | list[str] | None = Field(
        None, description="The column of ids, or several; none for one series."
    )
    time: str | None = Field(None, description="Long: the column of times or whole numbers.")
    time_format: str | None = Field(None, description="Long: a strptime format; ISO by default.")
    step: str | None = Field(None, description="Long: from one point to the next, like 1 or 5min.")
    values: Strings | None = Field(None, min_length=1, description="Long: the history's columns.")
    static: Strings = Field([], description="Columns with one value a series, written once.")
    known: Strings = Field([], description="Columns that are written over the horizon too.")
    gaps: Literal["break", "fill"] = Field("break", description="What missing steps do.")
    fill: Literal[0, "previous"] | None = Field(
        None, description="What a missing step gets; previous by default."
    )
    max_gap: int | None = Field(
        None, ge=1, le=MAX_WINDOW_POINTS, description="Most steps in a row to fill; history."
    )
    shaped: bool = Field(False, description="Read history and target as [points, columns].")
    steps: list[NamedStep] = Field([], description="What happens to the rows before the cut.")

    @field_validator("points", mode="before", json_schema_input_type=Points | Strings | None)
    @classmethod
    def _take_columns_alone(cls, given: Any) -> Any:
        return {"columns": given} if isinstance(given, str | list) else given

    @field_validator("series")
    @classmethod
    def _take_one_as_text(cls, series: str | list[str] | None) -> str | list[str] | None:
        return one_as_text(series)

    @field_validator("fill", mode="before")
    @classmethod
    def _read_zero(cls, fill: Any) -> Any:
        return 0 if str(fill) in ("0", "0.0") else fill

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
        if step not in (None, BUSINESS_DAY) and not STEP.fullmatch(str(step)):
            raise ValueError(
                f"{show(str(step))} is not a step. Write it like 1, 30s, 5min, 1h, 1d, 1w or 1mo, "
                f"or as {BUSINESS_DAY}"
            )
        return None if step is None else str(step)

    @model_validator(mode="after")
    def _refuse_contradictions(self) -> Self:
        is_long, has_ints = self.layout == "long", "int64" in (self.history_type, self.target.type)
        of_long = [self.series, self.time, self.time_format, self.step, self.values]
        of_rows, target = [self.static, self.known, self.steps], self.target
        keeps_gaps, beside = self.drop_missing == "target", [*self.static, *self.known]
        own = {SERIES, "offset", TIME, "history", "target", *[OBSERVED] * self.fills}
        fits_zero = (target.min is None or target.min <= target.shift) and (
            target.max is None or target.shift <= target.max
        )
        largest = max(each * len(self.point_columns) for each in (self.history, self.horizon))
        for broken, cause in [
            (is_long and not (self.time and self.step and self.values),
             "layout: long needs time, step and values"),
            (not self.has_columns and any([*of_long, *of_rows, target.columns]),
             "series, time, time_format, step, values, target.columns, static, known and steps go "
             'with layout: long, or with points that name the wide columns, as in points: "d_*"'),
            (self.points and (is_long or self.skip_columns),
             "points goes with layout: wide, in place of skip_columns"),
            (self.points and not self.series, "points needs series, the columns of ids"),
            (self.points and (bool(self.time) != bool(self.step)),
             "give both time and step, or neither to count the points from 0"),
            (self.time_format and not self.time, "time_format needs time"),
            (self.points and self.points.label == self.points.value,
             "points.label and points.value need different names"),
            (taken := own & {*beside},
             f"a window has a feature {', '.join(sorted(taken))} of its own. Read that column "
             "under another name, as in features: {name: {type: int64, column: ...}}"),
            (len({*beside}) < len(beside), "a column stands twice in static and known"),
            (told := {*beside} & {*self.target_columns},
             f"{', '.join(sorted(told))} is in the target, which static or known would give away"),
            (not self.fills and (self.fill is not None or self.max_gap),
             "fill and max_gap go with gaps: fill"),
            (self.fill == 0 and not fits_zero,
             "fill: 0 gives targets outside target.min and target.max. Use fill: previous"),
            (self.shaped and largest > MAX_ROW_VALUES,
             f"shaped allows {MAX_ROW_VALUES:,} values in a history or a target"),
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
    def fills(self) -> bool:
        return self.gaps == "fill"

    @property
    def has_columns(self) -> bool:
        """Whether each point is a row with named columns, as read or once it is unpivoted."""
        return self.layout == "long" or bool(self.points)

    @property
    def needs_rows(self) -> bool:
        """Whether its own keys ask for more than the plain reading of ids, times and points."""
        of_long = self.fills or self.step == BUSINESS_DAY or isinstance(self.series, list)
        has_more = any([self.points, self.static, self.known, self.steps])
        return has_more or (self.layout == "long" and of_long)

    @property
    def series_columns(self) -> list[str]:
        return [self.series] if isinstance(self.series, str) else self.series or []

    @property
    def key_columns(self) -> list[str]:
        return [*self.series_columns, *filter(None, [self.time])]

    @property
    def written_columns(self) -> list[str]:
        """The columns whose values reach the records as features, or as a part of one."""
        return list(dict.fromkeys([*self.point_columns, *self.static, *self.known]))

    @property
    def history_columns(self) -> list[str]:
        """Without `points`, a wide series has one column of them, with no name."""
        return self.values or [self.points.value if self.points else ""]

    @property
    def target_columns(self) -> list[str]:
        return (self.target.columns or self.history_columns) if self.horizon else []

    @property
    def point_columns(self) -> list[str]:
        return list(dict.fromkeys([*self.history_columns, *self.target_columns]))

    @property
    def step_size(self) -> tuple[int, str]:
        """The step, and whether it counts `mo` or `business_day`, or else the time's own unit."""
        if self.step == BUSINESS_DAY:
            return 1, BUSINESS_DAY
        count, unit = STEP.findall(self.step or "1")[0]
        return int(count) * STEP_UNITS[unit], unit if unit == "mo" else ""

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
        ids = self.series_columns
        features = {SERIES: Feature(type="bytes", column=ids[0])} if ids else {}
        features[TIME] = Feature(type="timestamp", column=self.time, format=self.time_format)
        for number, column in enumerate(self.point_columns):
            kind = self.point_type(column)
            features[points(number)] = Feature(type=kind, column=column, required=False)
        return features

    def output_features(self) -> dict[str, Feature]:
        """The features of a window's record, but for `static` and `known`."""
        features = {SERIES: Feature(type="bytes"), "offset": Feature(type="int64")}
        if self.time:
            features[TIME] = Feature(type="timestamp")
        axes = self.axes(self.history, len(self.history_columns))
        features["history"] = Feature(type=self.history_type, **axes)
        if self.horizon:
            target, axes = self.target, self.axes(self.horizon, len(self.target_columns))
            # Here, a bound of NaN has always meant none.
            low, high = (each if each == each else None for each in (target.min, target.max))
            features["target"] = Feature(type=target.type, min=low, max=high, **axes)
        if self.fills:
            features[OBSERVED] = Feature(type="bool", **of_length(self.history + self.horizon))
        return features

    def axes(self, points: int, columns: int) -> dict[str, Any]:
        return {"shape": [points, columns]} if self.shaped else of_length(points * columns)


def of_length(size: int) -> dict[str, Any]:
    return {"repeated": True, "min_length": size, "max_length": size}

"""The spec's ways of dividing `train`: by shares, by a column's value, or by time."""

import math
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from recordmill.schemas.errors import show
from recordmill.schemas.feature import Feature, typed_value
from recordmill.schemas.section import Section, SplitName, Strings


def parse_shares(shares: Any) -> Any:
    if not isinstance(shares, str):
        return shares
    pairs = [part.split("=") for part in shares.split(",")]
    if any(len(pair) != 2 for pair in pairs) or len({p[0].strip() for p in pairs}) < len(pairs):
        raise ValueError(f"{show(shares)} should look like train=0.8,valid=0.2")
    return {name.strip(): share for name, share in pairs}


def check_shares(shares: dict[str, float]) -> dict[str, float]:
    if min(shares.values(), default=0) <= 0 or not math.isclose(sum(shares.values()), 1):
        raise ValueError(
            f"shares must be above 0 and add up to 1; these add up to {sum(shares.values()):g}"
        )
    return shares


Shares = Annotated[
    dict[SplitName, float], BeforeValidator(parse_shares), AfterValidator(check_shares)
]


class SplitBy(Section):
    column: str | None = Field(None, description="The column that decides; none for windows.")
    values: dict[SplitName, Strings] | None = Field(
        None, description="The values that go to each split; any other stays in train."
    )
    cutoffs: dict[SplitName, str | int] | None = Field(
        None, description="The time at which each split starts; what is earlier stays in train."
    )
    format: str | None = Field(None, description="The column's strptime format; ISO by default.")

    @model_validator(mode="after")
    def _need_one_rule(self) -> Self:
        if bool(self.values) == bool(self.cutoffs):
            raise ValueError("give either values or cutoffs")
        listed = [value for values in (self.values or {}).values() for value in set(values)]
        if len(set(listed)) < len(listed):
            raise ValueError("a value is listed under two splits")
        starts = list(self.starts.values())
        if len(set(starts)) < len(starts):
            raise ValueError("two splits start at the same time")
        return self

    @property
    def starts(self) -> dict[str, int]:
        """Each split's first moment, earliest first: seconds since 1970, or a plain number."""
        starts = {
            split: int(typed_value(cutoff, "timestamp", self.format))
            for split, cutoff in (self.cutoffs or {}).items()
        }
        return dict(sorted(starts.items(), key=lambda item: item[1]))

    @property
    def names(self) -> list[str]:
        return list(self.values or self.cutoffs or ())

    def key_feature(self) -> Feature:
        if self.values:
            return Feature(type="bytes", column=self.column, default="")
        return Feature(type="timestamp", column=self.column, format=self.format, required=False)

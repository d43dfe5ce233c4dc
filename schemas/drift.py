"""The `drift` section of a spec: how far the input may stand from its baseline."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from recordmill.schemas.errors import show
from recordmill.schemas.section import Section, Strings


def parse_share(share: Any) -> float:
    text = str(share).strip()
    try:
        number = float(text[:-1]) / 100 if text.endswith("%") else float(text)
    except ValueError:
        number = -1
    if not 0 <= number <= 1:
        raise ValueError(f"{show(text)} is not a share from 0 to 1, like 0.2 or 20%")
    return number


Share = Annotated[float, BeforeValidator(parse_share, json_schema_input_type=float | str)]


class Drift(Section):
    max_distance: Share = Field(0.35, description="How far a feature's distribution may move.")
    max_unseen: Share = Field(0.05, description="The share of values in new categories.")
    max_missing_rise: Share = Field(0.1, description="The rise in the share of missing values.")
    max_row_fall: Share = Field(0.5, description="The fall in the number of rows.")
    max_new_columns: int | None = Field(None, ge=0, description="Any number by default.")
    max_vanished_columns: int = Field(0, ge=0, description="Counts those that features read.")
    exempt: Strings = Field([], description="Features whose values may drift freely.")
    watch: Strings = Field([], description="Features to check though they look like ids or times.")

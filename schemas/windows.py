"""The `windows` section of a spec."""

from typing import Literal

from pydantic import Field

from recordmill.schemas.feature import Feature
from recordmill.schemas.section import Section


class Windows(Section):
    layout: Literal["wide", "long"] = Field(description="A series a row, or a point a row.")
    history: int = Field(ge=1, description="Points a window looks back on.")
    horizon: int = Field(0, ge=0, description="Points in a window's target.")
    stride: int = Field(1, ge=1, description="Points from one window to the next.")

    def input_features(self) -> dict[str, Feature]:
        """The columns that the source must read for the windows to be cut from."""
        return {"series": Feature(type="bytes")}

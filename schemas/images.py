"""The `images` section of a spec."""

from typing import Literal

from pydantic import Field

from recordmill.schemas.section import Section


class Reencode(Section):
    format: Literal["jpeg", "png"] = Field(description="The format to write.")
    height: int | None = Field(None, ge=1, description="Resize to this height.")
    width: int | None = Field(None, ge=1, description="Resize to this width.")
    color: Literal["gray", "rgb"] = Field("rgb", description="One channel or three.")
    quality: int = Field(95, ge=1, le=100, description="JPEG quality.")


class Images(Section):
    labels: str | None = Field(None, description="A CSV of path, label and optional split.")
    channels: int | None = Field(None, ge=1, le=4, description="Reject other channel counts.")
    height: int | None = Field(None, ge=1, description="Reject other heights.")
    width: int | None = Field(None, ge=1, description="Reject other widths.")
    reencode: Reencode | None = Field(None, description="Write new bytes, not the file's own.")

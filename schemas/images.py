"""The `images` section of a spec."""

from typing import Literal, Self

from pydantic import Field, model_validator

from recordmill.schemas.section import FilePath, Section

ImageLayout = Literal["class/file", "split/class/file", "split/file", "file"]


class Reencode(Section):
    format: Literal["jpeg", "png"] = Field(description="The format to write.")
    height: int | None = Field(None, ge=1, le=10_000, description="Resize to this height.")
    width: int | None = Field(None, ge=1, le=10_000, description="Resize to this width.")
    crop: bool = Field(False, description="Cut the edges off to fit, where it would stretch.")
    color: Literal["gray", "rgb"] = Field("rgb", description="One channel or three.")
    quality: int = Field(95, ge=1, le=100, description="JPEG quality.")

    @model_validator(mode="after")
    def _need_size_to_crop(self) -> Self:
        if self.crop and not (self.height and self.width):
            raise ValueError("crop needs both height and width")
        return self


class Images(Section):
    layout: ImageLayout | None = Field(None, description="What the folders stand for.")
    labels: FilePath | None = Field(None, description="A CSV of path, label and optional split.")
    path_column: str | None = Field(None, description="The CSV's column that names the image.")
    label_column: str | None = Field(None, description="The CSV's column that holds the label.")
    classes: FilePath | None = Field(None, description="Class names, one a line, in order of id.")
    channels: int | None = Field(None, ge=1, le=4, description="Reject other channel counts.")
    height: int | None = Field(None, ge=1, description="Reject other heights.")
    width: int | None = Field(None, ge=1, description="Reject other widths.")
    reencode: Reencode | None = Field(None, description="Write new bytes, not the file's own.")

    @model_validator(mode="after")
    def _need_table_for_columns(self) -> Self:
        if (self.path_column or self.label_column) and not self.labels:
            raise ValueError("path_column and label_column need labels, the CSV that has them")
        return self

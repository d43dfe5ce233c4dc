"""The `transform` section of a spec."""

from typing import Self

from pydantic import Field, model_validator

from recordmill.schemas.section import FilePath, Section


class Preprocessing(Section):
    file: FilePath | None = Field(None, description="A Python file that defines the function.")
    function: str = Field("preprocessing_fn", description="The function's name in that file.")
    reuse: FilePath | None = Field(None, description="An earlier dataset's transform/ folder.")

    @model_validator(mode="after")
    def _need_one_origin(self) -> Self:
        if (self.file is None) == (self.reuse is None):
            raise ValueError("give either file (to analyze) or reuse (a saved transform)")
        return self

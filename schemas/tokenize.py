"""The `tokenize` section of a feature."""

from pydantic import Field, field_validator

from recordmill.schemas.errors import show
from recordmill.schemas.section import FilePath, Section


class Tokenize(Section):
    vocabulary: FilePath | None = Field(
        None, description="A file of words, one a line; else built."
    )
    min_count: int = Field(1, ge=1, description="Leave rarer words out of a built vocabulary.")
    max_size: int | None = Field(None, ge=3, description="The most lines of a built vocabulary.")
    lowercase: bool = Field(False, description="Lower the text's case first.")
    split: str | None = Field(None, description="A regular expression between words.")

    @field_validator("split")
    @classmethod
    def _need_pattern(cls, pattern: str | None) -> str | None:
        if pattern is not None:
            import pyarrow as pa
            import pyarrow.compute as pc

            try:
                pc.replace_substring_regex(pa.scalar(""), pattern, "")
            except pa.ArrowInvalid as error:
                raise ValueError(f"{show(pattern)} is not an RE2 pattern ({error})") from None
        return pattern

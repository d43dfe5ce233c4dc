"""The `tokenize` section of a feature."""

from pydantic import Field

from recordmill.schemas.section import Section


class Tokenize(Section):
    vocabulary: str | None = Field(None, description="A file of words, one a line; else built.")
    min_count: int = Field(1, ge=1, description="Leave rarer words out of a built vocabulary.")
    max_size: int | None = Field(None, ge=3, description="The most lines of a built vocabulary.")
    lowercase: bool = Field(False, description="Lower the text's case first.")
    split: str | None = Field(None, description="A regular expression between words.")

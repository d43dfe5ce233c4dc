"""The `drift` section of a spec: how far the input may stand from its baseline."""

from pydantic import Field

from recordmill.schemas.section import Section, Strings


class Drift(Section):
    exempt: Strings = Field([], description="Features whose values may drift freely.")

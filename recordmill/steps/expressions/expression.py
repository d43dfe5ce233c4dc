"""An expression of a spec, with its names matched to features."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from recordmill.core.passing import UNTYPED, Untyped, widened
from recordmill.schemas.errors import UsageError, show
from recordmill.schemas.feature import Feature, Features
from recordmill.steps.expressions import purity
from recordmill.steps.expressions.query import Kind, Query, checked_tree, make_query, types_of
from recordmill.steps.expressions.syntax import Reference, Refusal


class Expression(NamedTuple):
    """`step` names its place in messages. It computes the feature `target`, or else a condition."""

    step: str
    text: str
    target: str | None = None

    def __str__(self) -> str:
        return f"{self.step}: {show(self.text, 200)}"

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except Refusal as refusal:
            raise UsageError(f"{self} {refusal}") from None
        except RecursionError:
            raise UsageError(f"{self} is nested too deeply. Derive it in parts.") from None

    def check(self) -> list[Reference]:
        with self.blamed():
            return checked_tree(self.text)[1]

    def inputs(self, features: Features) -> list[str]:
        """The feature for each of its references. One that is not known stays as it is spelt."""
        return [self.feature_for(reference, features) for reference in self.check()]

    def feature_for(self, reference: Reference, features: Features) -> str:
        if reference == ("_",) and self.target is not None and "_" not in features:
            if self.target not in features:
                raise UsageError(
                    f"{self} uses _, which stands for the feature that is replaced, and "
                    f"{show(self.target)} is new. Write a feature's name in its place."
                )
            return self.target
        spellings = ".".join(reference), "/".join(reference)
        for spelling in spellings:
            if spelling in features:
                return spelling
        alike = [name for name in features if name.casefold() in map(str.casefold, spellings)]
        if not alike and spellings[0].lower() in purity.CLOCK_WORDS:
            raise UsageError(f"{self} uses {spellings[0]}, {purity.NOT_REPEATABLE}")
        return alike[0] if len(alike) == 1 else spellings[0]

    def query(self, inputs: list[Feature]) -> Query:
        with self.blamed():
            query = make_query(self.text, tuple(map(Kind.of, inputs)))
            if self.target is None and query.result != Kind("bool"):
                types = types_of(self.check(), list(map(Kind.of, inputs)))
                raise Refusal(f"is not true or false.{types} Write a comparison, as in x > 0.")
        return query

    def result(self, features: Features) -> Feature:
        inputs = [features.get(name, UNTYPED) for name in self.inputs(features)]
        if any(isinstance(each, Untyped) for each in inputs):
            return UNTYPED
        kind, depth, _ = self.query(inputs).result
        is_sequence = depth == 2 or (depth == 1 and any(each.sequence for each in inputs))
        shape = {"sequence": is_sequence, "repeated": depth > is_sequence}
        return widened(Feature(type=kind, required=False, **shape))

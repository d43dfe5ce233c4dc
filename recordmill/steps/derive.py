"""Computing features from expressions."""

from collections.abc import Collection, Iterator

from pydantic import Field

from recordmill.core.batch import Batch, without_faults
from recordmill.core.passing import UNTYPED, shape_of
from recordmill.core.step import Placed, RowStep
from recordmill.schemas.errors import UsageError
from recordmill.schemas.feature import Feature, Features
from recordmill.schemas.patterns import expand
from recordmill.schemas.section import Shorthand
from recordmill.steps.expressions.evaluation import evaluate
from recordmill.steps.expressions.expression import Expression
from recordmill.steps.nesting import with_columns


class Derive(Shorthand, Placed, RowStep):
    """Add or replace features, each seeing those before it. Under a pattern, _ is each match."""

    resumable = True

    texts: dict[str, str] = Field(min_length=1)

    def check(self) -> None:
        for name, text in self.texts.items():
            if not name:
                raise UsageError("derive: a feature needs a name.")
            Expression(f"derive {name}", text).check()

    def patterns(self) -> Collection[str]:
        return self.texts.keys()

    def rounds(self, features: Features) -> Iterator[list[Expression]]:
        """The expressions of each key, to be computed at once. The caller updates `features`."""
        for key, text in self.texts.items():
            yield [Expression(f"derive {n}", text, n) for n in expand([key], features, "derive")]

    def needs(self, features: Features) -> Collection[str]:
        known, needed, made = dict(features), dict[str, None](), set[str]()
        for some in self.rounds(known):
            needed |= {n: None for each in some for n in each.inputs(known) if n not in made}
            made |= (names := {str(each.target): UNTYPED for each in some}).keys()
            known |= names
        return needed.keys()

    def gives(self, features: Features) -> Features:
        known = dict(features)
        for some in self.rounds(known):
            known |= {str(each.target): each.result(known) for each in some}
        return known

    def likely_gives(self, features: Features) -> Features:
        known = dict(features)

        def likely(own: Expression) -> Feature:
            is_complete = all(
                shape_of(known.get(n, UNTYPED))["required"] for n in own.inputs(known)
            )
            return own.result(known).model_copy(update={"required": is_complete})

        for some in self.rounds(known):
            known |= {str(each.target): likely(each) for each in some}
        return known

    def apply(self, batch: Batch) -> Iterator[Batch]:
        known = dict(self.place.features)
        for some in self.rounds(known):
            columns, faults = evaluate(batch, some, known)
            names = [str(each.target) for each in some]
            batch = without_faults(
                with_columns(batch, dict(zip(names, columns, strict=True))), faults
            )
            known |= {str(each.target): each.result(known) for each in some}
        yield batch

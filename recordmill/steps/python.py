"""A user's own function as a step."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pyarrow as pa
from pydantic import model_serializer, model_validator

from recordmill.core.batch import Batch
from recordmill.core.sharing import unshared
from recordmill.core.step import RowStep, Step
from recordmill.core.user_function import UserFunction
from recordmill.schemas.errors import UsageError, show
from recordmill.schemas.feature import Features
from recordmill.schemas.section import FilePath
from recordmill.storage import files


class Python(Step):
    """`file.py:function`, where the function takes a `Batch` and returns one."""

    resumable = True
    adds_unknown_features = True

    file: FilePath
    function: str

    @model_validator(mode="before")
    @classmethod
    def _read_reference(cls, reference: Any) -> Any:
        file, _, function = (
            reference.rpartition(":") if isinstance(reference, str) else ("", "", "")
        )
        if not file or not function.strip().isidentifier():
            raise ValueError(f"{show(str(reference))} should look like file.py:function")
        return {"file": file, "function": function.strip()}

    @model_serializer
    def _write_reference(self) -> str:
        return f"{self.file}:{self.function}"

    @classmethod
    def __get_pydantic_json_schema__(cls, *_: Any) -> Any:
        return {"type": "string", "pattern": ".:", "description": cls.__doc__}

    def gives(self, features: Features) -> Features:
        return {name: feature.of_any_value for name, feature in features.items()}

    def check(self) -> None:
        own = self.prepare({}).own
        with own.blamed([]):
            _ = own.function

    def prepare(self, features: Features) -> "CallFunction":
        source = files.read_named(self.file, "python")
        return CallFunction(own=UserFunction(self.file, self.function, source))


class CallFunction(RowStep):
    own: UserFunction

    def apply(self, batch: Batch) -> Iterator[Batch]:
        names, place = batch.rows.schema.names, f"{self.own.path}: {self.own.name}"
        plain = pa.RecordBatch.from_arrays([*map(unshared, batch.rows.columns)], names)
        with self.own.blamed(names):
            result = self.own.function(replace(batch, rows=plain) if names else batch)
        if not isinstance(result, Batch):
            found = "nothing" if result is None else f"a {type(result).__name__}"
            raise UsageError(
                f"{place} returned {found}. Return the batch, or what its methods give: "
                "they change nothing in place."
            )
        left_out = len(result.ledger.rejects) + result.ledger.dropped.total()
        if not result.rows.num_rows == len(result) == len(batch) - left_out:
            raise UsageError(f"{place} changed the number of rows. Use Batch.drop for that.")
        yield result

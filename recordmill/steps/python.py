"""A user's own function as a step."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import pyarrow as pa
from pydantic import model_serializer, model_validator

from recordmill.core.batch import Batch, with_counts
from recordmill.core.ledger import Ledger, Ranges
from recordmill.core.passing import ID_RANGE, Ids
from recordmill.core.ragged import numbers_of
from recordmill.core.sharing import unshared
from recordmill.core.step import Place, RowStep, Step
from recordmill.core.user_function import UserFunction
from recordmill.schemas.errors import UsageError, show
from recordmill.schemas.feature import Features
from recordmill.schemas.manifest import STEP_FILES
from recordmill.schemas.section import FilePath
from recordmill.steps.nesting import column_of, values_in
from recordmill.storage.with_archives import read_named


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

    def check(self) -> None:
        own = UserFunction(self.file, self.function, read_named(self.file, "python"))
        with own.blamed([]):
            _ = own.function

    def prepare(self, place: Place) -> "CallFunction":
        copy = f"{STEP_FILES}/python-{place.ordinal}.py"
        path = f"{place.dataset}/{copy}" if place.dataset else self.file
        own = UserFunction(path, self.function, read_named(path, "python"))
        ids = [name for name, each in place.features.items() if isinstance(each, Ids)]
        return CallFunction(own=own, copy_path=copy, ids=ids)


class CallFunction(RowStep):
    adds_unknown_features = True

    own: UserFunction
    copy_path: str
    ids: list[str]

    def gives(self, features: Features) -> Features:
        return {name: feature.of_any_value for name, feature in features.items()}

    def files(self) -> Mapping[str, bytes]:
        return {self.copy_path: self.own.source}

    def ranges_of_ids(self, batch: Batch) -> Ranges:
        """The schema gives an id feature its range only if the function kept to that."""
        ranges = Ranges()
        for name in set(self.ids) & set(batch.rows.schema.names):
            values = values_in(column_of(batch, name)).drop_null()
            if values.type == pa.int64() and len(numbers := numbers_of(values)):
                ranges[ID_RANGE + name] = int(numbers.min()), int(numbers.max())
        return ranges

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
        yield with_counts(result, Ledger(ranges=self.ranges_of_ids(result)))

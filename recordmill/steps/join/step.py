"""Adding the columns of a lookup table."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from pydantic import Field

from recordmill.core.batch import Batch, without_faults
from recordmill.core.checks import with_default
from recordmill.core.columns import column_index, depth_of
from recordmill.core.ledger import Fault, Ledger
from recordmill.core.passing import UNTYPED, Untyped, widened
from recordmill.core.ragged import number_array, offsets_of, presence
from recordmill.core.step import Loader, Place, RowStep, Step
from recordmill.schemas.errors import UsageError, first_few, show, suggest
from recordmill.schemas.feature import Feature, Features
from recordmill.schemas.manifest import STEP_FILES
from recordmill.schemas.patterns import expand
from recordmill.schemas.section import FilePaths, Strings
from recordmill.schemas.source_options import SourceOptions, TableOptions
from recordmill.sources.column_patterns import expand_features, has_patterns
from recordmill.sources.lookup_table import LookupTable
from recordmill.steps.join import table as tables
from recordmill.steps.nesting import column_of, feature_in, parts_of, with_columns
from recordmill.steps.texts import Index
from recordmill.storage.checksums import Content


class Join(TableOptions, Step):
    """Add to each row the features of the table's row that has the same key."""

    resumable = True
    adds_unknown_features = True

    paths: FilePaths = Field(min_length=1, description="The table's files, folders or globs.")
    key: Strings = Field(min_length=1, description="The features that both sides have.")
    features: dict[str, Feature] = Field({}, description="Inferred when left out.")
    unmatched: Literal["reject", "drop", "keep"] = Field(
        "reject", description="What becomes of a row whose key is not in the table."
    )

    def needs(self, features: Features) -> list[str]:
        return expand(self.key, features, "join")

    def at_serving(self) -> Step:
        return self.model_copy(update={"unmatched": "keep"}) if self.unmatched == "drop" else self

    def prepare(self, place: Place) -> Step:
        path, keys = f"{STEP_FILES}/join-{place.ordinal}.arrow", self.needs(place.features)
        own: dict[str, Any] = {"options": self, "keys": keys, "path": path, "known": place.features}
        if place.dataset:
            return SavedJoin(features=tables.saved_features(f"{place.dataset}/{path}"), **own)
        table = LookupTable(
            SourceOptions(**{k: getattr(self, k) for k in TableOptions.model_fields})
        )
        tables.refuse_large_files(table)
        features = self.table_features(
            table, {key: place.features.get(key, UNTYPED) for key in keys}
        )
        refuse_clashes(features.keys() - keys, place.features)
        table.declare(features)
        rows, ledger = tables.read_rows(table, keys)
        absent = [
            f"no row has the column {show(column)}. Check its name."
            for column, count in ledger.absent.items()
            if count == ledger.rows_read
        ]
        notices = [text.replace("{count}", f"{n:,}") for text, n in sorted(ledger.notices.items())]
        notes = [f"join {self.paths[0]}: {text}" for text in [*table.warnings, *notices, *absent]]
        return SavedJoin(
            features=table.reading.declared, unsent=tables.Unsent(rows), notes=notes, **own
        )

    def table_features(self, table: LookupTable, keys: Features) -> Features:
        """A key that is not declared is read with the type that it has in the rows."""
        declared = dict(self.features)
        is_open = any(isinstance(keys[key], Untyped) for key in keys.keys() - declared.keys())
        has_only_keys = declared.keys() <= keys.keys()
        needs_columns = has_only_keys or is_open or has_patterns(declared)
        inferred = table.inferred_features() if needs_columns else {}
        features = expand_features(declared, inferred, "join.features")
        if has_only_keys:
            read = {each.input_columns(key)[0].casefold() for key, each in declared.items()}
            features = {
                n: each for n, each in inferred.items() if n.casefold() not in read
            } | features
        for key, own in keys.items():
            if key not in self.features:
                if (index := column_index([*inferred], key)) is None and inferred:
                    raise missing_key(key, table, [*inferred])
                column = key if index is None else [*inferred][index]
                features.pop(column, None)
                like = inferred[column] if isinstance(own, Untyped) else own
                features[key] = Feature(type=like.type, format=like.format, unit=like.unit)
            features[key] = features[key].model_copy(update={"required": True})
            check_key(key, own, features[key])
        for name in (name for name, each in features.items() if each.tokenize):
            raise UsageError(f"join: {name} cannot have tokenize. Split it, and use a vocabulary.")
        return features


def missing_key(key: str, table: LookupTable, columns: Sequence[str]) -> UsageError:
    return UsageError(
        f"join: {table.files[0].path} has no column {show(key)}.{suggest(key, columns)} Its "
        f"columns are {first_few(columns, 12)}. If the key has another name there, declare it "
        "under the join's features with column. If the file has no header, give its names."
    )


def check_key(name: str, own: Feature, in_table: Feature) -> None:
    if isinstance(own, Untyped):
        own = in_table
    if any(each.is_list or each.type == "float" for each in (own, in_table)):
        raise UsageError(f"join: the key {show(name)} must be one integer or text. Declare it so.")
    if (own.stored_type, own.unit or "s") != (in_table.stored_type, in_table.unit or "s"):
        raise UsageError(
            f"join: the key {show(name)} is {own.type} in the rows and {in_table.type} in the table"
            f"{', in another unit' * (own.type == in_table.type)}. Declare both alike."
        )


def refuse_clashes(added: Collection[str], names: Collection[str]) -> None:
    if clashes := sorted(name for name in added if name in names):
        raise UsageError(
            f"join: both the rows and the table have {first_few(clashes, 5)}. Drop it first, or "
            "declare the join's features, in which column gives one another name."
        )


class SavedJoin(Loader):
    options: Join
    keys: list[str]
    path: str
    known: Features  # of the rows
    features: Features  # of the table
    unsent: tables.Unsent = Field(default_factory=tables.Unsent)
    notes: list[str] = []

    @property
    def added(self) -> Features:
        return {name: each for name, each in self.features.items() if name not in self.keys}

    def needs(self, features: Features) -> Collection[str]:
        return self.keys

    def patterns(self) -> Collection[str]:
        return self.options.key

    def gives(self, features: Features) -> Features:
        changes = {"required": False} if self.options.unmatched == "keep" else {}
        added = {
            name: widened(each.model_copy(update=changes)) for name, each in self.added.items()
        }
        return {**features, **added}

    def files(self) -> Mapping[str, Content]:
        return {self.path: self.unsent.content(self.features)}

    def warnings(self, ledger: Ledger) -> list[str]:
        return self.notes

    def load(self, folder: str) -> RowStep:
        rows = tables.saved_rows(f"{folder}/{self.path}")
        index = Index(tables.joint_keys([rows[key] for key in self.keys]))
        rows = rows.drop_columns(self.keys)
        sizes = sum(map(row_bytes, rows.columns), np.zeros(len(index.known), np.int64))
        return LookUpRows(join=self, rows=rows, index=index, sizes=sizes)


class LookUpRows(RowStep):
    join: SavedJoin
    rows: pa.RecordBatch
    index: Index
    sizes: np.ndarray

    def divides(self, batch: Batch) -> bool:
        return True

    def apply(self, batch: Batch) -> Iterator[Batch]:
        join = self.join
        refuse_clashes(join.added, batch.rows.schema.names)
        for key in join.keys:
            check_key(key, feature_in(batch, key, join.known), join.features[key])
        keys = tables.joint_keys([column_of(batch, key) for key in join.keys])
        places = self.index.find(keys)
        is_found = presence(keys) & (places >= 0)
        for part, rows in parts_of(batch, self.sizes[places] * is_found):
            taken = self.rows.take(number_array(places[rows], is_found[rows]))
            is_kept = join.options.unmatched == "keep"
            columns = {
                name: with_default(taken[name], each) if is_kept else taken[name]
                for name, each in join.added.items()
            }
            yield self.without_unmatched(with_columns(part, columns), ~is_found[rows])

    def without_unmatched(self, batch: Batch, is_unmatched: np.ndarray) -> Batch:
        options, keys = self.join.options, self.join.keys

        def reason(row: int) -> str:
            key = tables.describe_key(batch.rows, keys, row)
            fix = "To allow that, set unmatched to drop or keep."
            return f"join: {options.paths[0]} has no row with {key}. {fix}"

        if options.unmatched == "reject":
            return without_faults(batch, [Fault(np.flatnonzero(is_unmatched), keys[0], reason)])
        return batch.drop(is_unmatched, "join") if options.unmatched == "drop" else batch


def row_bytes(column: pa.Array) -> np.ndarray:
    if not depth_of(column.type):
        is_text = column.type == pa.large_binary()
        return 8 + (np.diff(offsets_of(column)) if is_text else np.zeros(len(column), np.int64))
    before = np.append(0, np.cumsum(row_bytes(column.values)))
    return 8 + np.diff(before[offsets_of(column)])

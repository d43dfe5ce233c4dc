"""The spec: everything that decides what a dataset holds."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import date
from typing import TYPE_CHECKING, Any, Literal, Self, cast, get_args

from pydantic import ByteSize, Field, ValidationError, field_validator, model_validator
from pydantic_core import ErrorDetails, InitErrorDetails, PydanticCustomError
from pydantic_core.core_schema import ErrorType

from recordmill.schemas.drift import Drift
from recordmill.schemas.errors import UsageError, show
from recordmill.schemas.feature import Feature
from recordmill.schemas.images import Images
from recordmill.schemas.limits import MAX_COLUMNS
from recordmill.schemas.preprocessing import Preprocessing
from recordmill.schemas.section import FilePath, Section, Strings, one_as_text, with_files
from recordmill.schemas.source_options import SourceOptions
from recordmill.schemas.splitting import Shares, SplitBy
from recordmill.schemas.steps import NamedStep
from recordmill.schemas.tokenize import HUB_NAME
from recordmill.schemas.windows import Windows

# Keys that change how a job runs and where its records go, and never what they hold.
RUN_KEYS = {"workers", "overwrite", "force", "sync", "partition", "append", "keep"}


class Spec(Section):
    """What to read, which rows are valid, and how to write them. See docs/spec.md."""

    source: SourceOptions = Field(default_factory=SourceOptions)
    features: dict[str, Feature] = Field({}, max_length=MAX_COLUMNS)
    exclude: Strings = Field([], description="Columns to leave out.")
    schema_file: FilePath | None = Field(
        None, alias="schema", description="A schema.pbtxt to enforce."
    )
    max_rejects: int | str = Field(0, description="Bad rows tolerated: a count, or a share as 1%.")
    splits: Shares | None = Field(None, description="Divide train by hash, in these shares.")
    folds: int | None = Field(None, ge=2, le=100, description="Divide train into fold0, fold1...")
    split_key: str | list[str] | None = Field(
        None, description="Rows equal in this column, or in these, stay together."
    )
    stratify: str | None = Field(None, description="Each class in this column gets the shares.")
    split_by: SplitBy | None = None
    valid_count: int | None = Field(None, ge=1, description="Training images to move to valid.")
    shuffle: bool = Field(False, description="Shuffle each split as a whole.")
    seed: int = Field(0, ge=0, lt=2**63, description="Seeds splits, shuffling and image order.")
    num_shards: int | None = Field(None, ge=1, le=99_999, description="Shards in each split.")
    shard_size: ByteSize | None = Field(None, gt=0, description="Bytes a shard; 128MB by default.")
    shard_by: Literal["file"] | None = Field(None, description="One shard for each input file.")
    compression: Literal["none", "gzip"] = Field("none", description="How shards are compressed.")
    statistics: bool = Field(True, description="Write statistics.pb and report.html.")
    baseline: FilePath | None = Field(None, description="An earlier dataset to hold the input to.")
    drift: Drift = Field(default_factory=Drift)
    images: Images | None = None
    windows: Windows | None = None
    steps: list[NamedStep] = Field([], description="What happens to the rows, in order.")
    reuse: FilePath | None = Field(
        None, description="A dataset whose vocabularies and scales serve."
    )
    transform: Preprocessing | None = None
    partition: str | None = Field(None, description="Write the input as this part of the dataset.")
    append: bool = Field(False, description="Add the inputs that the dataset does not hold yet.")
    keep: int | None = Field(None, ge=1, description="Keep only so many partitions, the last.")
    workers: int | None = Field(None, ge=1, description="Local parallelism; all cores by default.")
    overwrite: bool = Field(False, description="Replace a dataset made from other input.")
    force: bool = Field(False, description="Convert again what looks up to date.")
    sync: bool = Field(True, description="Flush a local dataset to the device.")

    if not TYPE_CHECKING:

        def __init__(self, /, *unnamed, **keys):
            if unnamed:
                raise UsageError(
                    "Spec takes the spec's keys by name, as in Spec(**keys). To read a file, "
                    "call recordmill.infer(spec=PATH)."
                )
            with as_usage_error():
                super().__init__(**keys)

        @classmethod
        def model_validate(cls, obj, **options):
            named = {str(key): obj[key] for key in obj} if isinstance(obj, dict) else obj
            with as_usage_error():
                return super().model_validate(named, **options)

    @field_validator("max_rejects", mode="before")
    @classmethod
    def _need_count_or_share(cls, budget: Any) -> int | str:
        text = str(budget).strip()
        if text.isascii() and text.isdigit():
            return int(text)
        if re.fullmatch(r"\d*\.?\d+%", text) and float(text[:-1]) <= 100:
            return text
        raise ValueError(f"{show(text)} is neither a count, like 10, nor a share, like 0.5%")

    @field_validator("shard_size", mode="before")
    @classmethod
    def _need_unit(cls, size: Any) -> Any:
        if isinstance(size, str) and re.fullmatch(r"\s*\d{1,3}\s*", size):
            raise ValueError(f"{size} has no unit. Write {size}MB, or {size}B for bytes")
        return size

    @field_validator("partition", mode="before")
    @classmethod
    def _need_printable_name(cls, name: Any) -> Any:
        name = name.isoformat() if isinstance(name, date) else name
        if isinstance(name, str) and not (0 < len(name.strip()) == len(name) <= 200):
            raise ValueError(f"{show(name)} is empty, padded or long. Give one like 2026-01-31")
        if isinstance(name, str) and not name.isprintable():
            raise ValueError(f"{show(name)} is not printable text. Give one like 2026-01-31")
        return name

    @field_validator("split_key")
    @classmethod
    def _take_one_as_text(cls, key: str | list[str] | None) -> str | list[str] | None:
        return one_as_text(key)

    @model_validator(mode="after")
    def _refuse_contradictions(self) -> Self:
        sharding = [self.num_shards, self.shard_size, self.shard_by]
        shares, by_rule = shares_of(self) or {}, self.split_by.names if self.split_by else []
        joins: list[Any] = [step["join"] for step in all_steps(self) if "join" in step]
        windows = self.windows
        has_rows = windows and windows.has_columns and (windows.needs_rows or self.steps)
        for broken, cause in [
            (sum(map(bool, sharding)) > 1, "give only one of num_shards, shard_size and shard_by"),
            (self.splits and self.folds, "give only one of splits and folds"),
            (self.valid_count and (shares or by_rule),
             "valid_count goes with none of splits, folds and split_by; give only one"),
            (both := shares.keys() & set(by_rule) - {"train"},
             f"split_by and splits both give {', '.join(sorted(both))}; rename one"),
            (self.shard_by and self.shuffle, "shuffle mixes the files, so leave out shard_by"),
            (self.split_key and not shares, "split_key needs splits, like train=0.8,test=0.2"),
            (self.stratify and not shares, "stratify needs splits, like train=0.8,test=0.2"),
            (self.stratify and self.split_key,
             "split_key keeps rows together, so stratify could not meet its shares; give only one"),
            (
                self.split_by and not self.split_by.column and not self.windows,
                "split_by needs a column",
            ),
            (
                self.windows
                and (self.split_key or self.stratify or (self.split_by and self.split_by.column)),
                "windows split by series (splits) or by time (split_by.cutoffs), not by a column",
            ),
            (self.windows and (self.schema_file or (self.features and not has_rows)),
             "windows make their own features: leave out features and schema"),
            (self.windows and any(f.tokenize or f.type == "image" for f in self.features.values()),
             "windows take neither tokenize nor type: image. For categories, use a vocabulary"),
            (self.windows and self.split_by and self.split_by.values,
             "windows split by time with split_by.cutoffs, not by values"),
            (twice := set(self.source.paths) & set(divided_splits(self)) - {"train"},
             f"{', '.join(sorted(twice))} has inputs of its own, so train cannot also be divided "
             "into it; rename one"),
            (self.source.thousands and self.source.thousands == self.source.decimal,
             "thousands and decimal are the same mark"),
            (self.partition and self.append, "give only one of partition and append"),
            (self.source.limit and (self.partition or self.append),
             "a dataset made with limit is partial, and cannot grow. Try the input without "
             "partition and append, in a folder of its own"),
            (self.keep and not (self.partition or self.append), "keep needs partition or append"),
            (self.baseline and not self.statistics, "baseline needs statistics"),
            (self.transform and any(each.dtype for each in self.features.values()),
             "a transform decides the types that are written, so leave out dtype"),
            (any(each.type == "image" for join in joins for each in join.features.values()),
             "join takes no type: image. Declare type: bytes there"),
            ("" in self.features, "a feature needs a name"),
        ]:  # fmt: skip
            if broken:
                raise ValueError(cause)
        return self


class InvalidSpec(UsageError, ValidationError):
    """Programs may catch it as pydantic's error too."""

    def __init__(self, *_: Any, **__: Any) -> None:
        self.message = explain_invalid(self, "spec")


@contextmanager
def as_usage_error() -> Iterator[None]:
    try:
        yield
    except ValidationError as invalid:
        problems = [restate_problem(problem) for problem in invalid.errors()]
        raise InvalidSpec.from_exception_data(invalid.title, problems) from None


def restate_problem(problem: ErrorDetails) -> InitErrorDetails:
    """Pydantic makes an error again from its type alone only if that type is one of its core."""
    if problem["type"] in get_args(ErrorType):
        return cast(InitErrorDetails, problem)
    kind = PydanticCustomError(problem["type"], problem["msg"], problem.get("ctx"))
    return {"type": kind, "loc": problem["loc"], "input": problem["input"]}


def parse_spec(data: Mapping[str, Any], place: str = "options") -> Spec:
    try:
        return Spec.model_validate(data)
    except ValidationError as invalid:
        raise UsageError(explain_invalid(invalid, place)) from None


def explain_invalid(invalid: ValidationError, place: str) -> str:
    problem = invalid.errors()[0]
    # Pydantic also names the branch of a union that it tried.
    steps = (str(step) for step in problem["loc"])
    key = ".".join(step for step in steps if step not in ("int", "str") and "[" not in step)
    cause = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "missing":
        cause = "this key is required"
    elif problem["type"] in ("model_type", "dict_type"):
        cause = f"expected keys and values, like {{type: float}}, not {problem['input']!r:.60}"
    elif problem["type"] != "value_error":
        cause = f"{cause[0].lower()}{cause[1:]}, not {problem['input']!r:.60}"
    return f"{place}{', ' if key else ''}{key}: {cause}"


def need_spec(spec: Any) -> Spec:
    if not isinstance(spec, Spec):
        raise UsageError(f"{spec!r:.60} is not a Spec. Get one from recordmill.infer(spec=...).")
    return spec


def spec_data(spec: Spec) -> dict[str, Any]:
    """The spec as plain values, without what is at its default."""
    return spec.model_dump(exclude_defaults=True, by_alias=True)


def stated_defaults(spec: Spec) -> dict[str, Any]:
    """The flags and numbers that `spec_data` leaves out though they were given, like `seed: 0`."""
    given = ((key, own) for key, own in spec if key in spec.model_fields_set and own is not None)
    return {
        key: own
        for key, own in given
        if isinstance(own, int | str) and own == Spec.model_fields[key].default
    }


def with_source(spec: Spec, **options: Any) -> Spec:
    return spec.model_copy(update={"source": spec.source.model_copy(update=options)})


def with_features(spec: Spec, features: Mapping[str, Feature]) -> Spec:
    return spec.model_copy(update={"features": dict(features)})


def all_steps(spec: Spec) -> list[dict[str, Section]]:
    return [*(spec.windows.steps if spec.windows else ()), *spec.steps]


def shares_of(spec: Spec) -> dict[str, float] | None:
    if spec.folds:
        return {f"fold{number}": 1 / spec.folds for number in range(spec.folds)}
    return spec.splits


def divided_splits(spec: Spec) -> list[str]:
    """The splits that `train` is divided into."""
    others = spec.split_by.names if spec.split_by else ["valid"] * bool(spec.valid_count)
    return list(dict.fromkeys([*(shares_of(spec) or ["train"] * bool(others)), *others]))


def expected_splits(spec: Spec) -> list[str]:
    """The splits that the spec asks for, none of which may come out empty."""
    if divided := divided_splits(spec):
        return [*divided, *(split for split in spec.source.paths if split != "train")]
    # A lone folder may be divided by its source, as one of images is.
    return list(spec.source.paths) if len(spec.source.paths) > 1 else []


def tokenizers_of(spec: Spec) -> set[str]:
    options = (each.tokenize for each in spec.features.values() if each.tokenize)
    return {each.tokenizer for each in options if each.tokenizer}


def anchored(spec: Spec, folder: str) -> Spec:
    """Make every path absolute, taking relative ones from `folder`. A name on the hub stays."""
    named = (each for each in tokenizers_of(spec) if HUB_NAME.fullmatch(each))
    on_hub = {name for name in named if not os.path.lexists(os.path.join(folder, name))}

    def anchor(path: str) -> str:
        if "://" in path or path in on_hub:
            return path
        if not os.path.isabs(path) and not os.path.lexists(os.path.join(folder, path)):
            path = path.replace("\\", "/")  # as a spec from Windows has them
        if "://" in folder and not os.path.isabs(path):
            scheme, _, rest = folder.partition("://")
            return f"{scheme}://{os.path.normpath(os.path.join(rest, path))}"
        return os.path.abspath(os.path.join(folder, os.path.expanduser(path)))

    data = stated_defaults(spec) | spec_data(with_files(spec, anchor))
    for paths in data.get("source", {}).get("paths", {}).values():
        paths[:] = map(anchor, paths)
    return parse_spec(data)

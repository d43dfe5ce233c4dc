"""`manifest.json`, and the names of the other files of a dataset."""

import io
import json
import re
from collections.abc import Collection, Sequence
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from recordmill.schemas.accounts import StepCounts, steps_on_made_rows
from recordmill.schemas.errors import DataError, counted, show

FORMAT_VERSION, PARTITIONED_VERSION = 1, 2
MANIFEST = "manifest.json"
SCHEMA = "schema.pbtxt"
SPEC = "spec.yaml"
STATISTICS = "statistics.pb"
REPORT = "report.html"
INPUT_LIST = "inputs.jsonl"  # if the inputs are too many for the manifest
REJECTS = "rejects/part-00000.jsonl"
VOCABULARY = "vocab.txt"
TOKENIZERS = TOKENIZER_JSON, TOKENIZER_MODEL = "tokenizer.json", "tokenizer.model"
LABELS = "labels.txt"
LABEL_MAP = "label_map.pbtxt"
TRANSFORM = "transform"
VOCABULARIES = "vocabularies"
STEP_FILES = "steps"  # scales, lookup tables and users' functions
PARTITIONS = "partitions"  # their statistics, and the changes that are under way
CLAIMS = f"{PARTITIONS}/claims.json"
SUMMARY, SAMPLES = "summary.json.gz", "samples.json"  # with STATISTICS, in a partition's folder
TFDS_FILES = ("dataset_info.json", "features.json")
# With partitions these follow each change, so the manifest lists them without checksums.
OF_THE_WHOLE = {SCHEMA, SPEC, STATISTICS, REPORT, *TFDS_FILES}
STAGING = ".staging"
OWN_WORK = re.compile("recordmill-([0-9a-f]{32}|journal)")  # among the entries of STAGING
SEQUENCE_GROUP = "##SEQUENCE##"  # where tfx-bsl looks for feature lists in a schema
# Into its own folder, a rerun of a dataset without checksums might find nothing to mend.
CONVERT_ANEW = "Convert the data again, into an empty folder."


def gives_meaning(path: str) -> bool:
    """Whether a dataset's file says what its records hold, or what their values stand for."""
    return path.partition("/")[0] in (
        SCHEMA,
        VOCABULARY,
        *TOKENIZERS,
        LABELS,
        LABEL_MAP,
        TRANSFORM,
        VOCABULARIES,
        STEP_FILES,
    )


def tokenizer_among(paths: Collection[str]) -> str | None:
    """The name of a dataset's copy."""
    return next((name for name in TOKENIZERS if name in paths), None)


def is_own_work(path: str) -> bool:
    """Of a path in STAGING. The first release's have no mark, and are known by two files."""
    is_unmarked = re.fullmatch(r"journal\.json|[0-9a-f]{32}/inputs\.json", path)
    return bool(OWN_WORK.fullmatch(path.partition("/")[0]) or is_unmarked)


def check_inside(path: str) -> str:
    if "\0" in path or any(step in ("", ".", "..") for step in path.split("/")):
        raise ValueError(f"the path {show(path)} points outside the dataset's folder")
    return path


InsidePath = Annotated[str, AfterValidator(check_inside)]
Count = Annotated[int, Field(ge=0, lt=2**48)]  # so that readers can add many up in 64 bits


class Entry(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Checksum(Entry):
    bytes: Count
    crc32c: str


class Shard(Entry):
    path: InsidePath
    records: Count
    bytes: Count
    crc32c: str

    @property
    def index_path(self) -> str:
        return index_path(self.path)

    @property
    def checksum(self) -> Checksum:
        return Checksum(bytes=self.bytes, crc32c=self.crc32c)


class Split(Entry):
    records: Count
    shards: list[Shard]


class Input(Entry):
    path: str
    split: str
    size: int
    modified: float


class Contents(Entry):
    """What a dataset says of itself, and each of its partitions does too."""

    rows_read: int
    rows_used: int
    rejected: int
    dropped: dict[str, int]
    skipped: dict[str, int]
    windows: dict[str, int] = {}
    steps: list[StepCounts] = []
    splits: dict[str, Split]
    tokens: dict[str, int] = {}  # of each split, without padding
    overlap: dict[str, float] = {}  # the share of each split's records that train has too
    warnings: list[str] = []
    files: list[InsidePath] = []  # whatever was written beside the shards and the manifest
    checksums: dict[InsidePath, Checksum] = {}  # of `files`; the first release has none
    versions: dict[str, str] = {}
    inputs: list[Input] = []
    inputs_apart: dict[str, int] = {}  # how many of each split are in an INPUT_LIST instead
    input_columns: list[str] = []

    @property
    def shards(self) -> list[Shard]:
        return [shard for split in self.splits.values() for shard in split.shards]

    @property
    def own_paths(self) -> list[str]:
        return [shard.path for shard in self.shards] + self.files


class Partition(Contents):
    name: str
    id: InsidePath  # names its files, and is new each time that it is written

    settings: str = ""  # a digest of what was free to differ from the first partition

    def path(self, name: str) -> str:
        return f"{PARTITIONS}/{self.id}/{name}"


class Partial(Entry):
    """Marks a dataset that a job with `source.limit` has made."""

    limit: int

    def describe(self, dataset: str = "this dataset") -> str:
        return (
            f"{dataset} is partial: --limit read at most {counted(self.limit, 'row')} of each "
            "split of its input."
        )


class Manifest(Contents):
    format_version: int = FORMAT_VERSION
    record_type: Literal["example", "sequence_example"]
    compression: Literal["none", "gzip"]
    fingerprint: str = ""  # with partitions, of what the first one has fixed
    partial: Partial | None = None
    # The rest are of version 2 alone.
    partitions: list[Partition] = []
    removed: dict[str, list[Input]] = {}  # the inputs of former partitions, by their names
    removed_apart: dict[str, list[InsidePath]] = {}  # and the INPUT_LISTs that they have left
    record_schema: str = ""  # as schema.pbtxt, which follows a change only after the manifest
    spec_files: dict[str, str] = {}  # the digest that each file named in spec.yaml had
    revision: int = 0

    @property
    def parts(self) -> Sequence[Contents]:
        """What each job has written: the partitions, or else the whole."""
        return self.partitions or [self]

    def as_data(self, without: Collection[str]) -> dict[str, Any]:
        """Only a partial dataset has the key `partial`."""
        return self.model_dump(exclude={*without, *(() if self.partial else ["partial"])})

    def to_bytes(self) -> bytes:
        """Each input takes one line, since indenting is done in Python."""
        lines = {"inputs": [json.dumps(vars(each)) for each in self.inputs]}
        if self.partitions:
            lines["partitions"] = [json.dumps(each.model_dump()) for each in self.partitions]
        data = self.as_data([*lines, *(() if self.record_schema else PARTITION_KEYS)])
        data = {"format_version": self.format_version} | data
        text = io.BytesIO()  # `json.dumps` would first hold every token, at 2 kB a shard
        text.writelines(map(str.encode, json.JSONEncoder(indent=1).iterencode(data)))
        text.seek(-len("\n}"), io.SEEK_END)
        for key, some in lines.items():
            text.write((f',\n "{key}": [\n  ' + ",\n  ".join(some) + "\n ]").encode())
        text.write(b"\n}\n")
        return text.getvalue()


PARTITION_KEYS = {
    "partitions",
    "removed",
    "removed_apart",
    "record_schema",
    "spec_files",
    "revision",
}


def input_lists(contents: Contents) -> list[str]:
    named = (path for path in contents.files if path.endswith(INPUT_LIST))
    return [path for path in named if path == INPUT_LIST or path.startswith(f"{PARTITIONS}/")]


def all_rejected(contents: Contents) -> int:
    """The lines of the rejects' file: input rows, and rows that a step had made."""
    return contents.rejected + sum(step.rejected for step in steps_on_made_rows(contents.steps))


def reject_paths(contents: Contents) -> list[str]:
    return [path for path in contents.files if path.startswith("rejects/")]


def in_usual_order(splits: Collection[str]) -> list[str]:
    usual = ["train", "valid", "validation", "test"]
    return [name for name in dict.fromkeys([*usual, *sorted(splits)]) if name in splits]


def shard_number(path: str) -> tuple[int, str] | None:
    """A shard's number and the `-of-00004` that may follow it, unless its input names it."""
    found = re.fullmatch(r"[^/]+/part-([0-9]{5,})((?:-of-[0-9]{5,})?)\.tfrecord(?:\.gz)?", path)
    return (int(found[1]), found[2]) if found else None


def index_path(shard_path: str) -> str:
    return f"index/{shard_path}.idx"


def with_first_steps(manifest: Manifest) -> Manifest:
    """The first release listed no steps. Of those that it had, only windows made rows."""
    used, made = manifest.rows_used, manifest.windows.get("written")
    if not made:
        return manifest
    step = StepCounts(name="windows", rows_in=used, rows_merged=used, rows_made=made, rows_out=made)
    return manifest.model_copy(update={"steps": [step]})


def parse_manifest(content: bytes, place: str) -> Manifest:
    try:
        data = json.loads(content)
        version = data["format_version"]
        if version > PARTITIONED_VERSION:
            raise DataError(
                f"{place}: this dataset has format version {version}, and this recordmill reads "
                f"up to {PARTITIONED_VERSION}. Upgrade recordmill."
            )
        manifest = Manifest.model_validate(data)
        # JSON can spell half a surrogate pair, which neither a path nor a schema can hold.
        "".join(manifest.own_paths).encode("utf-8", "surrogateescape")
        manifest.record_schema.encode()
        return manifest if "steps" in data else with_first_steps(manifest)
    except ValidationError as invalid:
        problem = invalid.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        cause = f"{key}: {problem['msg'].removeprefix('Value error, ')}"
    except UnicodeEncodeError:
        cause = "a path or the schema in it is not text"
    except (ValueError, KeyError, TypeError, RecursionError):
        cause = "it is not JSON with a format_version"
    raise DataError(f"{place} is not a valid manifest ({cause}). {CONVERT_ANEW}")

"""A subtotal that one stage has worked out and left in files for the next."""

import json
import uuid
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass, field
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any

from recordmill.core.ledger import Ranges
from recordmill.pipelines.commit.counts import Counts
from recordmill.pipelines.commit.subtotals import Leaf, Run, Subtotal, few_sketches
from recordmill.pipelines.job import Job
from recordmill.records.written_schema import Observed
from recordmill.storage import files
from recordmill.storage.checksums import write_file
from recordmill.storage.joining import Stored, write_joined
from recordmill.transforms.sink.layout import Amount, Origin
from recordmill.transforms.sink.pieces import Piece

if TYPE_CHECKING:
    from recordmill.quality.statistics.summary import Summary


@dataclass(frozen=True, slots=True)
class SavedRun:
    path: str
    sizes: dict[Origin, Amount]

    @staticmethod
    def of(leaf: Leaf, path: str) -> "SavedRun":
        pieces = [(origin, astuple(piece)) for origin, piece in leaf.pieces()]
        files.write(path, json.dumps({"pieces": pieces, "paths": leaf.paths()}).encode())
        return SavedRun(path, leaf.amounts())

    def amounts(self) -> dict[Origin, Amount]:
        return self.sizes

    def pieces(self) -> list[tuple[Origin, Piece]]:
        listed = json.loads(files.read_replaceable(self.path))["pieces"]
        return [((split, file), Piece.from_json(piece)) for (split, file), piece in listed]

    def paths(self) -> list[str]:
        return json.loads(files.read_replaceable(self.path))["paths"]


@dataclass
class Saved:
    """Its file is a row of sections. Each attempt at it has files of its own."""

    counts: Counts
    saved_runs: Sequence[Run]
    path: str = ""
    sections: dict[str, tuple[int, int]] = field(default_factory=dict)
    reject_file: Stored | None = None

    @staticmethod
    def of(branch: Subtotal, job: Job) -> "Saved":
        if isinstance(branch, Saved):
            return branch
        path, writing = f"{job.workspace.subtotals}/{uuid.uuid4().hex}", job.plan.writing
        contents = {"columns": json.dumps([branch.columns(), branch.ranges()]).encode()}
        if writing.statistics:
            from recordmill.quality.statistics.stored import dump_summary

            contents["summary"] = dump_summary(branch.summary())
        for of_train in (False, True) if writing.looks_for_leaks else ():
            contents |= {f"sketch {split}": own for split, own in few_sketches(branch, of_train)}
        write_file(path, contents.values())
        ends = pairwise(accumulate(map(len, contents.values()), initial=0))
        runs = [SavedRun.of(branch, f"{path}.json")] if isinstance(branch, Leaf) else branch.runs()
        saved = Saved(branch.counts, runs, path, dict(zip(contents, ends, strict=True)))
        if branch.counts.rejected:
            lines = f"{path}.jsonl"
            saved.reject_file = Stored(lines, write_joined(lines, branch.rejects()))
        return saved

    def section(self, name: str) -> bytes:
        return files.read_range(self.path, *self.sections[name])

    def runs(self) -> Sequence[Run]:
        return self.saved_runs

    def ranges(self) -> Ranges:
        ranges = json.loads(self.section("columns"))[1]
        return Ranges({key: tuple(pair) for key, pair in ranges.items()})

    def columns(self) -> dict[str, Observed]:
        columns = json.loads(self.section("columns"))[0]
        return {name: Observed(*each) for name, each in columns.items()}

    def summary(self) -> "Summary":
        from recordmill.quality.statistics.stored import parse_summary

        return parse_summary(self.section("summary"))

    def sketches(self, of_train: bool) -> Iterable[tuple[str, bytes]]:
        splits = (split for split in self.counts.records if (split == "train") == of_train)
        return ((split, self.section(f"sketch {split}")) for split in splits)

    def rejects(self) -> Iterator[Any]:
        return filter(None, [self.reject_file])

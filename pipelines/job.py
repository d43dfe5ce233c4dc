"""What the stages of one job have in common."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from recordmill.core.source import Source
from recordmill.pipelines.plan import Plan
from recordmill.transforms.budget import RejectBudget
from recordmill.transforms.early_scans import EarlyScans
from recordmill.transforms.inputs import Inputs
from recordmill.transforms.signals import Alarm
from recordmill.transforms.sink.pool import PieceUses
from recordmill.transforms.sink.scale import Scale
from recordmill.transforms.workspace import Workspace

if TYPE_CHECKING:
    from recordmill.pipelines.guess import Guess
    from recordmill.pipelines.partitions.landing import Growth


@dataclass(frozen=True)
class Job:
    """A job whose workspace has no output writes no dataset. One with no source lists no input."""

    plan: Plan
    source: Source | None
    inputs: Inputs
    workspace: Workspace
    budget: RejectBudget
    is_local: bool
    fingerprint: str = ""
    warnings: Sequence[str] = ()
    input_columns: Sequence[str] = ()
    growth: "Growth | None" = None  # if it writes one partition
    guess: "Guess | None" = None  # if its types are those of a sample
    scale: Scale = Scale()
    alarm: Alarm = field(default_factory=Alarm)
    scans: EarlyScans = field(default_factory=EarlyScans)
    uses: PieceUses = field(default_factory=PieceUses)

"""What the steps of one job have in common."""

from collections.abc import Sequence
from dataclasses import dataclass

from recordmill.core.source import Source
from recordmill.schemas.spec import Spec
from recordmill.transforms.inputs import Inputs
from recordmill.transforms.watch import Watch
from recordmill.transforms.workspace import Workspace


@dataclass(frozen=True)
class Job:
    """`source` holds the complete spec. A job whose workspace has no output writes no dataset."""

    spec: Spec
    source: Source
    inputs: Inputs
    workspace: Workspace
    watch: Watch
    fingerprint: str = ""
    warnings: Sequence[str] = ()
    input_columns: Sequence[str] = ()
    is_local: bool = True

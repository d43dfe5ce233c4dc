"""Keeping a trial, which is a job with `source.limit`, and its dataset apart from full ones."""

from recordmill.pipelines.commit import destination, staging
from recordmill.schemas.errors import UsageError
from recordmill.schemas.manifest import STAGING
from recordmill.schemas.spec import Spec
from recordmill.storage import files
from recordmill.transforms.workspace import INPUTS, Workspace

MARK = "trial"


def protect_full_dataset(output: str) -> None:
    """Refuse to put a trial in the place of what may have taken hours, even with `overwrite`."""
    manifest = destination.manifest_to_replace(output)
    if manifest and not manifest.partial:
        raise UsageError(
            f"{output} holds a full dataset, which a job with --limit never replaces. Choose "
            "another folder, or delete that one first."
        )
    for name in staging.own_entries(output):
        work = f"{output}/{STAGING}/{name}"
        if files.info(f"{work}/{INPUTS}") and not files.info(f"{work}/{MARK}"):
            raise UsageError(
                f"{output} holds the work of a full job that was stopped, which a job with --limit "
                "would discard. Choose another folder, or delete that one first."
            )


def mark_work(spec: Spec, workspace: Workspace) -> None:
    if spec.source.limit:
        files.write(workspace.path(MARK), b"")

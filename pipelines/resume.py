"""Keeping the work of a local run that was killed."""

from concurrent.futures import ThreadPoolExecutor
from itertools import groupby

from recordmill.formats.batch import is_whole
from recordmill.schemas.manifest import MANIFEST
from recordmill.schemas.spec import Spec
from recordmill.transforms import files
from recordmill.transforms.pieces import Receipt, crc_of
from recordmill.transforms.workspace import Workspace


def can_resume(spec: Spec) -> bool:
    """Not if pieces depend on other units: an analysis can differ, and long series regroup."""
    is_long = spec.windows and spec.windows.layout == "long"
    return not is_long and not (spec.transform and spec.transform.file)


def finished_receipts(workspace: Workspace, workers: int) -> list[Receipt]:
    """The receipts of each unit whose pieces are all there, with the right checksums."""
    files.delete([workspace.path(MANIFEST)])
    paths = [file.path for file in files.walk(workspace.pieces) if file.path.endswith(".receipt")]

    def checked(path: str) -> Receipt | None:
        try:
            receipt = Receipt.parse(files.read(path))
        except (ValueError, KeyError, TypeError):
            return None
        return receipt if crc_of(receipt.piece(workspace.pieces).path) == receipt.crc32c else None

    with ThreadPoolExecutor(workers) as pool:
        sound = sorted(filter(None, pool.map(checked, paths)), key=lambda each: each.position)
    units = (list(unit) for _, unit in groupby(sound, lambda each: each.position.unit))
    return [each for unit in units if is_whole(r.position for r in unit) for each in unit]

"""Where a job keeps what it has not yet published."""

from dataclasses import dataclass

from recordmill.schemas.manifest import STAGING


@dataclass(frozen=True)
class Workspace:
    """`folder` is inside the output's staging folder, or is a scratch folder if there is none."""

    folder: str
    output: str | None = None

    @staticmethod
    def inside(output: str, name: str) -> "Workspace":
        return Workspace(f"{output}/{STAGING}/{name}", output)

    @property
    def pieces(self) -> str:
        return f"{self.folder}/pieces"

    @property
    def notes(self) -> str:
        return f"{self.folder}/shards"

    @property
    def dataset(self) -> str:
        """Every file below this folder is published, under the same relative path."""
        return f"{self.folder}/dataset"

    def path(self, name: str) -> str:
        return f"{self.folder}/{name}"

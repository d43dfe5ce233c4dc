"""Taking what the steps would learn from an earlier dataset."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from recordmill.core.chain import Link
from recordmill.core.step import Analyzer
from recordmill.schemas.errors import UsageError
from recordmill.schemas.manifest import MANIFEST, SPEC, Manifest
from recordmill.schemas.spec import Spec
from recordmill.storage.checksums import Content, check_meanings, manifest_in, read_listed


@dataclass(frozen=True)
class Reuse:
    folder: str
    manifest: Manifest

    @staticmethod
    def of(spec: Spec, links: Sequence[Link]) -> "Reuse | None":
        """Refuses a dataset that has not learned all that these steps need."""
        if not (folder := spec.reuse):
            return None
        if not (manifest := manifest_in(folder)):
            raise UsageError(
                f"reuse: {folder} is not a dataset: it has no {MANIFEST}. Give the --output folder "
                "of an earlier conversion."
            )
        if spec.transform and spec.transform.file:
            raise UsageError(
                f"with reuse, the transform would still be analyzed anew. In place of its file, "
                f"write transform: {{reuse: {folder}}}."
            )
        learners = [link.step for link in links if isinstance(link.step, Analyzer)]
        fix = f"Give the new input with --spec {folder}/{SPEC}."
        if not learners:
            raise UsageError(f"reuse: no step of this job learns a vocabulary or a scale. {fix}")
        check_meanings(folder, manifest)
        for step in learners:
            for path in sorted({*step.learned_paths()} - {*manifest.files}):
                raise UsageError(f"reuse: {folder} has no {path}, so its steps were others. {fix}")
            step.check_learned(folder)
        return Reuse(folder, manifest.model_copy(update={"inputs": []}))

    def files_for(self, step: Analyzer) -> Mapping[str, Content]:
        def content(path: str) -> Iterator[bytes]:
            yield read_listed(self.folder, self.manifest, path)

        return {path: content(path) for path in step.learned_paths()}

"""The most rows that a job's input can hold, against which a share of rejects is judged early."""

import threading
from dataclasses import dataclass, field
from functools import cached_property

from recordmill.core.source import Source
from recordmill.schemas.errors import RecordmillError
from recordmill.storage.listing import InputFile
from recordmill.transforms.inputs import Inputs


@dataclass
class RowCeiling:
    """Counting may take a pass over the input, so it waits until someone asks."""

    source: Source
    inputs: Inputs
    counts: list[int | None] = field(default_factory=list)
    lock: threading.Lock = field(default_factory=threading.Lock)

    @cached_property
    def files(self) -> list[InputFile]:
        return self.inputs.load().files

    @cached_property
    def input_bytes(self) -> int:
        return sum(file.size for file in self.files)

    def rows(self) -> int | None:
        with self.lock:
            if not self.counts:
                try:
                    self.counts.append(self.source.most_rows(self.files))
                except (RecordmillError, OSError):
                    self.counts.append(None)  # whoever reads that file says what is wrong with it
        return self.counts[0]

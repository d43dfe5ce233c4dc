"""Converting on the types that a sample shows, while all the input is profiled to check them.

The profile is the one that inference makes in a pass of its own, and the same function judges it.
So a guess that stands gives the dataset of that pass, and one that falls is never published.
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from math import isqrt
from typing import Any

from recordmill.core.source import Guessable, NoGuess, Profiled, Resolved
from recordmill.pipelines.inference import parse_result, result_of, result_path
from recordmill.pipelines.job import Job
from recordmill.schemas.errors import RecordmillError
from recordmill.storage import files
from recordmill.storage.listing import Listing
from recordmill.transforms.inputs import Inputs
from recordmill.transforms.signals import LauncherState
from recordmill.transforms.workspace import Workspace

FOLDER, GUESSED_SPEC = "guess", "guess/spec.txt"
# Holds the place of the warnings of inference, which are known only when all is read.
PENDING = "\0"


class Guess(LauncherState):
    """The sample, and the profile of what the threads of a local job have read so far."""

    def __init__(self, listing: Listing, workspace: Workspace) -> None:
        super().__init__()
        self.listing, self.workspace = listing, workspace
        self.source: Guessable | None = None
        self.total: Any = None
        self.blocks, self.warnings = 0, list[str]()
        self.is_confirmed = False

    def infer(self, source: Profiled) -> Resolved:
        """In place of the pass of inference."""
        if self.source or not isinstance(source, Guessable):
            raise NoGuess("there is no sample to take")
        self.source, self.sample = source, source.profile_sample(self.listing.files)
        self.guessed = source.infer(self.sample)
        if not self.guessed.reading.declared:
            raise NoGuess("the sample has no rows, or corrects an option")
        return parse_result(source, result_of(self.guessed))._replace(warnings=[PENDING])

    def checking(self, job: Job) -> Job:
        """`job` has been made with `infer`. Its work is staged apart, beside the spec it is for."""
        assert self.source and job.source
        files.write(self.workspace.path(GUESSED_SPEC), job.plan.spec_yaml.encode())
        source = self.source.profiling(job.source.reading, self.add)
        return replace(in_guess_folder(job, self.listing), source=source, guess=self)

    def add(self, profile: Any) -> None:
        """Now and then, it also looks whether the guess is lost, so that little work is wasted."""
        assert self.source
        with self.lock:
            total = self.total = profile if self.total is None else self.total + profile
            blocks = self.blocks = self.blocks + 1
        if isqrt(blocks) ** 2 == blocks:
            try:
                stands = self.source.infer(self.sample + total).reading == self.guessed.reading
            except RecordmillError:
                stands = False
            if not stands:
                raise NoGuess("the rows so far show other types than the sample")

    def confirm(self, warnings: Sequence[str] = ()) -> list[str]:
        """Once all the input is read. Returns a job's `warnings` with those of inference."""
        assert self.source
        if not self.is_confirmed:
            result = result_of(found := self.source.infer(self.total))
            files.write(result_path(self.source, self.workspace), result)
            if without_warnings(result) != without_warnings(result_of(self.guessed)):
                raise NoGuess("the input has other types than the sample")
            self.warnings, self.is_confirmed = list(found.warnings), True
        return [
            text for each in warnings for text in (self.warnings if each == PENDING else [each])
        ]


def without_warnings(result: bytes) -> str:
    """As text, since the order of the features matters."""
    return json.dumps(json.loads(result)[:2])


def in_guess_folder(job: Job, listing: Listing) -> Job:
    workspace = job.workspace.at(job.workspace.path(f"{FOLDER}/{job.workspace.name}"))
    inputs = Inputs.saved(listing, workspace.inputs, job.inputs.needs_scan)
    return replace(job, workspace=workspace, inputs=inputs)


def was_guessed(job: Job) -> bool:
    """Whether an earlier attempt has worked on the spec that this job has from all the input."""
    path = job.workspace.path(GUESSED_SPEC)
    return bool(files.info(path)) and files.read(path) == job.plan.spec_yaml.encode()


def discard_guess(workspace: Workspace) -> None:
    files.delete([workspace.path(GUESSED_SPEC)])
    files.delete_folder(workspace.path(FOLDER))

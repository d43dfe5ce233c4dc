"""`convert` and `infer` for Python programs."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from recordmill.core.arguments import need_path
from recordmill.dataset.dataset import Dataset, open_folder
from recordmill.pipelines import jobs
from recordmill.pipelines.plan import without_memory
from recordmill.pipelines.runners.flags import separate
from recordmill.pipelines.runners.listener import Listener
from recordmill.pipelines.runners.runner import Runner, reach_stores
from recordmill.pipelines.spec_loading import build_spec
from recordmill.schemas.errors import UsageError, show
from recordmill.schemas.spec import Spec

Path = str | os.PathLike[str]
Inputs = Any  # paths or data
SpecLike = Path | Mapping[str, Any] | Spec | None


def convert(
    inputs: Inputs = None,
    output: Path | None = None,
    *,
    spec: SpecLike = None,
    beam_options: Any = (),
    **options: Any,
) -> Dataset:
    """Write `inputs` as a dataset in the folder `output`, unless it is up to date.

    `inputs` are files, folders or globs, or a mapping from split names to those, and replace the
    spec's own. In place of paths they may be data: a pandas or Polars DataFrame, anything that
    Arrow can stream, a dict of NumPy arrays, an iterable of dicts, or a Hugging Face Dataset.

    `options` are spec keys, such as `max_rejects=10` or `format="csv"`, and override the spec.
    `beam_options` are Beam's flags as a list, or PipelineOptions.

    Raises DataError if the data is refused, and UsageError if the spec or an option is wrong.
    """
    if not output:
        raise UsageError("convert needs output: the dataset's folder.")
    folder = need_path("output", output)
    with set_up(inputs, spec, beam_options, options) as (complete, runner):
        jobs.convert(complete, folder, runner)
    return open_folder(folder)


def infer(
    inputs: Inputs = None, *, spec: SpecLike = None, beam_options: Any = (), **options: Any
) -> Spec:
    """Return the complete spec that `convert` would use. Unless it has features, read all input."""
    with set_up(inputs, spec, beam_options, options) as (complete, runner):
        return without_memory(jobs.infer(complete, runner)[0])


@contextmanager
def set_up(
    inputs: Inputs, spec: SpecLike, beam_options: Any, options: dict[str, Any]
) -> Iterator[tuple[Spec, Runner]]:
    beam_options = checked(beam_options)
    inputs, data = paths_or_data(inputs)
    with jobs.file_errors():
        reach_stores(beam_options, [spec] if isinstance(spec, str) else [])
        complete = build_spec(spec, inputs, options)
    runner = Runner.of(beam_options, complete.workers, True, Listener())
    if data is None:
        yield complete, runner
        return
    from recordmill.pipelines.given_data import spooled

    with spooled(data, complete, runner) as complete:
        yield complete, runner


def paths_or_data(inputs: Any) -> tuple[Any, Any]:
    """One of the two is None. Data replaces the spec's paths, as other paths do."""
    first = inputs[0] if isinstance(inputs, list | tuple) and inputs else inputs
    if inputs is None or isinstance(first, str | os.PathLike):
        return inputs, None
    from recordmill.sources.memory.given import are_paths, peeked

    inputs = peeked(inputs)
    return (inputs, None) if are_paths(inputs) else ({}, inputs)


def checked(beam_options: Any) -> Any:
    """Beam passes over what it does not know, so a slip in --runner would run the job here."""
    if not isinstance(beam_options, list | tuple):
        from apache_beam.options.pipeline_options import PipelineOptions

        if isinstance(beam_options, PipelineOptions):
            return beam_options
        raise UsageError(
            f"beam_options is {beam_options!r:.60}. "
            'Give a list of flags, like ["--runner=FlinkRunner"], or PipelineOptions.'
        )
    others, flags = separate(list(map(str, beam_options)), own_flags=[])
    if others:
        raise UsageError(f"beam_options: {show(others[0])} is not a flag. Write --name=value.")
    return flags

"""`convert` and `infer` for Python programs."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from apache_beam.options.pipeline_options import PipelineOptions

from recordmill.core.arguments import need_path
from recordmill.dataset.dataset import Dataset, load
from recordmill.pipelines import jobs
from recordmill.pipelines.runners.flags import separate
from recordmill.pipelines.runners.listener import Listener
from recordmill.pipelines.runners.runner import Runner, reach_stores
from recordmill.pipelines.spec_loading import build_spec
from recordmill.schemas.errors import UsageError, show
from recordmill.schemas.spec import Spec

Path = str | os.PathLike[str]
Inputs = Path | Sequence[Path] | Mapping[str, Path | Sequence[Path]] | None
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
    spec's own. `options` are spec keys, such as `max_rejects=10` or `format="csv"`, and override
    the spec. `beam_options` are Beam's flags as a list, or PipelineOptions.

    Raises DataError if the data is refused, and UsageError if the spec or an option is wrong.
    """
    if not output:
        raise UsageError("convert needs output: the dataset's folder.")
    complete, runner = set_up(inputs, spec, beam_options, options)
    jobs.convert(complete, need_path("output", output), runner)
    return load(output)


def infer(
    inputs: Inputs = None, *, spec: SpecLike = None, beam_options: Any = (), **options: Any
) -> Spec:
    """Return the complete spec that `convert` would use. Unless it has features, read all input."""
    return jobs.infer(*set_up(inputs, spec, beam_options, options))[0]


def set_up(
    inputs: Inputs, spec: SpecLike, beam_options: Any, options: dict[str, Any]
) -> tuple[Spec, Runner]:
    beam_options = checked(beam_options)
    with jobs.file_errors():
        reach_stores(beam_options, [spec] if isinstance(spec, str) else [])
        complete = build_spec(spec, inputs, options)
    return complete, Runner.of(beam_options, complete.workers, True, Listener())


def checked(beam_options: Any) -> Any:
    """Beam passes over what it does not know, so a slip in --runner would run the job here."""
    if isinstance(beam_options, PipelineOptions):
        return beam_options
    if not isinstance(beam_options, list | tuple):
        raise UsageError(
            f"beam_options is {beam_options!r:.60}. "
            'Give a list of flags, like ["--runner=FlinkRunner"], or PipelineOptions.'
        )
    others, flags = separate(list(map(str, beam_options)), own_flags=[])
    if others:
        raise UsageError(f"beam_options: {show(others[0])} is not a flag. Write --name=value.")
    return flags

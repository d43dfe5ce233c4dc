"""The commands that run a Beam job. Heavy imports wait until the arguments have been read."""

import json
import time
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from recordmill.cli.options import CHECKING, OUTPUT, READING, SETTINGS, WRITING, with_options
from recordmill.pipelines.runners.flags import separate
from recordmill.schemas.errors import UsageError, counted

if TYPE_CHECKING:
    from recordmill.pipelines.runners.runner import Runner
    from recordmill.schemas.manifest import Manifest
    from recordmill.schemas.spec import Spec

BEAM_OPTIONS = "Beam's own options, such as --runner, are passed on to it."


@click.command(context_settings=SETTINGS, epilog=BEAM_OPTIONS)
@with_options(OUTPUT, READING, CHECKING, WRITING)
def convert(output: str, as_json: bool, **options: Any) -> None:
    """Write files, folders or globs as a dataset of TFRecord shards."""
    started = time.monotonic()
    spec, runner = set_up(output=output, **options)
    from recordmill.pipelines import jobs

    manifest, was_up_to_date, partition = jobs.convert(spec, output, runner)
    if manifest is None:
        submitted = f"Submitted. The dataset is complete once {output} has a manifest.json."
        if partition:
            submitted = f"Submitted. Once the job has ended, `recordmill ls` lists {partition}."
        click.echo(json.dumps({"status": "submitted", "output": output}) if as_json else submitted)
    elif was_up_to_date:
        show(
            "up_to_date",
            f"{title(output, manifest)} is up to date",
            manifest,
            output,
            as_json,
            partition,
        )
    else:
        what = f"the partition {partition} of {output}" if partition else title(output, manifest)
        headline = f"Wrote {what} in {time.monotonic() - started:.1f} s"
        show("written", headline, manifest, output, as_json, partition)


@click.command(context_settings=SETTINGS, epilog=BEAM_OPTIONS)
@with_options(READING, CHECKING)
def validate(as_json: bool, **options: Any) -> None:
    """Run every check of convert, and write nothing."""
    spec, runner = set_up(**options)
    from recordmill.pipelines import jobs

    manifest, rejects = jobs.validate(spec, runner)
    for reject in rejects:
        runner.listener.say(f"rejected: {reject}")
    within = f", with {counted(manifest.rejected, 'reject')}" if manifest.rejected else ""
    extent = f" as far as --limit {manifest.partial.limit} reads" if manifest.partial else ""
    show("valid", f"The input is valid{extent}{within}", manifest, None, as_json)


@click.command(context_settings=SETTINGS, epilog=BEAM_OPTIONS)
@with_options(READING)
def infer(**options: Any) -> None:
    """Read all the input, and print a spec to edit, with suggested steps as comments."""
    spec, runner = set_up(**options)
    from recordmill.pipelines import jobs
    from recordmill.pipelines.suggested_steps import spec_with_suggestions

    spec, warnings, listing = jobs.infer(spec, runner)
    for warning in warnings:
        runner.listener.say(f"warning: {warning}")
    click.echo(spec_with_suggestions(spec, listing).encode(), nl=False)


def set_up(
    arguments: tuple[str, ...],
    inputs: tuple[str, ...],
    spec: str | None,
    exclude: tuple[str, ...],
    wait: bool = True,
    output: str | None = None,
    **options: Any,
) -> tuple["Spec", "Runner"]:
    from recordmill.cli.console import Console
    from recordmill.cli.process import import_beam, importing
    from recordmill.pipelines.spec_loading import build_spec, paths_by_split

    if output == "":
        raise UsageError("--output is empty. Name the dataset's folder.")
    with importing():
        named, beam_flags = separate(
            arguments,
            [flag for each in convert.params for flag in [*each.opts, *each.secondary_opts]],
        )
        if spec and "://" in spec:
            from recordmill.pipelines.runners.runner import reach_stores

            reach_stores(beam_flags, [spec])
        options["exclude"] = list(exclude) or None
        options["split_key"] = list(options.get("split_key", ())) or None
        complete = build_spec(spec, paths_by_split([*named, *inputs]) or None, options)
        from recordmill.pipelines import jobs

        console = Console()
        runner = jobs.Runner.of(beam_flags, complete.workers, wait, console)
    may_need_extras = beam_flags or complete.transform or complete.baseline
    is_lean = not may_need_extras and "://" not in f"{output} {complete!r}"
    runner.import_beam = partial(import_beam, is_lean)
    if runner.is_local and any(flag.startswith("--num_workers") for flag in beam_flags):
        console.say("--num_workers is for clusters; a local run takes --workers")
    return complete, runner


def title(folder: str, manifest: "Manifest") -> str:
    return f"{folder} (partial)" if manifest.partial else folder


def show(
    status: str,
    headline: str,
    manifest: "Manifest",
    folder: str | None,
    as_json: bool,
    partition: str | None = None,
) -> None:
    from recordmill.cli.console import summary
    from recordmill.schemas.manifest import PARTITION_KEYS

    if as_json:
        counts = manifest.as_data(["inputs", "inputs_apart", "files", "checksums", *PARTITION_KEYS])
        if manifest.partitions:
            counts |= {"partition": partition, "partitions": [p.name for p in manifest.partitions]}
        click.echo(json.dumps({"status": status, "output": folder, **counts}))
    else:
        click.echo(summary(headline, manifest, folder, partition))

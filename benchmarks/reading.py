"""Timing recordmill's readers beside tf.data and the `tfrecord` package, in the same rounds."""

import json
import subprocess
import sys
from pathlib import Path
from statistics import median
from typing import Any

import click

from benchmarks import runs
from benchmarks.inputs import ROOT, Input, read_through
from benchmarks.measure import measure
from benchmarks.readers import READERS
from benchmarks.report import table
from benchmarks.timing import LEAST_ROUNDS
from recordmill import load

# Each input with its spec, and its number of records at scale 1.
WORK: dict[str, tuple[Input, str | None, int]] = {
    "clicks": (runs.CLICKS, runs.CTR, 200_000),
    "table": (runs.TABLE, runs.TABLE_SPEC, 200_000),
    "images": (runs.PHOTOS, None, 4_000),
}
PEERS = ["tf_data", "tfrecord"]
WARM_UP_RECORDS = 100
Passes = dict[str, list[dict[str, Any]]]


def converted(name: str, records: float, home: Path) -> Path:
    source, spec, _ = WORK[name]
    inputs = source.folder(home, records / source.rows)
    output = home / f"read-{inputs.name}"
    if not (output / "manifest.json").exists():
        measure(runs.ours(source, spec).command(inputs, output))
    return output


def time_readers(small: Path, large: Path, repeat: int) -> Passes:
    passes: Passes = {reader: [] for reader in READERS}
    for reader in list(READERS) * repeat:
        read_through(large)
        command = [sys.executable, "-m", "benchmarks.readers", reader, str(small), str(large)]
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
        if done.returncode:
            raise click.ClickException(f"{reader} failed:\n{done.stderr}")
        passes[reader].append(json.loads(done.stdout))
        print(f"{large.name}, {reader}: {passes[reader][-1]['seconds']:.2f} s", file=sys.stderr)
    expected = load(large).count(), passes[PEERS[0]][0]["digest"]
    for reader, own in passes.items():
        if {(each["records"], each["digest"]) for each in own} != {expected}:
            raise click.ClickException(f"{reader} and {PEERS[0]} read different records.")
    return passes


def row_of(reader: str, passes: Passes) -> list[str]:
    """A ratio is the median of those of each round."""
    own = passes[reader]
    speed = median(each["records"] / each["seconds"] for each in own)
    cores = median(each["cpu_seconds"] / each["seconds"] for each in own)
    row = [reader, f"{speed:,.0f}", f"{cores:.1f}"]
    for peer in PEERS:
        ratios = [a["seconds"] / b["seconds"] for a, b in zip(passes[peer], own, strict=True)]
        spread = f"{median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"
        row.append("" if reader in PEERS else spread)
    return row


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(WORK)))
@click.option("--scale", type=click.FloatRange(0, min_open=True), default=1.0, help="Of the rows.")
@click.option(
    "--repeat",
    type=click.IntRange(min=LEAST_ROUNDS),
    default=LEAST_ROUNDS,
    show_default=True,
    help="Rounds.",
)
@click.option(
    "--home",
    type=click.Path(path_type=Path, resolve_path=True),
    default=ROOT / ".build" / "bench",
    help="For inputs and datasets; .build/bench.",
)
def main(names: tuple[str, ...], scale: float, repeat: int, home: Path) -> None:
    """Time one pass of each reader over a dataset, and check that they read the same values."""
    rows = []
    for name in names or WORK:
        small, large = (converted(name, n, home) for n in (WARM_UP_RECORDS, WORK[name][2] * scale))
        passes = time_readers(small, large, repeat)
        rows += [[name, *row_of(reader, passes)] for reader in READERS]
    against = [f"speed against {peer}" for peer in PEERS]
    click.echo(table(["dataset", "reader", "records a second", "cores", *against], rows))


if __name__ == "__main__":
    main()

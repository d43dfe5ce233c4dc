"""The `recordmill` command."""

import click

from recordmill import __version__
from recordmill.cli import commands
from recordmill.cli.process import run_command
from recordmill.schemas.errors import counted, printable


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="recordmill")
def cli() -> None:
    """Turn raw training data into validated, sharded TFRecord datasets.

    \b
    recordmill convert data.csv --output out
    recordmill head out
    """


for job in (commands.convert, commands.infer, commands.validate):
    cli.add_command(job)


@cli.command()
@click.argument("path")
@click.option(
    "--count", "-n", default=5, type=click.IntRange(0), metavar="N", help="5 records by default."
)
@click.option("--split", metavar="NAME", help="The split to show; the first by default.")
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each record.")
@click.option("--decode", is_flag=True, help="Show token ids as their text.")
def head(path: str, count: int, split: str | None, as_json: bool, decode: bool) -> None:
    """Show records of a dataset, or of any TFRecord file."""
    from recordmill.cli.head import print_head

    print_head(path, count, split, as_json, decode)


@cli.command()
@click.argument("folder", metavar="DIR")
@click.option("--partition", metavar="NAME", help="Check only this partition.")
def verify(folder: str, partition: str | None) -> None:
    """Recheck every checksum and count of a dataset."""
    from recordmill.cli.console import warn_of_unfinished
    from recordmill.dataset.verify import verify as verify_dataset

    checked = verify_dataset(folder, partition)
    shards = checked.shards
    records = counted(sum(shard.records for shard in shards), "record")
    warn_of_unfinished(folder)
    what = f"The partition {partition} of {folder}" if partition else folder
    click.echo(printable(f"{what} is intact: {records} in {counted(len(shards), 'shard')}"))
    if checked.partial:
        click.echo(printable(checked.partial.describe(folder)))


@cli.command()
@click.argument("folder", metavar="DIR")
def ls(folder: str) -> None:
    """List a dataset's splits and partitions, with their counts."""
    from recordmill.cli.console import listing, warn_of_unfinished
    from recordmill.dataset.dataset import open_folder, written_manifest

    click.echo(listing(folder, written_manifest(open_folder(folder))))
    warn_of_unfinished(folder)


@cli.command()
@click.argument("folder", metavar="DIR")
@click.option("--partition", metavar="NAME", required=True, help="The partition to remove.")
def remove(folder: str, partition: str) -> None:
    """Remove one partition of a dataset, and delete its files."""
    from recordmill.pipelines.partitions.desk import remove_partition

    remove_partition(folder, partition)
    click.echo(printable(f"Removed the partition {partition} of {folder}"))


@cli.command()
@click.argument("path")
@click.option("--output", "-o", metavar="FILE", help="Where to write the page.")
def report(path: str, output: str | None) -> None:
    """Write the HTML report for a dataset, or for any TFRecord files."""
    from recordmill.cli.report import write_report

    click.echo(printable(f"report: {write_report(path, output)}"))


def main() -> None:
    run_command(cli, "recordmill")

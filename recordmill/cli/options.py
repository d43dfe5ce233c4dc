"""The options of the jobs, for the command line and the flags-only entry alike.

Nothing heavy is imported here, so that `--help` answers at once.
"""

from collections.abc import Callable, Sequence
from typing import Any

import click
from click import option

from recordmill.schemas.formats import format_names

Decorator = Callable[[Any], Any]
SETTINGS: dict[str, Any] = {
    "ignore_unknown_options": True,
    "token_normalize_func": lambda token: token.replace("_", "-"),
    "help_option_names": ["-h", "--help"],
    "max_content_width": 100,
}

OUTPUT = [option("--output", "-o", required=True, metavar="DIR", help="The dataset's folder.")]
READING = [
    click.argument("arguments", nargs=-1, type=click.UNPROCESSED, metavar="[SPLIT=]INPUT..."),
    option(
        "--input", "inputs", multiple=True, metavar="[SPLIT=]INPUT", help="An input, as a flag."
    ),
    option("--spec", metavar="FILE", help="A YAML spec. Inputs and options override its keys."),
    option("--format", metavar="NAME", help=f"{format_names()}."),
    option("--unit", metavar="line|paragraph|file", help="What a row of plain text is."),
    option("--schema", metavar="FILE", help="Enforce a TensorFlow Metadata schema.pbtxt."),
    option("--exclude", multiple=True, metavar="COLUMN", help="Leave a column out."),
    option("--delimiter", metavar="TEXT", help="Between CSV cells: characters such as ::, or tab."),
    option("--decimal", metavar="CHAR", help="The decimal mark: . or ,"),
    option("--thousands", metavar="CHAR", help="The mark that groups digits."),
    option("--encoding", metavar="NAME", help="The text encoding, such as cp1252."),
    option("--header/--no-header", default=None, help="Whether the first row names the columns."),
    option("--names", metavar="NAME,...", help="Name the columns; I{1..13} is I1 to I13."),
    option("--skip-lines", metavar="N", help="Lines above the header, or above the first row."),
    option("--skip-after-header", metavar="N", help="Lines under the header, such as units."),
    option("--skip-footer", metavar="N", help="Rows at the end of each file, such as totals."),
    option(
        "--quoting/--no-quoting", default=None, help="Whether cells may be quoted; by default yes."
    ),
    option("--escape", metavar="CHAR", help="Before a quote inside a cell, such as backslash."),
    option("--workers", metavar="N", help="Threads of a local run; all cores by default."),
]
CHECKING = [
    option("--limit", metavar="N", help="Try only the first N rows of each split."),
    option("--max-rejects", metavar="N|P%", help="Bad rows tolerated; 0 by default."),
    option("--where", multiple=True, metavar="EXPR", help="Keep the rows for which this is true."),
    option("--reuse", metavar="DIR", help="Take vocabularies and scales from this dataset."),
    option("--baseline", metavar="DIR", help="Hold the input to this earlier dataset."),
    option("--splits", metavar="NAME=SHARE,...", help="Divide train, as in train=0.8,valid=0.2."),
    option("--folds", metavar="N", help="Divide train into fold0, fold1 and so on."),
    option(
        "--split-key", multiple=True, metavar="COLUMN", help="Keep rows equal in these together."
    ),
    option("--stratify", metavar="COLUMN", help="Divide each of its classes in the shares."),
    option("--valid-count", metavar="N", help="Move N training images to valid."),
    option("--seed", metavar="N", help="Seeds splits, shuffling and the order of images."),
    option("--json", "as_json", is_flag=True, help="Print the summary as JSON."),
]
WRITING = [
    option("--shuffle/--no-shuffle", default=None, help="Shuffle each split as a whole."),
    option("--num-shards", metavar="N", help="Exactly N shards in each split."),
    option("--shard-size", metavar="SIZE", help="About this much a shard; 128MB by default."),
    option("--shard-by", metavar="file", help="One shard for each input file."),
    option("--compression", metavar="none|gzip", help="none by default."),
    option(
        "--statistics/--no-statistics", default=None, help="Statistics and report; on by default."
    ),
    option("--partition", metavar="NAME", help="Write the input as this part of the dataset."),
    option(
        "--append", is_flag=True, default=None, help="Add the inputs that it does not hold yet."
    ),
    option("--keep", metavar="N", help="Keep only the last N partitions, by name."),
    option(
        "--overwrite", is_flag=True, default=None, help="Replace a different dataset or partition."
    ),
    option("--force", is_flag=True, default=None, help="Convert again what looks up to date."),
    option("--sync/--no-sync", default=None, help="Flush to the device; on by default."),
    option("--wait/--no-wait", default=True, help="Wait for a job on a cluster; on by default."),
]


def with_options(*groups: Sequence[Decorator]) -> Decorator:
    def decorate(command: Any) -> Any:
        for decorator in reversed([each for group in groups for each in group]):
            command = decorator(command)
        return command

    return decorate

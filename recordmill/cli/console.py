"""What the command line shows: progress and errors on stderr, the summary on stdout."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from recordmill.pipelines.runners.listener import Listener
from recordmill.schemas.accounts import describe_steps
from recordmill.schemas.errors import counted, first_few, printable
from recordmill.schemas.manifest import REPORT, Contents, Manifest, reject_paths


class Console(Listener):
    bar: Any = None

    def say(self, line: str) -> None:
        if self.bar is not None:
            self.bar.clear()
        print(printable(line), file=sys.stderr, flush=True)

    @contextmanager
    def progress(self, doing: str, total_bytes: int) -> Iterator[Callable[[int], None]]:
        if not sys.stderr.isatty():
            yield lambda size: None
            return
        from tqdm import tqdm

        def advance(size: int) -> None:
            if bar.n + size >= total_bytes * 0.999 and doing == "converting":
                bar.set_description_str("writing shards", refresh=False)
            bar.update(min(size, total_bytes - bar.n))

        settings = {"unit": "B", "unit_scale": True, "leave": False, "miniters": 0}
        with tqdm(desc=doing, total=total_bytes, **settings) as bar:
            self.bar = bar
            try:
                yield advance
            finally:
                self.bar = None


def summary(
    headline: str, whole: Manifest, folder: str | None, partition: str | None = None
) -> str:
    """Of the `partition` alone, if the dataset has that one, and then a line on the whole."""
    own = [each for each in whole.partitions if each.name == partition]
    lines = [headline, *count_lines(own[0])] if own else [headline]
    if whole.partitions:
        records = counted(sum(split.records for split in whole.splits.values()), "record")
        lines.append(f"dataset: {records} in {counted(len(whole.partitions), 'partition')}")
    else:
        lines += count_lines(whole)
    paths = [("rejects", path) for path in reject_paths(own[0] if own else whole)[-1:]]
    paths += [("report", REPORT)] * (REPORT in whole.files)
    lines += [f"{title}: {folder.rstrip('/')}/{path}" for title, path in paths if folder]
    return printable("\n".join(lines))


def listing(folder: str, manifest: Manifest) -> str:
    """The splits, and a table of the partitions."""
    lines = [manifest.partial.describe(folder) if manifest.partial else folder]
    lines += split_lines(manifest)
    rows = [["partition", *manifest.splits, "rejected", "dropped"]] * bool(manifest.partitions)
    for each in manifest.partitions:
        counts = [each.splits[s].records if s in each.splits else 0 for s in manifest.splits]
        counts += [each.rejected, sum(each.dropped.values())]
        rows.append([each.name, *(f"{count:,}" for count in counts)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *cells in rows:
        lines.append("  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]))
    return printable("\n".join(lines))


def warn_of_unfinished(folder: str) -> None:
    from recordmill.dataset.member import read_claims

    if names := dict.fromkeys(each.partition for each in read_claims(folder).claims.values()):
        Console().say(
            f"warning: a change to the partition {first_few([*names], 5)} is under way, or was "
            "stopped, so a split's folder may hold shards that the manifest does not list. If it "
            "was stopped, run that command again."
        )


def split_lines(manifest: Contents) -> list[str]:
    lines = []
    width = max(map(len, manifest.splits))
    for name, split in manifest.splits.items():
        size = sum(shard.bytes for shard in split.shards)
        shards = f" in {counted(len(split.shards), 'shard')}, {in_units(size)}" if size else ""
        tokens = f", {counted(manifest.tokens[name], 'token')}" if name in manifest.tokens else ""
        lines.append(f"  {name:<{width}}  {counted(split.records, 'record')}{shards}{tokens}")
    return lines


def count_lines(manifest: Contents) -> list[str]:
    lines = split_lines(manifest)
    rows = {"read": manifest.rows_read, "used": manifest.rows_used, "rejected": manifest.rejected}
    rows |= {f"dropped ({reason})": count for reason, count in manifest.dropped.items()}
    for title, counts in [
        ("rows", rows),
        ("windows", manifest.windows),
        ("skipped", manifest.skipped),
    ]:
        if counts:
            each = (f"{count:,} {name.replace('_', ' ')}" for name, count in counts.items())
            lines.append(f"{title}: {', '.join(each)}")
    lines += [f"{name}: {counts}" for name, counts in describe_steps(manifest.steps)]
    lines += [f"warning: {warning}" for warning in manifest.warnings[:10]]
    if len(manifest.warnings) > 10:
        lines.append(f"and {len(manifest.warnings) - 10:,} more warnings, which --json lists")
    return lines


def in_units(size: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if size < 1000:
            return f"{size:.0f} {unit}" if unit == "bytes" else f"{size:.1f} {unit}"
        size /= 1000
    return f"{size:.1f} TB"

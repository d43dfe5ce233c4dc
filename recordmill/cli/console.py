"""What the command line shows: progress and errors on stderr, the summary on stdout."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from recordmill.pipelines.runners.listener import Listener
from recordmill.schemas.accounts import describe_steps
from recordmill.schemas.errors import counted, printable
from recordmill.schemas.manifest import REJECTS, REPORT, Manifest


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

    def announce_compiling(self) -> None:
        """Say so once, if a kernel is not in the cache."""
        from numba.core import event

        console = self

        class FirstCompile(event.Listener):
            has_spoken = False

            def on_start(self, _: Any) -> None:
                if not self.has_spoken:
                    self.has_spoken = True
                    console.say("compiling kernels; later jobs of this kind will not need to")

            def on_end(self, _: Any) -> None:
                pass

        event.register("numba:compile", FirstCompile())


def summary(headline: str, manifest: Manifest, folder: str | None) -> str:
    lines = [headline]
    width = max(map(len, manifest.splits))
    for name, split in manifest.splits.items():
        size = sum(shard.bytes for shard in split.shards)
        shards = f" in {counted(len(split.shards), 'shard')}, {in_units(size)}" if size else ""
        lines.append(f"  {name:<{width}}  {counted(split.records, 'record')}{shards}")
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
    for title, name in [("rejects", REJECTS), ("report", REPORT)]:
        if folder and name in manifest.files:
            lines.append(f"{title}: {folder.rstrip('/')}/{name}")
    return printable("\n".join(lines))


def in_units(size: float) -> str:
    for unit in ("bytes", "kB", "MB", "GB"):
        if size < 1000:
            return f"{size:.0f} {unit}" if unit == "bytes" else f"{size:.1f} {unit}"
        size /= 1000
    return f"{size:.1f} TB"

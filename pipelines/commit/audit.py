"""From a job's total: whether a dataset may be written, and its manifest."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

from recordmill.core.chain import step_counts
from recordmill.core.ledger import Ledger, Ranges
from recordmill.pipelines.commit.fingerprint import versions_for
from recordmill.pipelines.commit.subtotals import Subtotal
from recordmill.pipelines.job import Job
from recordmill.schemas.accounts import broken_links, steps_on_made_rows
from recordmill.schemas.errors import DataError, counted, show, suggest_column
from recordmill.schemas.manifest import Input, Manifest, Shard, Split, in_usual_order
from recordmill.storage.listing import Listing
from recordmill.transforms.sink.layout import shard_prefixes

MAX_NOTICES = 1000


def audit(total: Subtotal, job: Job) -> None:
    """Raises if no dataset may be made."""
    if job.guess:
        job.guess.confirm()
    ledger, rejected, records = total.counts.ledger, total.counts.rejected, total.counts.records
    first = list(ledger.rejects)
    rows = row_counts(job, ledger, rejected, records.total())
    later = [(step.rejected, step.rows_in) for step in steps_on_made_rows(rows["steps"])]
    # A share is one of the rows that a step was given, which after windows are not the input's.
    shares = [(rows["rejected"], ledger.rows_read), *later]
    for bad, given in (
        shares if isinstance(job.budget.limit, str) else [(rejected, ledger.rows_read)]
    ):
        if bad > job.budget.allowed(given):
            raise job.budget.refusal(first, f"{bad:,} of {counted(given, 'row')} bad")
    broken = list(broken_links(rows["steps"], rows["rows_used"], records.total()))
    if broken or not total.counts.is_complete:
        raise DataError(
            "a step between reading and writing lost or repeated rows, so nothing was written. "
            + "".join(f"{each} " for each in broken[:1])
            + "Return one batch for each batch, and leave rows out only with Batch.drop."
        )
    if not records:
        counts = {"rejected": rejected, **ledger.dropped, **ledger.skipped, **ledger.windows}
        account = "".join(f", {name}: {count:,}" for name, count in counts.items() if count)
        cause = f"there are no records to write (rows read: {ledger.rows_read:,}{account})."
        makers = (link.step for link in job.plan.links if link.step.makes_rows)
        hints = [text for step in makers for text in step.warnings(ledger)]
        hints += notices_of(ledger)[:3] if hints else []
        fix = "Check the input and the spec" + ", or raise --limit" * bool(job.plan.partial)
        lines = [*map(str, first), f"{cause} {fix}.", *hints]
        raise DataError("\n".join(lines))
    for split in job.plan.splits:
        # The first rows may well miss a split, which matters only if steps learn from it.
        is_needed = not job.plan.partial or (split == "train" and job.plan.learns)
        if is_needed and not records[split]:
            ledger = replace(ledger, ranges=total.ranges())
            cause = "".join(link.step.explain_split(split, ledger) for link in job.plan.links)
            others = ", ".join(f"{name} has {count:,}" for name, count in records.items())
            raise DataError(
                f"the split {split} has no records ({others}), so nothing was written."
                + (cause or " Give it more input or a larger share, or leave it out.")
                + " Or raise --limit." * bool(job.plan.partial)
            )


def row_counts(job: Job, ledger: Ledger, rejected: int, records: int) -> dict[str, Any]:
    """The manifest's counts of input rows, and those of each step."""
    steps, dropped = step_counts(job.plan.links, ledger, records), ledger.dropped
    for step in steps_on_made_rows(steps):
        rejected, dropped = rejected - step.rejected, dropped - Counter(step.dropped)
    return {
        "rows_read": ledger.rows_read,
        "rows_used": ledger.rows_read - rejected - dropped.total(),
        "rejected": rejected,
        "dropped": dict(sorted(dropped.items())),
        "steps": steps,
    }


def notices_of(ledger: Ledger) -> list[str]:
    return [text.replace("{count}", f"{count:,}") for text, count in sorted(ledger.notices.items())]


def trial_warnings(job: Job, records: Counter[str]) -> list[str]:
    """That a dataset is partial is also a warning, for programs that do not know the key."""
    if not (partial := job.plan.partial):
        return []
    return [partial.describe()] * bool(job.workspace.output) + [
        f"none of these rows went to the split {split}, so it is left out. Without --limit, an "
        "empty split is an error."
        for split in dict.fromkeys(job.plan.splits)
        if not records[split]
    ]


def absent_columns(ledger: Ledger, known: Sequence[str]) -> Iterator[str]:
    """With a default or `required: false`, a slip in a column's name is no error."""
    for column, rows in sorted(ledger.absent.items()):
        # A known column is spelled right, though it is null, or only in rows beyond a limit.
        if rows == ledger.rows_read and column not in known:
            yield (
                f"no row has the column {show(column)}, so it is missing or has its default in "
                f"every record.{suggest_column(column, known) or ' Check its name.'}"
            )


def build_manifest(
    job: Job,
    listing: Listing,
    total: Subtotal,
    ranges: Ranges,
    columns: Collection[str],
    shards: Sequence[Shard],
) -> Manifest:
    rejected, records = total.counts.rejected, total.counts.records
    ledger = replace(total.counts.ledger, rejects=(), ranges=ranges)
    # By file, shards follow the input; their names need not.
    runs = total.runs() if job.plan.writing.shard_by else ()
    prefixes = shard_prefixes(origin for run in runs for origin in run.amounts())
    order = {prefix: number for number, prefix in enumerate(prefixes.values())}
    shards = sorted(
        shards, key=lambda s: (order.get(s.path.rpartition(".tfrecord")[0], 0), len(s.path), s.path)
    )
    splits = {
        name: Split(
            records=records[name], shards=[s for s in shards if s.path.startswith(f"{name}/")]
        )
        for name in in_usual_order(records)
    }
    for name, split in splits.items() if job.workspace.output else ():
        if (written := sum(shard.records for shard in split.shards)) != split.records:
            raise DataError(
                f"{name}: {written:,} of {split.records:,} records were written. Run again."
            )
    notices = notices_of(ledger)
    if ledger.ranges:
        from recordmill.sources.narrowing import merging_warnings

        notices += merging_warnings(ledger)
    notices += absent_columns(ledger, job.input_columns)
    notices += [text for link in job.plan.links for text in link.step.warnings(ledger)]
    more = [f"and {len(notices) - MAX_NOTICES:,} more notices."] * (len(notices) > MAX_NOTICES)
    of_input = job.guess.confirm(job.warnings) if job.guess else job.warnings
    warnings = [*trial_warnings(job, records), *of_input, *job.plan.warnings]
    sequences = job.plan.writing.sequences  # of which a step may have left out all
    has_sequences = not sequences.isdisjoint(columns)
    return Manifest(
        record_type="sequence_example" if has_sequences else "example",
        compression=job.plan.writing.compression,
        **row_counts(job, ledger, rejected, records.total()),
        skipped=dict(sorted((ledger.skipped + listing.skipped).items())),
        windows=dict(sorted(ledger.windows.items())),
        splits=splits,
        tokens=job.plan.writing.tokens.totals(splits, ledger),
        warnings=[*warnings, *notices[:MAX_NOTICES], *more],
        fingerprint=job.fingerprint,
        partial=job.plan.partial,
        versions=versions_for(job.plan.expected.features),
        inputs=[Input(**file._asdict()) for file in listing.read_files],
        input_columns=list(job.input_columns),
    )

"""The rows that went into and came out of each step, and whether those add up."""

from collections.abc import Iterator, Sequence

from pydantic import BaseModel, ConfigDict


class StepCounts(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    name: str
    rows_in: int = 0
    rows_out: int = 0
    rejected: int = 0
    dropped: dict[str, int] = {}
    rows_merged: int = 0  # into new rows, as points are into windows
    rows_made: int = 0


def steps_on_made_rows(steps: Sequence[StepCounts]) -> Sequence[StepCounts]:
    """Those after a step that made new rows. What they reject or drop are not input rows."""
    makers = (number for number, step in enumerate(steps) if step.rows_made)
    return steps[next(makers, len(steps)) + 1 :]


def broken_links(steps: Sequence[StepCounts], rows_used: int, records: int) -> Iterator[str]:
    """Each place at which rows were lost or repeated."""
    for step in steps:
        left_out = step.rejected + sum(step.dropped.values())
        if step.rows_in - left_out - step.rows_merged + step.rows_made != step.rows_out:
            yield (
                f"{step.name} took {step.rows_in:,} rows, left out {left_out:,} "
                f"and gave {step.rows_out:,}."
            )
    taken = [*(step.rows_in for step in steps[1:]), records]
    for step, count in zip(steps, taken, strict=False):
        if step.rows_out != count:
            yield f"{step.name} gave {step.rows_out:,} rows, and {count:,} arrived."
    used = (s.rows_out - s.rows_made + s.rows_merged for s in steps if s.rows_made or s.rows_merged)
    if rows_used != next(used, records):
        yield f"{rows_used:,} rows were used for {records:,} records."


def describe_later_steps(steps: Sequence[StepCounts]) -> Iterator[tuple[str, str]]:
    """The name and the counts of each step whose rejects and drops no other count shows."""
    for step in steps_on_made_rows(steps):
        counts = {"in": step.rows_in, "out": step.rows_out, "rejected": step.rejected}
        counts |= {f"dropped ({reason})": count for reason, count in step.dropped.items()}
        if step.rejected or step.dropped:
            yield step.name, ", ".join(f"{count:,} {name}" for name, count in counts.items())

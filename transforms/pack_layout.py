"""Which documents `pack` mixes together, and which tokens make a stretch. Both go by counts."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from recordmill.core.batch import Position, in_position_order
from recordmill.steps.pack.documents import Documents, read_numbered
from recordmill.transforms.sink.layout import dealt_runs

LEDGER_HANDS = 256


class Spill(NamedTuple):
    """Saved documents. One with a `ledger` stands for a batch, whose counts are in that file."""

    position: Position
    split: str
    path: str
    documents: int
    tokens: int
    ledger: str = ""


class Share(NamedTuple):
    """From `start` to `stop` of a spill: documents while they are mixed, and after that tokens.

    Shares sort into the order of their split, in which `before` of these precede the spill.
    """

    before: int
    spill: Spill
    start: int
    stop: int
    carried: Documents | None = None  # set when the runner itself moves the data

    def documents(self) -> Documents:
        return self.carried or read_numbered(self.spill.path, self.start, self.stop)


class Summary(NamedTuple):
    documents: Counter[str]  # by split
    tokens: Counter[str]
    spare_unit: int


class Start(NamedTuple):
    """A split's units, and what it has before a leaf."""

    first_unit: int
    units: int
    documents: int
    tokens: int


@dataclass
class SplitPlanner:
    """Gives each split a unit for every `unit_tokens` of its tokens."""

    unit_tokens: int

    def ordered(self, spills: Iterable[Spill]) -> list[Spill]:
        attempts = sorted(spills, key=lambda each: each.path)
        return in_position_order(attempts, lambda each: (each.split, each.documents, each.tokens))

    def summarise(self, leaf: Sequence[Spill]) -> Summary:
        documents, tokens = Counter[str](), Counter[str]()
        for each in leaf:
            documents[each.split] += each.documents
            tokens[each.split] += each.tokens
        # A lost last unit keeps its number, so that it is missed.
        ends = (max(each.position.unit, each.position.next_unit) for each in leaf if each.ledger)
        return Summary(+documents, tokens, max(ends, default=0) + 1)

    def plan(self, summaries: Sequence[Summary]) -> Iterator[dict[str, Start]]:
        unit, starts = max(each.spare_unit for each in summaries), {}
        for split in sorted({split for each in summaries for split in each.documents}):
            units = -(-sum(each.tokens[split] for each in summaries) // self.unit_tokens)
            starts[split] = Start(unit, units, 0, 0)
            unit += units
        for each in summaries:
            yield {split: starts[split] for split in each.documents}
            for split, count in each.documents.items():
                starts[split] = advanced(starts[split], count, each.tokens[split])

    def with_starts(
        self, leaf: Sequence[Spill], starts: dict[str, Start]
    ) -> Iterator[tuple[Spill, Start]]:
        starts = dict(starts)
        for each in (each for each in leaf if each.documents):
            yield each, (start := starts[each.split])
            starts[each.split] = advanced(start, each.documents, each.tokens)


def advanced(start: Start, documents: int, tokens: int) -> Start:
    return start._replace(documents=start.documents + documents, tokens=start.tokens + tokens)


class Dealer(SplitPlanner):
    """Its units are hands that fit in memory. Each spill goes on to `deal`."""

    def apply(self, leaf: Sequence[Spill], starts: dict[str, Start]) -> Iterator[tuple[str, Any]]:
        yield from ((each.path, (each, None)) for each in leaf)
        yield from ((pair[0].path, pair) for pair in self.with_starts(leaf, starts))


def deal(planned: tuple[Spill, Start | None], with_data: bool) -> Iterator[tuple[int, Share]]:
    """Share out a spill, which is in random order. With no start, it stands for its ledger."""
    spill, start = planned
    if start is None:
        emptied = spill._replace(documents=0, tokens=0)
        yield -1 - spill.position.unit % LEDGER_HANDS, Share(0, emptied, 0, 0)
        return
    whole = read_numbered(spill.path, 0, spill.documents) if with_data else None
    for hand, first, last in dealt_runs(spill.documents, start.units, start.documents):
        carried = whole.run(first, last) if whole else None
        yield start.first_unit + hand, Share(start.documents, spill, first, last, carried)


class Stretcher(SplitPlanner):
    """Its units are stretches of whole records."""

    def apply(self, leaf: Sequence[Spill], starts: dict[str, Start]) -> Iterator[tuple[str, Any]]:
        size = self.unit_tokens
        for each, (unit, _, _, before) in self.with_starts(leaf, starts):
            for stretch in range(before // size, -(-(before + each.tokens) // size)):
                start = stretch * size - before
                share = Share(before, each, max(start, 0), min(start + size, each.tokens))
                yield str(unit + stretch), share
        yield from ((each.ledger, each) for each in leaf if each.ledger)

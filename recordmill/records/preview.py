"""The first records of a file as plain Python values, for people to look at."""

from collections.abc import Container, Iterable, Iterator
from itertools import pairwise, takewhile

from recordmill.records.decode import Examples, Key, parse
from recordmill.records.frames import Records, records_in
from recordmill.storage.protocol import Storage

PREVIEW_BYTES = 1 << 20  # each block is searched for all features, so wide records should share one
LONG_LIST_BYTES = 1 << 20


def first_records(
    storage: Storage, path: str, count: int, names: Container[str] | None = None
) -> list[dict[str, list]]:
    """Up to `count` records as {name: values}, without the features that are missing.

    A feature list is a list of values for each step, with None for a step that has no kind.
    They end before a record with a huge list, which as Python objects could take gigabytes.
    With `names`, only those features are read.
    """
    blocks = takewhile(has_short_lists, first_examples(storage, path, count))
    return list(python_records(blocks, names))


def iterate_records(storage: Storage, path: str, count: int) -> Iterator[dict[str, list]]:
    return python_records(first_examples(storage, path, count))


def first_examples(storage: Storage, path: str, count: int) -> Iterator[Examples]:
    return parse(leading(records_in(storage, path, PREVIEW_BYTES), count))


def has_short_lists(examples: Examples) -> bool:
    """A feature may be large only if it is a few texts, such as an image."""
    payloads = examples.records.payloads
    if (payloads.stops - payloads.starts).max(initial=0) <= LONG_LIST_BYTES:
        return True  # with no look at each of what may be thousands of features
    for key, ranges in examples.ranges.items():
        if (ranges[:, 1] - ranges[:, 0]).max(initial=0) > LONG_LIST_BYTES:
            texts = examples.column(key, "bytes")
            if not texts.is_typed.any() or len(texts.values) > LONG_LIST_BYTES // 8:
                return False
    return True


def python_records(
    blocks: Iterable[Examples], names: Container[str] | None = None
) -> Iterator[dict[str, list]]:
    for examples in blocks:
        records: list[dict[str, list]] = [{} for _ in range(len(examples))]
        keys = [key for key in examples.ranges if names is None or examples.title_of(key) in names]
        for key in sorted(keys, key=lambda key: key.order):
            name = examples.title_of(key)
            for record, values in zip(records, python_values(examples, key), strict=True):
                if values is not None:
                    record[name] = values
        yield from records


def leading(blocks: Iterable[Records], count: int) -> Iterator[Records]:
    for records in blocks:
        yield records.part(0, count - records.before)
        if records.before + len(records) >= count:
            return


def python_values(examples: Examples, key: Key) -> list[list | None]:
    columns = examples.columns(key)
    items: list[list | None] = [None] * len(columns[0].kinds)
    for column in columns:
        values = column.values.to_pylist()
        for item in column.is_typed.nonzero()[0]:
            items[item] = values[column.offsets[item] : column.offsets[item + 1]]
    steps, present = columns[0].steps, columns[0].present
    if steps is None:
        return items
    return [items[a:b] if present[row] else None for row, (a, b) in enumerate(pairwise(steps))]

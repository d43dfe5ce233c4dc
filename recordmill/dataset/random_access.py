"""The records of a split by their numbers."""

import hashlib
import io
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence, Set
from itertools import accumulate
from typing import SupportsIndex

from recordmill.core.arguments import need_whole
from recordmill.dataset.rows import Row, RowDecoder, fill_by_column
from recordmill.dataset.shards import Run, read_block, refuse_undescribed
from recordmill.records.decode import MAX_CELLS, parse
from recordmill.schemas.errors import UsageError, counted
from recordmill.schemas.layout import Layout

DECODED_BYTES = 8 << 20
Place = tuple[int, int]  # the number of a run, and of a record in its shard


class RecordSource:
    """What `Dataset.records` gives: a Grain data source, and a PyTorch map-style dataset."""

    def __init__(
        self,
        runs: Sequence[Run],
        layouts: Sequence[Layout],
        known: Sequence[Layout],
        described: Set[str] | None,
    ) -> None:
        for run in (run for run in runs if run.is_gzip):
            raise UsageError(
                f"records() needs an index, and {run.version.folder} has none, as its shards are "
                "compressed. Read it with batches() or to_torch(), or make a plain copy: "
                f"recordmill convert {run.version.folder} --output DIR --compression none"
            )
        self._runs, self._layouts, self._described = runs, layouts, described
        self._edges = list(accumulate((run.total for run in runs), initial=0))
        self._decoder = RowDecoder(layouts, known)

    def __repr__(self) -> str:
        """It stands for the content, since Grain compares it with that in a checkpoint."""
        content = [run.shard.crc32c for run in self._runs], self._decoder.names
        digest = hashlib.sha256(ascii(content).encode()).hexdigest()[:16]
        return f"<recordmill records: {len(self)}, {digest}>"

    def __len__(self) -> int:
        return self._edges[-1]

    def __getitem__(self, index: SupportsIndex) -> Row:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Iterable[SupportsIndex]) -> list[Row]:
        """Several at once, which is quicker. PyTorch's DataLoader asks for a batch this way."""
        places = list(map(self._locate, indices))
        frames, rows = self._fetch(places), list[Row]()
        for part in self._parts(frames):
            rows += self._decoder.decode(frames[part]) or map(
                self._decode_slowly, places[part], frames[part]
            )
        return rows

    def _locate(self, index: SupportsIndex) -> Place:
        number, count = need_whole("the index", index, least=None), self._edges[-1]
        if not -count <= number < count:
            raise IndexError(f"there is no record {number}, among {counted(count, 'record')}.")
        run = bisect_right(self._edges, number % count) - 1
        return run, number % count - self._edges[run]

    def _fetch(self, places: Sequence[Place]) -> list[bytes]:
        by_run: dict[int, list[int]] = {}
        for run, row in places:
            by_run.setdefault(run, []).append(row)
        frames = {}
        for run, rows in by_run.items():
            version, shard = self._runs[run][:2]
            offset = version.index(shard).offsets.item
            spans = [(offset(row), offset(row + 1)) for row in rows]
            frames[run] = iter(version.read_spans(shard, spans))
        return [next(frames[run]) for run, _ in places]

    def _parts(self, frames: Sequence[bytes]) -> Iterator[slice]:
        """As many as may be decoded at once."""
        start = size = 0
        most = MAX_CELLS // self._decoder.width
        for stop, frame in enumerate(frames, 1):
            size += len(frame)
            if size >= DECODED_BYTES or stop - start >= most or stop == len(frames):
                yield slice(start, stop)
                start, size = stop, 0

    def _decode_slowly(self, place: Place, frame: bytes) -> Row:
        """As the other readers do, which can say what is wrong."""
        run, row = self._runs[place[0]], place[1]
        records = read_block(io.BytesIO(frame), run, run.version.index(run.shard), row, row + 1)
        (examples,), rows = parse([records], len(self._layouts)), [Row()]
        if self._described is not None:
            refuse_undescribed(examples, self._described)
        fill_by_column(rows, examples, self._layouts)
        return rows[0]

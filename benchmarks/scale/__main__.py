import json
import time
from dataclasses import replace
from typing import Any
from unittest.mock import patch

import click
import numpy as np

import recordmill
from benchmarks.scale.probe import LATENCY, Probe
from benchmarks.scale.store import Client
from recordmill.pipelines import jobs
from recordmill.storage import object_stores, store_joins

UNITS_A_FILE, UNITS_A_SHARD = 64, 8
ROW_BYTES = 16
SPEC = {"features": {"id": {"type": "int64"}, "word": {"type": "bytes"}}}


def fill(client: Client, pieces: int, records: int) -> int:
    """Sorted rows, in files that stand for 1 GB each. Returns their number."""
    rows = 0
    for start in range(0, pieces, UNITS_A_FILE):
        count = min(UNITS_A_FILE, pieces - start) * records - 1
        lines = (f"{n:09},w{n * 7919 % 9973:04}\n" for n in range(rows, rows + count))
        client.objects[f"in/{start:08}.csv"] = "".join(["id,word\n", *lines]).encode()
        rows += count
    return rows


def measure(pieces: int, records: int, shuffle: bool, is_slow: bool) -> dict[str, Any]:
    client, make_job = Client(), jobs.make_job
    probe, rows, started = Probe(client), fill(client, pieces, records), time.perf_counter()
    client.delay = LATENCY * is_slow
    object_stores.connect.cache_clear()
    with (
        patch("recordmill.storage.clients.s3_client", lambda _: client),
        patch("recordmill.core.source.UNIT_BYTES", records * ROW_BYTES),
        patch.object(store_joins.Multipart, "smallest", records * ROW_BYTES),
        # The graph that a cluster gets, in which the runner carries a shuffle's records.
        patch.object(jobs, "make_job", lambda *given: replace(make_job(*given), is_local=False)),
    ):
        with probe.watching():
            options: dict[str, Any] = {"num_shards": pieces // UNITS_A_SHARD, "shuffle": shuffle}
            dataset = recordmill.convert("s3://b/in", "s3://b/out", spec=SPEC, workers=1, **options)
        seconds, requests = time.perf_counter() - started, dict(client.requests)
        waited, client.delay = client.waited, 0
        ids = np.asarray(dataset.to_arrow("train")["id"])
    if not np.array_equal(np.sort(ids) if shuffle else ids, np.arange(rows)):
        raise click.ClickException("the records are not the input's rows.")
    return {
        "pieces": pieces,
        "shuffle": shuffle,
        "seconds in all": round(seconds, 1),
        "serial seconds": round(sum(probe.seconds.values()), 1),
        "serial peak MB": round(max(probe.peaks.values()) / 1e6, 1),
        "serial requests": probe.serial_requests,
        "elements shuffled": probe.elements,
        "requests": requests,
        "seconds waiting for requests": round(waited, 1),
        "stages": {
            n: [round(s, 2), round(probe.peaks[n] / 1e6, 1)] for n, s in probe.seconds.items()
        },
    }


@click.command()
@click.argument("sizes", nargs=-1, type=click.IntRange(min=UNITS_A_SHARD))
@click.option("--records", default=128, type=click.IntRange(min=2), help="Of each piece.")
@click.option("--slow", is_flag=True, help="Delay every request, and not only the serial stages'.")
@click.option("--shuffle/--no-shuffle", default=None, help="Run only the one kind of job.")
def main(sizes: tuple[int, ...], records: int, slow: bool, shuffle: bool | None) -> None:
    """Convert so many pieces, plain and shuffled. By default 1,000, 10,000 and 100,000."""
    for pieces in sizes or (1_000, 10_000, 100_000):
        for is_shuffled in (False, True) if shuffle is None else (shuffle,):
            click.echo(json.dumps(measure(pieces, records, is_shuffled, slow)))


if __name__ == "__main__":
    main()

"""Ray Data's `read_csv`, `map_batches` and `write_tfrecords`: `ray_data INPUT OUTPUT`.

It converts a click log. Run it in Ray's own environment, under deploy/loopback_only.py.
"""

import os
import sys
import tempfile
from pathlib import Path

import pyarrow as pa

from benchmarks.peers.click_arrays import COLUMNS, features_in

OBJECT_STORE_BYTES = 500_000_000


def to_features(table: pa.Table) -> pa.Table:
    return pa.Table.from_batches(map(features_in, table.to_batches()))


def stay_on_this_machine(home: str) -> None:
    """Ray reads these settings when it is imported."""
    # Without this file Ray asks three clouds' metadata servers, even with usage statistics off.
    Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    os.environ["HOME"] = home
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # On Linux too, this means loopback.


def main(folder: str, output: str) -> None:
    # The path must be short, since Ray keeps its sockets there.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as home:
        stay_on_this_machine(home)
        import ray

        ray.init(
            address="local",
            include_dashboard=False,
            object_store_memory=OBJECT_STORE_BYTES,
            _temp_dir=home,
        )
        paths = sorted(map(str, Path(folder).iterdir()))
        # With a block for each file, Ray fuses reading, mapping and writing into one task.
        rows = ray.data.read_csv(paths, convert_options=COLUMNS, override_num_blocks=len(paths))
        records = rows.map_batches(to_features, batch_format="pyarrow", batch_size=None)
        records.write_tfrecords(output)
        ray.shutdown()


if __name__ == "__main__":
    main(*sys.argv[1:])

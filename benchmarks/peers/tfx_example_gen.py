"""A TFX pipeline of one CsvExampleGen, on all cores: `tfx_example_gen INPUT OUTPUT`.

The component always infers types, shuffles and writes gzip, and it cannot split a cell into a list.
Run it in TFX's own environment, under deploy/loopback_only.py, since Beam's worker processes listen
on every interface.
"""

import sys

from tfx.components.example_gen.csv_example_gen.component import CsvExampleGen
from tfx.orchestration.local.local_dag_runner import LocalDagRunner
from tfx.orchestration.metadata import sqlite_metadata_connection_config
from tfx.orchestration.pipeline import Pipeline
from tfx.proto.example_gen_pb2 import Output, SplitConfig

BEAM_OPTIONS = [
    "--runner=FnApiRunner",  # The direct runner comes to this after it tries to download Prism.
    "--direct_running_mode=multi_processing",
    "--direct_num_workers=0",  # one a core
    "--sdk_container_image=unused",  # This spares TFX packing itself up for remote workers.
]


def main(folder: str, output: str) -> None:
    one_split = Output(split_config=SplitConfig(splits=[{"name": "train", "hash_buckets": 1}]))
    pipeline = Pipeline(
        pipeline_name="convert",
        pipeline_root=output,
        components=[CsvExampleGen(input_base=folder, output_config=one_split)],
        metadata_connection_config=sqlite_metadata_connection_config(f"{output}/metadata.db"),
        beam_pipeline_args=BEAM_OPTIONS,
    )
    LocalDagRunner().run(pipeline)


if __name__ == "__main__":
    main(*sys.argv[1:])

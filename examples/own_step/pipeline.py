"""A Beam pipeline with a step of its own between reading and writing.

Usage: python examples/own_step/pipeline.py OUTPUT [Beam options]
"""

import sys
from pathlib import Path

import apache_beam as beam
import pyarrow.compute as pc
from apache_beam.options.pipeline_options import PipelineOptions

import recordmill

SPEC = Path(__file__).parent.parent / "ctr" / "spec.yaml"


def count_apps(batch: recordmill.Batch) -> recordmill.Batch:
    """Works on whole Arrow columns. The rows it drops are counted in the manifest."""
    apps = pc.list_value_length(batch.rows["app_list"])
    return batch.with_column("app_count", apps).drop(pc.equal(apps, 0), "no_apps")


def main(output: str, *beam_options: str) -> None:
    spec = recordmill.infer(spec=SPEC)
    # FnApiRunner is the engine of Beam's DirectRunner, without its attempt to download Prism.
    options = PipelineOptions(["--runner=FnApiRunner", *beam_options])
    with beam.Pipeline(options=options) as pipeline:
        (
            pipeline
            | recordmill.ReadInputs(spec)
            | recordmill.Validate(spec)
            | beam.Map(count_apps)
            | recordmill.WriteDataset(output, spec, overwrite=True)
        )
    print(f"{recordmill.load(output).count('train'):,} records in {output}")


if __name__ == "__main__":
    main(*sys.argv[1:])

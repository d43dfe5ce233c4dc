import weakref

import apache_beam as beam
import numpy as np
from apache_beam.options.pipeline_options import PipelineOptions

from recordmill.pipelines.runners.local import local_pipeline
from recordmill.transforms.plumbing import flat_map

MADE, HELD = [], []


def make(_):
    HELD.append(sum(made() is not None for made in MADE))
    MADE.append(weakref.ref(rows := np.zeros(3)))
    yield rows


def count(rows, extra):
    yield len(rows) + extra


def test_a_step_does_not_hold_its_last_input_while_the_next_is_made():
    with local_pipeline(PipelineOptions([]), 1) as pipeline:
        pipeline | beam.Create(range(4)) | "Make" >> flat_map(make) | flat_map(count, 1)
        pipeline.run().wait_until_finish()
    assert HELD == [0, 0, 0, 0]

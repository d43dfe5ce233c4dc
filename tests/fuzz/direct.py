"""Calls a source in a loop. A Beam graph for each file would take fuzzing ten times as long."""

from functools import reduce
from itertools import groupby
from operator import add
from typing import NamedTuple

from recordmill.core.checks import validate_batch
from recordmill.core.ledger import sum_ledgers
from recordmill.core.source import needs_scan
from recordmill.pipelines.inference import complete_spec
from recordmill.pipelines.sources import find_inputs, open_source
from recordmill.pipelines.spec_loading import build_spec
from recordmill.transforms import read
from recordmill.transforms.budget import in_input_order
from recordmill.transforms.early_scans import EarlyScans
from recordmill.transforms.inputs import Inputs
from recordmill.transforms.signals import Alarm, Progress


class Read(NamedTuple):
    spec: object
    batches: list
    rows: list
    rejects: list
    ledger: object


def units_of(source, listing):
    units = [unit for _, unit in read.plan(None, source, Inputs(listing, False))]
    if not needs_scan(source, listing.files):
        return units
    scans = [pair for unit in units for pair in read.scan(unit, source, Alarm(), EarlyScans())]
    by_file = [(path, [scan for _, scan in own]) for path, own in groupby(scans, lambda p: p[0])]
    return [unit for file in by_file for _, unit in read.align(file, source)]


def read_directly(inputs, spec, **options):
    def infer(source):
        return source.infer(reduce(add, map(source.profile, units_of(source, listing))))

    spec, listing = find_inputs(build_spec(spec, inputs, options))
    spec = complete_spec(spec, listing, infer).spec
    source = open_source(spec)
    batches = [
        validate_batch(batch, source.reading.features)
        for unit in units_of(source, listing)
        for batch in read.read_unit(unit, source, Alarm(), Progress())
    ]
    rows = [row for batch in batches for row in batch.rows.to_pylist()]
    rejects = [reject for batch in batches for reject in in_input_order(batch)]
    return Read(spec, batches, rows, rejects, sum_ledgers(batch.ledger for batch in batches))

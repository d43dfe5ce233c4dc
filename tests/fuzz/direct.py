"""Runs a source's own steps in a loop, without Beam, which is far quicker for small files."""

from functools import reduce
from itertools import groupby
from typing import NamedTuple

from recordmill import DataError
from recordmill.core.ledger import total
from recordmill.pipelines.sources import find_inputs, resolve, with_spec
from recordmill.pipelines.spec_loading import build_spec
from recordmill.schemas.spec import input_features
from recordmill.transforms import read
from recordmill.transforms.inputs import Inputs
from recordmill.transforms.sink.stage import in_input_order
from recordmill.transforms.validate import validated
from recordmill.transforms.watch import Watch


class Result(NamedTuple):
    rows: list
    rejects: list
    ledger: object
    spec: object
    warnings: list
    lines: list
    batches: list

    def column(self, name):
        return [row[name] for row in self.rows]

    @property
    def types(self):
        return {name: feature.type for name, feature in self.spec.features.items()}


def units_of(source, listing):
    units = [unit for _, unit in read.plan(None, source, Inputs(listing, False))]
    if not source.needs_scan(listing.files):
        return units
    scans = [pair for unit in units for pair in read.scan(unit, source, Watch())]
    files = [(path, [scan for _, scan in own]) for path, own in groupby(scans, lambda p: p[0])]
    return [unit for file in files for _, unit in read.settle(file, source)]


def read_all(inputs, spec=None, **options):
    source, listing = find_inputs(build_spec(spec, inputs, options))
    spec, _, warnings = resolve(source, listing)
    source = with_spec(source, spec)
    for _ in range(3):
        if not source.spec.features and not source.spec.windows:
            profiles = map(source.profile, units_of(source, listing))
            spec, _, more = source.infer(reduce(source.merge, profiles))
            source, warnings = with_spec(source, spec), [*warnings, *more]
    if not spec.features and not spec.windows:
        raise DataError("there are no rows, or no columns")
    batches = [
        validated(batch, input_features(spec))
        for unit in units_of(source, listing)
        for batch in read.read_unit(unit, source, Watch())
    ]
    return Result(
        [row for batch in batches for row in batch.rows.to_pylist()],
        [reject for batch in batches for reject in in_input_order(batch)],
        total(batch.ledger for batch in batches),
        spec,
        list(warnings),
        [
            reject.line
            for batch in batches
            for reject in batch.origin.rejects((row, None, "") for row in range(len(batch)))
        ],
        batches,
    )

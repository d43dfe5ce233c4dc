"""What must hold for any bytes that a parser of rows is given."""

import gzip

from recordmill import RecordmillError
from recordmill.pipelines.plan import Plan
from recordmill.records.encode import encodable, encode
from recordmill.storage.listing import Listing
from tests.fuzz.direct import read_directly
from tests.sizes import units_of, window_batches_of


def outcome(path, spec, unit_bytes, format):
    try:
        with units_of(unit_bytes):
            result = read_directly(path, spec, format=format)
    except RecordmillError:
        return None
    ledger = result.ledger
    assert ledger.rows_read == len(result.rows) + len(result.rejects) + ledger.dropped.total()
    for batch in result.batches:
        batch.rows.validate(full=True)
        plan = Plan.of(result.spec, Listing())
        with window_batches_of(999):
            parts = [p for link in plan.links for p in link.apply(link.step, batch)] or [batch]
        for part in filter(len, parts):
            encode(encodable(part.rows, plan.writing.sequences), plan.writing.sequences)
    return repr(result.rows), [(reject.line, reject.raw) for reject in result.rejects]


def check_rows(format, cases, rng, folder):
    """Any bytes give rows, rejects or a clear error, and the same ones for any unit size."""
    make, specs = rng.choice(cases)
    content, spec, path = make(rng), rng.choice(specs), folder / "input"
    path.write_bytes(gzip.compress(content, 1) if rng.random() < 0.1 else content)
    return check_any_unit_size(path, spec, format, rng)


def check_any_unit_size(path, spec, format, rng):
    whole = outcome(path, spec, 10**6, format)
    in_parts = outcome(path, spec, rng.randint(30, 200), format)
    # Only a Parquet file that is read in parts needs all of its footer, and so may be refused.
    is_parquet = path.is_file() and path.read_bytes().startswith(b"PAR1")
    assert in_parts == whole or (is_parquet and in_parts is None)
    return whole is not None

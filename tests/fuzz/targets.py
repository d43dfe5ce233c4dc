"""Seeded mutation of valid files, and what must hold for any bytes that a parser is given."""

import gzip
import json
import random
import struct
from typing import NamedTuple

import google_crc32c
import pyarrow as pa

from recordmill.formats.tfrecord.encode import encodable, encode
from recordmill.schemas.errors import RecordmillError
from recordmill.schemas.spec import sequence_names
from tests.reading import read_all

TOKENS = [
    *(bytes([byte]) for byte in b'",;:#.-+e[]{} \t\r\n\0\xff\x80\x7f\x0a\x12\x1a\\'),
    *(b'""', b"\r\n", b"qid:", b"NA", b"nan", b"inf", b"null", b"\xef\xbb\xbf", "é".encode()),
    *(b"9223372036854775808", b"1e400", b"0" * 40, b"1.000000059604644775390625", b"\xff" * 10),
]


def mutated(rng, content):
    data = bytearray(content)
    for _ in range(rng.choice([0, 1, 1, 2, 4, 16])):
        at, size = rng.randint(0, len(data)), rng.choice([0, 1, 1, 2, 9, 40])
        origin = rng.randint(0, len(data))
        data[at : at + size] = rng.choice(
            [
                b"",
                rng.choice(TOKENS),
                rng.choice(TOKENS) * 33,
                rng.randbytes(size),
                data[origin : origin + 30],
            ]
        )
    return bytes(data[: rng.randint(0, len(data))] if rng.random() < 0.1 else data)


def framed(payload):
    def checksum(data):
        crc = google_crc32c.value(data)
        return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)

    length = struct.pack("<Q", len(payload))
    return length + checksum(length) + payload + checksum(payload)


def records(rng):
    """Damage inside valid frames, which is what reaches the decoder, and sometimes to them."""
    columns = {"i": [[1, -1], None, []], "f": [0.5, 1, None], "b": [[b"x", b""], [], None]}
    steps = {"s": [[[1], None], [], [[2, 3]]]} if rng.random() < 0.5 else {}
    rows = encodable(pa.RecordBatch.from_pydict(columns | steps), steps)
    payloads = list(encode(rows, steps).payloads()) * 2
    hurt = rng.randrange(len(payloads))
    content = b"".join(framed(mutated(rng, p) if n == hurt else p) for n, p in enumerate(payloads))
    return mutated(rng, content) if rng.random() < 0.2 else content


def text(content):
    return lambda rng: mutated(rng, content.encode())


def optional(**features):
    return {"features": {name: {"required": False, **each} for name, each in features.items()}}


class Target(NamedTuple):
    format: str
    make: object
    specs: list


INTS, FLOATS, TEXT = {"type": "int64"}, {"type": "float"}, {"type": "bytes"}
ROW = {"i": 1, "f": 0.5, "b": 'a "é"', "n": {"list": [1, 2], "on": True}, "z": None}
TARGETS = {
    "csv": Target(
        "csv",
        text(
            "i,f,t,l,d\n" + '-12,0.5e1,"a ""é""\nb","1,2,3",2024-01-31\n7,NA,plain,"[1, 2]",\n' * 4
        ),
        [
            None,
            optional(
                i=INTS, f=FLOATS, t=TEXT, l=INTS | {"separator": ","}, d={"type": "timestamp"}
            ),
            optional(
                p=FLOATS | {"columns": ["i", "f"]},
                l=FLOATS | {"separator": " "},
                t={"type": "bool"},
            ),
            optional(f=FLOATS, t=TEXT | {"separator": " "})
            | {"source": {"decimal": ",", "thousands": "."}},
        ],
    ),
    "wide": Target(
        "csv",
        text("road,t1,t2\n" + 'a,1,2,0,4,3,2\n"b,c",1,,2.5\nd\n' * 3),
        [{"windows": {"layout": "wide", "history": 2, "horizon": 1}}],
    ),
    "libsvm": Target(
        "libsvm", text("+1 qid:3 1:0.5 22:-1e-3\t7:1 # note\n0,2 4:1\n\n-1\n" * 4), [None]
    ),
    "jsonl": Target(
        "jsonl",
        text(f"{json.dumps(ROW)}\n{json.dumps(ROW, ensure_ascii=False)}\n" * 3),
        [None, optional(i=INTS, f=FLOATS, b=TEXT, l=INTS | {"column": "n/list", "repeated": True})],
    ),
    "tfrecord": Target(
        "tfrecord", records, [None, optional(i=INTS | {"repeated": True}, f=FLOATS)]
    ),
}


def outcome(path, spec, unit_bytes, format):
    try:
        result = read_all(path, spec, unit_bytes, format=format)
    except RecordmillError:
        return None
    ledger = result.ledger
    assert ledger.rows_read == len(result.rows) + len(result.rejects) + ledger.dropped.total()
    for batch in result.batches:
        batch.rows.validate(full=True)
        if len(batch) and not result.spec.windows:
            sequences = sequence_names(result.spec)
            encode(encodable(batch.rows, sequences), sequences)
    return repr(result.rows), [(reject.line, reject.raw) for reject in result.rejects]


def check(name, seed, path):
    """Any bytes give rows, rejects or a clear error, and the same ones for any unit size."""
    rng, target = random.Random(seed), TARGETS[name]
    content, spec = target.make(rng), rng.choice(target.specs)
    path.write_bytes(gzip.compress(content, 1) if rng.random() < 0.1 else content)
    whole = outcome(path, spec, 10**6, target.format)
    assert outcome(path, spec, rng.randint(30, 200), target.format) == whole
    return whole is not None

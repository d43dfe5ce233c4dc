"""The parsers to fuzz, and the files that those of rows are given."""

import json
import os
import random
import re
import shutil
import struct
from functools import partial

import google_crc32c
import pyarrow as pa

from recordmill.records.encode import encodable, encode
from tests.fuzz import annotations, cells, datasets, specs
from tests.fuzz.archives import check_archive
from tests.fuzz.compression import check_compression
from tests.fuzz.images import check_codes, check_picture
from tests.fuzz.mutation import mutated, text
from tests.fuzz.rows import check_any_unit_size, check_rows
from tests.fuzz.side_files import check_labels, check_vocabulary
from tests.fuzz.tables import table
from tests.sources.images.pictures import write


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


def optional(**features):
    return {"features": {name: {"required": False, **each} for name, each in features.items()}}


def source(spec=None, **options):
    return (spec or {}) | {"source": options}


def wide(**windows):
    return {"windows": {"layout": "wide", "history": 2, "horizon": 1} | windows}


INTS, FLOATS, TEXT = {"type": "int64"}, {"type": "float"}, {"type": "bytes"}
TABLE = "i,f,t,l,d\n" + '-12,0.5e1,"a ""é""\nb","1,2,3",2024-01-31\n7,NA,plain,"[1, 2]",\n' * 4
TABS = "i\tf\tt\tl\td\r\n" + '1\t.5\t"open\t1,2\t\r\n2\t7\t5" ""é\t[3]\t2024-01-31\r\n' * 4
SPACES = "  i    f  t  l d\n" + ' -1  0.5  "a é"  1,2 2024-01-31 \n 20   NA  b "[1, 2]" ""\n' * 4
GERMAN = "Preise im Mai;;;;\ri;f;t;l;d\r" + '1.200;1.234,5;"ö;\rß";1,2;\r7;-0,25;€;[1, 2];\r' * 4
SPARK = "i,f,t,l,d\n" + '1,.5,"a \\"é\\",\nb\\\\","1,2",\\N\n\\N,7,C:\\d\\,[3],2024-01-31\n' * 4
MYSQL = '1\t.5\ta\\\tb\\\n"c\\\\\t1,2\t\\N\n2\t\\N\t\\0\\\\\\\né\t[3]\t2024-01-31\n' * 4
COLONS = "i::f::t::l::d\n" + '1::.5::"a::\n:é"::1,2::\n2::7:: b: c::[3]::2024-01-31\n' * 4
REPORT = TABLE.replace("\n", "\n,kg,,,\n", 1) + '\n"all,\nsummed",2\n(8 rows)\n'
NAMES = ["i", "f", "t", "l", "d"]
COLUMNS = optional(i=INTS, f=FLOATS, t=TEXT, l=INTS | {"separator": ","}, d={"type": "timestamp"})
PACKED = optional(
    p=FLOATS | {"columns": ["i", "f"]}, l=FLOATS | {"separator": " "}, t={"type": "bool"}
)
WORDS = optional(f=FLOATS, t=TEXT | {"separator": " "})
SERIES = "road,t1,t2\n" + 'a,1,2,0,4,3,2\n"b,c",1,,2.5\nd\n' * 3
STATES = wide(missing=0, target={"type": "int64", "shift": -1, "min": 0, "max": 3})
PAIRS = "+1 qid:3 1:0.5 22:-1e-3\t7:1 # note\n0,2 4:1\n\n-1\n" * 4
RANKING = optional(y=INTS | {"column": "label", "max": 1}, qid=TEXT, ids=INTS | {"max": 21})
STEPS = optional(label=FLOATS | {"separator": ","}, values=FLOATS | {"sequence": True})
ROW = {"i": 1, "f": 0.5, "b": 'a "é"', "n": {"list": [1, 2], "on": True}, "z": None}
LINES = f"{json.dumps(ROW)}\n{json.dumps(ROW, ensure_ascii=False)}\n" * 3
FIELDS = optional(i=INTS, f=FLOATS, b=TEXT, l=INTS | {"column": "n/list", "repeated": True})

# Each case is a way to make a file, and the specs to read it with.
CSV = [(text(TABLE), [None, COLUMNS, PACKED, source(WORDS, decimal=",", thousands=".")])]
DIALECTS = [
    (text(TABS), [source(quoting=False), source(COLUMNS, quoting=False)]),
    (text(SPACES), [source(delimiter=" "), source(COLUMNS, delimiter=" ")]),
    (
        text(SPACES),
        [source(WORDS, delimiter=" ", quoting=False), source(delimiter=" ", skip_spaces=False)],
    ),
    (text(GERMAN), [None, COLUMNS, source(PACKED, decimal=",", thousands=".")]),
    (text(GERMAN, "cp1252"), [None, COLUMNS, source(WORDS, encoding="cp1252")]),
    (text(TABLE, "utf-16"), [None, COLUMNS]),
    (text(TABS, "utf-16-be"), [None, source(COLUMNS, encoding="utf-16", quoting=False)]),
    (
        text("sep=|\n# a\n# b\n" + TABLE.replace(",", "| ")),
        [None, source(header=False, skip_lines=4)],
    ),
]
MARKS = [
    (text(SPARK), [source(escape="\\"), source(COLUMNS, escape="\\"), source(PACKED, escape="\\")]),
    (
        text(MYSQL),
        [source(spec, escape="\\", quoting=False, names=NAMES) for spec in (None, COLUMNS)],
    ),
    (text(MYSQL.replace("\t", "|:")), [source(delimiter="|:", escape="\\", quoting=False)]),
    (text(COLONS), [None, COLUMNS, source(WORDS, delimiter="::", skip_spaces=True, escape="\\")]),
    (text(COLONS.replace("::", "§"), "cp1252"), [source(COLUMNS, delimiter="§")]),
    (text(REPORT), [source(spec, skip_after_header=1, skip_footer=2) for spec in (None, COLUMNS)]),
    (text(REPORT), [source(names=["c{1..5}"], header=True, skip_footer=7)]),
]
WIDE = [
    (text(SERIES.replace(",", "::")), [wide(), source(wide(), delimiter="::", escape="\\")]),
    (text(SERIES), [source(wide(), skip_after_header=1, skip_footer=2)]),
    (text(SERIES), [wide(), STATES, wide(horizon=0, last_only=True, history_type="int64")]),
    (text(SERIES), [source(wide(skip_columns=2, stride=2), header=False, missing=["t2", "4"])]),
    (
        text(SERIES.replace(",", "  ")),
        [source(wide(), delimiter=" ", quoting=q) for q in (True, False)],
    ),
    (text(SERIES.replace(",", "; ").replace(".", ","), "utf-16"), [wide(drop_missing="target")]),
]
LIBSVM = [
    (text(PAIRS), [None, RANKING, STEPS]),
    (text(PAIRS.replace("\n", "\r")), [None, source(STEPS, missing=["-1"])]),
    (text(PAIRS.replace("\n", " \r\n"), "utf-16"), [None, RANKING]),
]
TENSORS = optional(l={"column": "n/list", "shape": [2, 1], "dtype": "uint8"})
DOCUMENTS = [
    (text(json.dumps([ROW] * 4, indent=indent)), [None, FIELDS, TENSORS]) for indent in (None, 1)
]
ENCODINGS = ["", " delta"]
LAYOUTS = ["file", "stream"]
TFRECORD = [(records, [None, optional(i=INTS | {"repeated": True}, f=FLOATS)])]


PROSE = "\ufeffOne é\n  two\n \t\n\nthree\r\n\r\n4 5\n\x0c\nlast" * 3
PLAIN = [
    (text(PROSE, encoding), [source(spec, unit=unit, skip_lines=skipped)])
    for encoding in ("utf-8", "utf-8", "utf-16")
    for spec in (None, optional(text=INTS | {"separator": " "}))
    for unit in ("line", "paragraph", "file")
    for skipped in (None, 3)
]
TABLES = [table(kind) for kind in ("parquet", "orc", "arrow file", "arrow stream", "npy", "npz")]
ANY_FORMAT = [(make, [None]) for make, _ in [*CSV, *LIBSVM, *DOCUMENTS, *TFRECORD]]
ANY_FORMAT += [(make, [None]) for make in [text(LINES), *TABLES]]


def check_side_files(rng, folder):
    """LibSVM rows with their query sizes and weights, one of which is damaged."""
    shutil.rmtree(root := folder / "input", ignore_errors=True)
    weights = rng.choice(["0.5\n" * 24, "1\n2.5\r\n\n3e0\n# note\n4\n5\n"])
    files = {"a.svm": "1 1:0.5 3:1\n0 2:1\n" * 12, "a.svm.query": "3\n1\n10\n4\n6\n"}
    files |= {"a.svm.weight": weights}
    hurt = rng.choice(list(files))
    write(root, files | {hurt: text(files[hurt])(rng)})
    return check_any_unit_size(root / "a.svm", None, "libsvm", rng)


def check_partitions(rng, folder):
    """Folders like `day=3`, whose names give columns."""
    shutil.rmtree(root := folder / "input", ignore_errors=True)
    for name in ("day=03/city=K%C3%B6ln", "day=-4/city=__HIVE_DEFAULT_PARTITION__"):
        parts = re.split(rb"[/\0]", mutated(rng, name.encode()))
        own = "/".join(os.fsdecode(part[:200]) for part in parts if part.strip(b"."))
        write(root, {f"./{own}/a.csv": "n,t\n" + "1,x\n" * 20})
    spec = rng.choice([None, optional(n=INTS, day=INTS, city=TEXT)])
    return check_any_unit_size(root, spec, "csv", rng)


TARGETS = {
    "csv": partial(check_rows, "csv", CSV),
    "csv-dialects": partial(check_rows, "csv", DIALECTS),
    "csv-marks": partial(check_rows, "csv", MARKS),
    "wide": partial(check_rows, "csv", WIDE),
    "libsvm": partial(check_rows, "libsvm", LIBSVM),
    "jsonl": partial(check_rows, "jsonl", [(text(LINES), [None, FIELDS])]),
    "json": partial(check_rows, "json", DOCUMENTS),
    "avro": partial(check_rows, "avro", [(table("avro"), [None])]),
    "orc": partial(check_rows, "orc", [(table("orc"), [None])]),
    "arrow": partial(check_rows, "arrow", [(table(f"arrow {k}"), [None]) for k in LAYOUTS]),
    "numpy": partial(check_rows, "numpy", [(table(kind), [None]) for kind in ("npy", "npz")]),
    "tfrecord": partial(check_rows, "tfrecord", TFRECORD),
    "parquet": partial(check_rows, "parquet", [(table(f"parquet{k}"), [None]) for k in ENCODINGS]),
    "text": partial(check_rows, "text", PLAIN),
    "detection": partial(check_rows, None, ANY_FORMAT),
    "libsvm-side-files": check_side_files,
    "partitions": check_partitions,
    "compression": check_compression,
    "images": check_picture,
    "jpeg-codes": check_codes,
    "labels": check_labels,
    "vocabulary": check_vocabulary,
    "archives": check_archive,
    **annotations.TARGETS,
    **cells.TARGETS,
    **specs.TARGETS,
    **datasets.TARGETS,
}


def check(name, seed, folder):
    """Whether the file of this seed, which is left in `folder`, was read and not refused."""
    return TARGETS[name](random.Random(seed), folder)

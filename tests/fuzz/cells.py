"""Cells that have a syntax of their own, held to Python's reading of them where it has one."""

import ast
import csv
import json
import math
import re
import warnings
from datetime import UTC, datetime, timedelta
from fractions import Fraction

from recordmill import RecordmillError
from tests.fuzz.direct import read_directly
from tests.fuzz.mutation import mutated

WORDS = ["a", "", "it's", 'a "b"', "é\U0001f600", "x,y", "\\", "\t\n", "\x7f", "[]"]
STRING = r"""('([^'\\\r\n\0]|\\[^0-7aNv\r\n])*'|"([^"\\\r\n\0]|\\[^0-7aNv/\r\n])*")"""
PYTHON_LIST = re.compile(rf"\[{STRING}(, {STRING})*\]")
SECONDS = ["1706659200", "-0.5", "1706659200.123456789", "1.7e9", "2024.5", "-1e-12"]
DATES = ["2024-02-29", "2024-01-31T23:59:59.999999+05:30", "1969-12-31 23:59:59.5Z"]
DECIMAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d{1,3})?", re.ASCII)
CLOCK = r"[T ]\d\d:\d\d:\d\d(\.\d{1,6})?(Z|[-+]\d\d:[0-5]\d)?"
DATE = re.compile(rf"\d{{4}}-\d\d-\d\d({CLOCK})?", re.ASCII)
RATES = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def read_cells(rng, folder, sound, feature):
    """Each cell, after damage, with its value. Those of rejects are left out."""
    cells = [mutated(rng, cell.encode()).decode("utf-8", "replace") for cell in sound]
    with open(folder / "input", "w", newline="", encoding="utf-8") as file:
        csv.writer(file, quoting=csv.QUOTE_ALL).writerows([("n", "x"), *enumerate(cells)])
    spec = {"features": {"n": {"type": "int64"}, "x": feature}}
    try:
        result = read_directly(folder / "input", spec, format="csv", delimiter=",", header=True)
    except RecordmillError:
        return []
    assert len(result.rows) + len(result.rejects) == len(cells)
    return [(cells[row["n"]], row["x"]) for row in result.rows]


def check_lists(rng, folder):
    """Whether no cell was a reject."""
    lists = [rng.choices(WORDS, k=rng.randint(1, 4)) for _ in range(3)]
    prints = [repr, ascii, json.dumps, lambda own: f"[{' '.join(map(repr, own))}]"]
    sound = [rng.choice(prints)(own) for own in lists]
    found = read_cells(rng, folder, sound, {"type": "bytes", "separator": ","})
    for cell, value in found:
        if cell in sound:
            assert value == [word.encode() for word in lists[sound.index(cell)]]
        elif PYTHON_LIST.fullmatch(cell) and "\\/" not in cell:
            with warnings.catch_warnings(action="error"):
                words = ast.literal_eval(cell)
            pairs_joined = (w.encode("utf-16", "surrogatepass").decode("utf-16") for w in words)
            assert value == [word.encode() for word in pairs_joined]
    return len(found) == len(sound)


def check_times(rng, folder):
    """Whether any cell was read."""
    unit, sound = rng.choice(list(RATES)), rng.choices(rng.choice([SECONDS, DATES]), k=2)
    found = read_cells(rng, folder, sound, {"type": "timestamp", "unit": unit})
    for cell, value in found:
        if DATE.fullmatch(cell):
            moment = datetime.fromisoformat(cell)
            since = moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.fromtimestamp(0, UTC)
            assert value == since // timedelta(microseconds=1) * RATES[unit] // 10**6
        elif DECIMAL.fullmatch(cell):
            assert value == math.floor(Fraction(cell) * RATES[unit])
    return bool(found)


TARGETS = {"printed-lists": check_lists, "times": check_times}

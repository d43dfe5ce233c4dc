"""What is read and written a vector at a time, against the scalar paths and against Python."""

import random

import google_crc32c
import numpy as np
import pyarrow as pa
import pytest

from recordmill.core.batch import Position
from recordmill.core.cells import Cells
from recordmill.kernels.numbers import MISSING, NO_MARK, OK
from recordmill.quality.statistics.kernels import REGISTERS, add_to_registers
from recordmill.quality.statistics.partial import read_partial, summarize
from recordmill.records.encode import as_varints, encode
from recordmill.sources.text import values
from recordmill.sources.text.values import NumberCells, interleaved, number_columns, numbers

KINDS = {"int64": (False, False), "float32": (True, False), "float64": (True, True)}
ODD = [
    "",
    "-",
    ".",
    "-.",
    "1.2.3",
    "1..2",
    "--1",
    "1-",
    "1-2",
    "+1",
    "1e3",
    "NA",
    "1:",
    "/1",
    "é",
    "1,5",
]
EDGES = [
    "-0",
    "16777216",
    "16777217",
    "0." + "0" * 21 + "1",
    "." + "0" * 22 + "7",
    "0" * 24,
    "0" * 25,
]
EDGES += [
    str(n) for n in (2**63 - 1, 2**63, -(2**63), 921 * 10**16 + 10**16 - 1, 2**64 + 5, 10**23)
]


def cells_of(texts):
    return Cells.of(pa.array(texts, pa.string()))


def outcome(texts, kind, separator=NO_MARK, point="."):
    as_float, is_wide = KINDS[kind]
    found = numbers(cells_of(texts), as_float, (separator, ord(point), NO_MARK), is_wide)
    return [*zip(map(repr, found.array.to_pylist()), found.statuses.tolist(), strict=True)]


def plain_number(rng, longest, has_point, has_sign=True):
    digits = "".join(rng.choices("0123456789", k=rng.randint(1, longest)))
    if has_point and rng.random() < 0.8:
        at = rng.randint(0, min(len(digits), 8))
        digits = f"{digits[:at]}.{digits[at:]}"
    return "-" * (has_sign and rng.random() < 0.3) + digits


def runs_of_numbers(rng, has_point):
    """Runs of one style, so that each width of vector is taken, with an odd cell in some."""
    texts = []
    for _ in range(1500):
        style = rng.choice([1, 6, 7, 8, 14, 16, 18, 22, 25]), has_point and rng.random() < 0.7
        has_sign = rng.random() < 0.5
        texts += [plain_number(rng, *style, has_sign) for _ in range(rng.randint(4, 24))]
        texts += rng.choices([*ODD, *EDGES], k=rng.random() < 0.4)
    return texts


@pytest.mark.parametrize("point", ".,")
@pytest.mark.parametrize("kind", KINDS)
def test_numbers_are_those_of_the_careful_path_which_padding_forces(kind, point):
    rng = random.Random(kind)
    texts = runs_of_numbers(rng, kind != "int64")
    for _ in range(500):  # next to a tie between two float32s
        low = np.float32(rng.uniform(0.001, 1000))
        middle = (float(low) + float(np.nextafter(low, np.float32(np.inf)))) / 2
        texts += ["1"] * 12 + [f"{middle:.{rng.randint(16, 20)}g}"]
    texts = [text.replace(".", point) for text in texts]
    assert outcome(texts, kind, point=point) == outcome([f" {t}" for t in texts], kind, point=point)


def test_vectors_read_decimals_that_are_too_long_for_the_quick_scalar_path():
    rng = random.Random(1)
    texts = ["1"] * 40 + [repr(rng.uniform(1, 99)) for _ in range(1001)] + ["", "1"]
    found = numbers(cells_of(texts), True, (NO_MARK, ord("."), NO_MARK))
    assert not found.is_odd
    assert found.array.to_pylist() == [np.float32(float(t)) if t else None for t in texts]


@pytest.mark.parametrize("kind", ["int64", "float32"])
def test_any_number_of_cells_from_the_start_of_a_buffer_to_its_end(kind):
    rng = random.Random(2)
    for count in [*range(14), 127, 128, 129, 130, 131, 132]:
        for longest in (1, 7, 15, 18):
            texts = [plain_number(rng, longest, False) for _ in range(count)]
            read = int if kind == "int64" else lambda text: float(np.float32(float(text)))
            assert [value for value, _ in outcome(texts, kind)] == [repr(read(t)) for t in texts]


def random_lists(rng, has_point, separator):
    texts = []
    for _ in range(12):
        longest, most = rng.choice([1, 6, 7, 15, 18]), rng.choice([1, 3, 30, 100])
        for _ in range(rng.choice([3, 150])):
            count = rng.randint(0, most)
            texts.append(
                separator.join(plain_number(rng, longest, has_point) for _ in range(count))
            )
        odd = [separator * 40, f"1{separator}", f"{separator}1", f"1{separator}x", "NA", "[1]"]
        texts += rng.choices([*odd, separator.join("7" * 5000)], k=rng.randint(0, 1))
    return texts


@pytest.mark.parametrize("separator", ",; ")
@pytest.mark.parametrize("kind", ["int64", "float32"])
def test_lists_are_those_of_the_careful_path(kind, separator):
    texts = random_lists(random.Random(kind + separator), kind != "int64", separator)
    padded = [f"\t{text}" if text else "" for text in texts]
    assert outcome(texts, kind, ord(separator)) == outcome(padded, kind, ord(separator))


def test_lists_that_are_too_long_to_note_or_have_more_items_than_there_is_room_for(monkeypatch):
    monkeypatch.setattr(values, "LONGEST_NOTED", 100)
    rows = [list(range(count)) for count in (5, 700, 0, 3000, 3000, 9)]
    found = outcome([",".join(map(str, row)) for row in rows], "int64", ord(","))
    assert found == [(repr(row), OK) for row in rows]
    found = outcome(["1,2,3,4," * 10 + "5", "," * 900], "int64", ord(","))
    assert [value for value, _ in found] == [repr([1, 2, 3, 4] * 10 + [5]), "None"]


@pytest.mark.parametrize("bound", [np.int32, pytest.param(np.int64, marks=pytest.mark.external)])
def test_columns_of_unlike_widths_are_read_together(bound, monkeypatch):
    monkeypatch.setattr(values, "bound_type", lambda _: bound)
    table = np.random.default_rng(3).integers(0, 10**6, (1280, 8))
    texts = [[*map(str, row[:7]), f"{row[7]},1"] for row in table]
    texts[700][1] = ""
    cells = cells_of([text for row in texts for text in row])
    columns = [cells.take(np.arange(column, len(cells), 8)) for column in range(8)]
    single, listed = ((separator, ord("."), NO_MARK) for separator in (NO_MARK, ord(",")))
    wanted = [
        NumberCells(interleaved(columns[:3]), False, single),
        NumberCells(interleaved(columns[3:7]), True, single),
    ]
    three, four = number_columns(wanted, False)
    _, lists = number_columns([wanted[1], NumberCells(columns[7], False, listed)], False)
    expected = table[:, :3].ravel().tolist()
    expected[2101] = None
    assert three.array.to_pylist() == expected and three.statuses[2101] == MISSING
    assert four.array.to_pylist() == table[:, 3:7].ravel().tolist()
    assert lists.array.to_pylist() == [[number, 1] for number in table[:, 7]]


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


@pytest.mark.parametrize("count", [0, 7, 8, 247, 248, 249, 496, 5000])
def test_runs_of_varints(count):
    rng = random.Random(count)
    short = [2**bits + step for bits in (0, 7, 14, 21) for step in (-1, 0)] + [2**28 - 1, 12345678]
    numbers = [
        rng.choice(short if rng.random() < 0.97 else [2**28, 2**32, -1]) for _ in range(count + 9)
    ]
    offsets = sorted([4, *rng.choices(range(4, count + 5), k=count // 3), count + 4, count + 4])
    ends, content = as_varints(np.array(numbers), np.array(offsets))
    sizes = np.cumsum([0, *(len(varint(number)) for number in numbers[4:])])
    assert content.tobytes() == b"".join(map(varint, numbers[4 : count + 4]))
    assert ends.tolist() == [sizes[offset - 4] for offset in offsets]


def test_many_lists_are_encoded_as_each_is_alone():
    rng = random.Random(4)
    lengths = rng.choices([0, 1, 2, 5, 6, 40, 300], k=400)
    rows = [[rng.randrange(2 ** rng.choice([7, 20, 28])) for _ in range(n)] for n in lengths]
    rows = [None if rng.random() < 0.1 else row for row in rows]

    def records(lists):
        return encode(pa.record_batch({"ids": lists})).data.tobytes()

    kind = pa.large_list(pa.int64())
    alone = b"".join(records(pa.array([row], kind)) for row in rows[5:-5])
    assert records(pa.array(rows, kind)[5:-5]) == alone


def test_checksums_of_records_of_every_length_beside_longer_and_shorter_ones():
    rng = random.Random(5)
    texts = [rng.randbytes(size) for size in rng.sample(range(200), 200)]
    records = encode(pa.record_batch({"a": pa.array(texts, pa.large_binary())}))
    for payload, end in zip(records.payloads(), records.ends[1:], strict=True):
        crc = google_crc32c.value(payload)
        masked = ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32
        assert records.data[end - 4 : end].tobytes() == masked.to_bytes(4, "little")


def test_a_sketch_is_the_same_whether_keys_are_close_or_repeated():
    chance = np.random.default_rng(6)
    close = chance.integers(-3000, 3000, 100_000) * 7
    columns = {"close": close, "repeated": np.repeat(chance.integers(0, 2**60, 25_000), 4)}
    partial = read_partial(summarize(pa.record_batch(columns), Position(0), 0))
    for keys, (*_, sketch) in zip(columns.values(), partial.parts, strict=True):
        registers = np.zeros(REGISTERS, np.uint8)
        add_to_registers(keys, registers)
        assert sketch.tolist() == registers.tolist()

import random
import struct

import pytest
from google.protobuf.message import DecodeError

from recordmill import DataError
from recordmill.records import decode
from recordmill.records.decode import Key, parse
from recordmill.records.frames import records_in
from recordmill.records.preview import first_records
from recordmill.schemas.limits import MAX_COLUMNS
from recordmill.storage.with_archives import Files
from tests.oracle import as_dict, payloads_of
from tests.tf_records import example, random_example, without_gaps, write_records


@pytest.fixture
def read(tmp_path):
    def written_and_read(*payloads):
        return first_records(Files(), write_records(tmp_path / "in", payloads), len(payloads))

    return written_and_read


def field(number, *parts):
    content = b"".join(parts)
    return bytes([number << 3 | 2, len(content)]) + content


def one_feature(*parts):
    return field(1, field(1, field(1, b"a"), field(2, *parts)))


def test_random_records_are_what_tensorflow_reads(read):
    seeded = random.Random(1)
    payloads = [random_example(seeded, number % 3 > 0) for number in range(400)]
    assert read(*payloads) == [without_gaps(as_dict(each)) for each in payloads]


def test_lists_of_every_size_in_bytes(read):
    seeded = random.Random(3)
    records = [
        {
            "ints": [(seeded.getrandbits(64) - 2**63) >> seeded.randrange(64) for _ in range(size)],
            "ones": [1] * size,
            "floats": [0.5] * size,
            "text": [seeded.randbytes(size - 1)],
        }
        for size in range(1, 140)
    ]
    assert read(*map(example, records)) == records


def test_names_that_nearly_match_the_record_before(read):
    names = [
        "n" * at + letter + "n" * rest for at in (0, 7, 8) for rest in (0, 8) for letter in "ab"
    ]
    records = [{name: [row]} for row, name in enumerate(names + names[::-1])]
    assert read(*map(example, records)) == records


def test_arrow_columns_tell_missing_from_empty(tmp_path):
    payloads = [
        example({"a": [1]}, {"s": [[1.0], float, None]}),
        example({"a": None}, {"s": []}),
        example({"a": int}, {}),
        example({"a": [2, 3]}, {"s": [[2.0, 3.0]]}),
    ]
    (examples,) = parse(records_in(Files(), write_records(tmp_path / "in", payloads)))
    a, steps = examples.column(Key("a"), "int64"), examples.column(Key("s", True), "float")
    assert a.as_lists().to_pylist() == [[1], None, [], [2, 3]]
    assert a.as_singles().to_pylist() == [1, None, None, None]
    assert steps.as_lists().to_pylist() == [[[1], [], None], [], None, [[2, 3]]]
    assert examples.column(Key("absent"), "bytes").as_singles().to_pylist() == [None] * 4
    steps.as_lists().validate(full=True)


@pytest.mark.parametrize(
    "payload",
    [
        b"",
        one_feature(field(3, b"\x08\x01\x08" + b"\xff" * 9 + b"\x01")),
        one_feature(field(2, b"\x0d", struct.pack("<f", 1.5), b"\x0d", struct.pack("<f", -2))),
        one_feature(field(3, field(1, b"\x01\x02"), b"\x08\x03", field(1, b"\x04"))),
        one_feature(field(3, b"\x08\x01"), field(3, b"\x08\x02")),
        one_feature(field(1, field(1, b"x")), field(3, b"\x08\x01"), field(1, field(1, b"y"))),
        field(1, field(1, field(2, field(3, b"\x08\x01")), field(1, b"a"))),
        field(1, field(1, field(1, b"a"))),
        example({"a": [1], "b": [2]}) + example({"a": [b"later"]}),
    ],
    ids=[
        *("empty", "unpacked ints", "unpacked floats", "packed and not", "merged lists"),
        *("replaced kind", "value first", "no value", "concatenated"),
    ],
)
def test_other_writers_encodings(read, payload):
    assert read(payload) == [without_gaps(as_dict(payload))]


@pytest.mark.parametrize(
    "payload",
    [
        b"\x08\x01",
        field(3, b"text"),
        field(1, b"plain text"),
        field(1, example({"a": [1]})),
        field(1, example({"a": [1], "b": [2]})),
        field(1, field(1, field(1, b"\xff"), field(2))),
        one_feature(field(4)),
        one_feature(field(2, field(1, b"abc"))),
        one_feature(field(3, field(1, b"\x80"))),
        one_feature(field(3, field(1, b"\x01" + b"\x80" * 10 + b"\x01"))),
        field(2, field(1, field(1, b"s"), field(2, field(2)))),
        field(2, field(1, field(1, b"s"), field(2, field(1, b"\x08\x01")))),
    ],
)
def test_another_proto_is_refused_with_its_place(read, payload):
    sound = example({"b": [1]}, {"s": [[1], [2]]})
    with pytest.raises(DataError, match=f"record 2, offset {len(sound) + 16}: .* neither"):
        read(sound, payload)


def test_mutated_records_are_refused_or_read_as_protobuf_reads_them(read):
    seeded, accepted = random.Random(2), 0
    for _ in range(1000):
        payload = bytearray(random_example(seeded) or b"\0")
        at = seeded.randrange(min(len(payload), seeded.choice([40, 4000])))
        payload[at : at + seeded.randrange(3)] = seeded.randbytes(seeded.randrange(3))
        try:
            (record,) = read(bytes(payload))
            expected = without_gaps(as_dict(bytes(payload)))
        except DataError:
            continue
        except DecodeError:
            pytest.fail(f"protobuf refuses {payload}")
        accepted += 1
        assert repr(sorted(record.items())) == repr(sorted(expected.items()))
    assert 100 < accepted < 900


def test_many_sparse_features_are_decoded_in_shorter_runs(read, monkeypatch):
    monkeypatch.setattr(decode, "MAX_CELLS", 2000)
    records = [{f"f{row}.{n}": [row] for n in range(3)} for row in range(150)]
    assert read(*map(example, records)) == records


def test_too_many_names_are_refused(read):
    with pytest.raises(DataError, match="limit of 10,000 feature names"):
        read(example({str(number): None for number in range(MAX_COLUMNS + 1)}))


def test_a_name_in_both_sections_is_shown_twice(read):
    assert read(example({"a": [1]}, {"a": [[2]]})) == [{"a": [1], "a (feature list)": [[2]]}]


@pytest.mark.parametrize("name", ["penguins_train.gz", "taxi_eval.gz", "taxi_sequence.gz"])
def test_files_written_by_others(shared_data, name):
    path = shared_data / "tfrecord" / name
    expected = [without_gaps(as_dict(each)) for each in payloads_of(path)[:2000]]
    assert first_records(Files(), str(path), 2000) == expected


def test_ranking_lists_are_refused(shared_data):
    with pytest.raises(DataError, match="record 1, offset 0: .* neither"):
        first_records(Files(), str(shared_data / "tfrecord" / "not_examples.tfrecord"), 1)

import random

import numpy as np
import pytest

import recordmill
from recordmill import DataError, UsageError
from tests.reading import read_all


def naive_rows(text):
    for line in text.splitlines():
        if tokens := line.partition("#")[0].split():
            pairs = [token.split(":") for token in tokens[1:]]
            query = int(pairs.pop(0)[1]) if pairs and pairs[0][0] == "qid" else None
            yield {
                "label": np.float32(float(tokens[0])),
                "qid": query,
                "ids": [int(index) for index, _ in pairs],
                "values": [np.float32(float(value)) for _, value in pairs],
            }


def random_line(rng):
    def number():
        return rng.choice(
            [
                "1",
                "+1",
                "-1",
                "1e-3",
                "2.5E+2",
                ".5",
                repr(rng.uniform(-9, 9)),
                f"{rng.random():.6f}",
            ]
        )

    tokens = [number()] + [f"qid:{rng.choice([1, 2**63 - 1])}"] * rng.randint(0, 1)
    tokens += [
        f"{rng.randrange(2 ** rng.randint(1, 63))}:{number()}" for _ in range(rng.randint(0, 6))
    ]
    row = "".join(token + rng.choice([" ", "\t", "   "]) for token in tokens)
    return rng.choice([row, row.rstrip(), f" {row}", f'{row.rstrip()}# a:b "c', "", "# note 1:2"])


@pytest.mark.parametrize("seed", range(15))
def test_rows_are_those_of_a_naive_parser_wherever_units_end(seed, write):
    rng = random.Random(seed)
    lines = ["1 qid:1 1:1", *(random_line(rng) for _ in range(40))]
    text = rng.choice(["\n", "\r\n", "\r"]).join(lines) + rng.choice(["", "\n"])
    path = write(text.encode(rng.choice(["utf-8", "utf-8-sig", "utf-16"])), "rows")
    numbers = [n for n, line in enumerate(lines, 1) if line.partition("#")[0].strip()]
    for unit_bytes in (rng.randint(5, 40), 10**6):
        result = read_all(path, unit_bytes=unit_bytes)
        assert (result.rows, result.lines, result.rejects) == (list(naive_rows(text)), numbers, [])


@pytest.mark.parametrize(
    ("name", "rows", "pairs"),
    [
        ("heart_scale", 270, 3378),
        ("agaricus.txt.test", 1611, 35442),
        ("ranking_qid.txt", 119, 2261),
    ],
)
def test_public_files(name, rows, pairs, shared_data, examples):
    path = shared_data / "libsvm" / name
    expected = list(naive_rows(path.read_text()))
    assert (len(expected), sum(len(row["ids"]) for row in expected)) == (rows, pairs)
    assert [{"qid": None} | row for row in read_all(path).rows] == expected
    assert read_all(path, examples / "deepfm/spec.yaml").rows == expected


def test_rows_of_plain_pairs_of_any_length_with_one_other_token_anywhere(write):
    rng = random.Random(1)
    good, bad = ["7:1e-3", " 7:1", "7:1\t8:2", "+7:1", "7:1 "], ["7", "7:", ":1", "7:1:1", "7.5:1"]
    lines, bad_lines = [], {}
    for line in range(1, 500):
        places = rng.choice([0, 0, 3, 6, 12, 18])
        tokens = [
            f"{rng.randrange(10 ** rng.randint(1, 9))}:{rng.uniform(-2, 9):.{places}f}"
            for _ in range(rng.choice([line % 14, line]))
        ]
        if (other := rng.choice([*good, *bad, *[""] * 10])) and line > 20:
            tokens.insert(rng.randint(0, len(tokens)), other)
            bad_lines |= {line: other} if other in bad else {}
        lines.append(" ".join(["1", *["qid:3"] * (line % 2), *tokens]))
    result = read_all(write("\n".join(lines), "data.libsvm"))
    kept = "\n".join(text for line, text in enumerate(lines, 1) if line not in bad_lines)
    assert result.rows == list(naive_rows(kept))
    assert [reject.line for reject in result.rejects] == list(bad_lines)


def test_a_bad_row_leaves_its_neighbours(write):
    bad = [
        "x 1:1",
        "1 1:",
        "1 :1",
        "1 1:1 7",
        "1 1.5:1",
        "1 1:1e39",
        "1 qid:a 1:1",
        "1 1:1 qid:2",
        "1:1",
        "1 1:2:3",
    ]
    result = read_all(write("".join(f"0 5:6\n{row}\n" for row in bad), "a.libsvm"))
    assert [(row["ids"], row["values"]) for row in result.rows] == [([5], [6])] * len(bad)
    assert [(r.line, r.raw) for r in result.rejects] == [
        (2 * n, row) for n, row in enumerate(bad, 1)
    ]
    assert "libffm" in result.rejects[-1].reason


def test_several_labels(write):
    result = read_all(write("2 1:1\n1,3 4:1\n 5:1\n", "rows.txt"))
    assert (result.column("label"), result.column("ids")) == ([[2], [1, 3], []], [[1], [4], [5]])


def test_libffm_is_refused_by_name(write):
    with pytest.raises(DataError, match='"0:12:1" is a libffm triple'):
        read_all(write("1 0:12:1 1:7:0.5\n", "rows.txt"))


def test_features_can_be_renamed_but_not_invented(write):
    path = write("+1 3:1\n", "a.svm")
    spec = {
        "features": {"y": {"type": "int64", "column": "label"}, "ids": {"type": "int64", "max": 3}}
    }
    assert read_all(path, spec).rows == [{"y": 1, "ids": [3]}]
    with pytest.raises(UsageError, match='Did you mean "values"'):
        read_all(path, {"features": {"value": {"type": "float"}}})


def test_a_qid_that_first_comes_in_a_later_partition_is_warned_of(write, tmp_path):
    recordmill.convert(write("1 1:0.5\n", "a.libsvm"), tmp_path / "out", append=True)
    grown = recordmill.convert(write("1 qid:7 1:2\n", "b.libsvm"), tmp_path / "out", append=True)
    assert "1 rows have a qid, which is not in" in " ".join(grown.manifest.partitions[1].warnings)


def test_values_with_a_dtype_never_pass_through_float32(write):
    features = {"values": {"shape": [2], "dtype": "float64"}}
    assert read_all(write("1 1:0.1 2:1e200\n", "a.libsvm"), features=features).column("values") == [
        [0.1, 1e200]
    ]

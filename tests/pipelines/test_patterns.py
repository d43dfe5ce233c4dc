"""A name with `*` stands for the columns or features that it matches."""

import pytest

import recordmill
from recordmill import UsageError
from tests.oracle import columns_of

INT, TEXT = {"type": "int64"}, {"type": "bytes"}
ROWS = "b2,a1,b1,c[1]\n1,2,3,4\n"


@pytest.mark.parametrize(
    ("features", "exclude", "expected"),
    [
        ({"b*": INT}, [], {"b1": [3], "b2": [1]}),
        ({"*": INT, "b1": TEXT}, ["a*", "*[1]"], {"b1": [b"3"], "b2": [1]}),
        ({"*1": TEXT, "b*": INT}, [], {"a1": [b"2"], "b1": [b"3"], "b2": [1]}),
        ({"all": INT | {"columns": ["b*", "a1"]}}, [], {"all": [1, 3, 2]}),
        ({"b*": INT | {"column": "a1"}}, [], {"b*": [2]}),
        ({}, ["*1*"], {"b2": [1]}),
    ],
)
def test_columns(features, exclude, expected, convert, write):
    folder = convert(write(ROWS), features=features, exclude=exclude)
    assert {name: own[0] for name, own in columns_of(folder).items()} == expected
    assert columns_of(convert(spec=folder / "spec.yaml")) == columns_of(folder)


def test_a_real_name_wins(convert, write):
    steps = [{"derive": {"a*": "_ + 10"}}]
    folder = convert(write("a*,ab\n1,2\n"), features={"a*": INT, "ab": INT}, steps=steps)
    assert columns_of(folder) == {"a*": [[11]], "ab": [[2]]}
    assert list(columns_of(convert(write("a*,ab\n1,2\n"), features={"a*": INT}))) == ["a*"]


@pytest.mark.parametrize(
    "options",
    [{"features": {"B*": INT}}, {"features": {"x": INT | {"columns": "B*"}}}, {"exclude": "B*"}],
)
def test_one_that_matches_nothing(options, convert, write):
    with pytest.raises(UsageError, match=r'the pattern "B\*" matches nothing. The names are "b2"'):
        convert(write(ROWS), **options)


def test_a_column_that_the_start_of_the_input_lacks(convert, write):
    optional = {"a*": INT | {"required": False}}
    path = write('{"a1": 1}\n' * 30_000 + '{"a2": 2}\n', "late.jsonl")
    assert list(recordmill.infer(path, features=optional).features) == ["a1", "a2"]
    for number in range(7):
        path = write("a1,a2\n1,2\n" if number == 4 else "a1\n1\n", f"days/{number}.csv")
    assert columns_of(convert(path.parent, features=optional))["a2"][4] == [2]


def test_a_reader_s_features(convert, write):
    assert recordmill.load(convert(write(ROWS))).to_arrow(features=["b*"]).column_names == [
        "b2",
        "b1",
    ]

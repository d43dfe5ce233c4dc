import pytest

from recordmill import UsageError
from tests.reading import read_all

CASES = [
    (
        {"type": "int64"},
        {"3.0": 3, "3.5": "not a whole number", "": "missing", "1e19": "too large"},
    ),
    ({"type": "float"}, {"0.5": 0.5, "1e39": "too large for float32", "abc": "not a float"}),
    ({"type": "int64", "required": False}, {"": None, "NA": None, "0": 0}),
    ({"type": "int64", "default": -1, "min": 0}, {"": -1, "0": 0, "-1": "-1 is below min 0"}),
    ({"type": "float", "min": 0, "max": 0.25}, {"0": 0.0, "0.25": 0.25, "0.3": "0.3 is above max"}),
    ({"type": "int64", "max": 2**62}, {str(2**62): 2**62, str(2**62 + 1): "above max"}),
    ({"type": "int64", "values": [1, 3], "required": False}, {"3": 3, "": None, "2": "allowed"}),
    ({"type": "bytes", "values": ["app", "web"]}, {"web": b"web", "wep": 'Did you mean "web"'}),
    ({"type": "bytes", "missing": ["NA"], "default": "?"}, {"NA": b"?", "": b"?", "null": b"null"}),
    ({"type": "float", "missing": [-999], "required": False}, {"-999": None, "1": 1.0}),
    ({"type": "bool"}, {"true": 1, "No": 0, " 1": 1, "2": "not a bool", "NA": "missing"}),
    (
        {"type": "timestamp"},
        {
            "1970-01-02": 86400,
            "1970-01-01T01:00:00+01:00": 0,
            "1969-12-31 23:59:59.5": -1,
            "1700000000": 1700000000,
            "2023-02-30": "not a timestamp",
            "now": "not a timestamp",
        },
    ),
    ({"type": "timestamp", "format": "%d/%m/%Y"}, {"02/01/1970": 86400, "1970-01-02": "%d/%m/%Y"}),
    (
        {"type": "timestamp", "format": "%Y%m%d", "min": "1970-01-02"},
        {"19700102": 86400, "19700101": "below"},
    ),
    (
        {"type": "int64", "separator": ",", "max": 9},
        {
            "": [],
            "1": [1],
            "17,x,9": '"17,x,9" is not a list of int64 ("x")',
            "1,10": "10 is above",
        },
    ),
    (
        {"type": "float", "separator": " ", "min_length": 1, "max_length": 2, "min": 0},
        {"1 2": [1, 2], "": "min_length is 1", "1 2 3": "max_length is 2", "1 nan": "nan is not"},
    ),
    ({"type": "int64", "separator": ",", "default": [7, 8]}, {"NA": [7, 8], "": [], "1": [1]}),
    (
        {"type": "bytes", "separator": "|", "values": ["a", "b"]},
        {"a|b": [b"a", b"b"], "": [], "a|c": '"c"'},
    ),
    (
        {"type": "bool", "separator": ","},
        {"yes,no": [1, 0], "": [], "yes,maybe": "not a list of bool"},
    ),
]


@pytest.mark.parametrize(("feature", "outcomes"), CASES, ids=[str(case[0]) for case in CASES])
def test_each_cell_becomes_its_value_or_a_reject_with_this_reason(feature, outcomes, write):
    path = write("n,x\n" + "".join(f'0,"{cell}"\n' for cell in outcomes))
    result = read_all(path, {"features": {"x": feature}})
    assert result.column("x") == [each for each in outcomes.values() if not isinstance(each, str)]
    bad = [
        (n, cell, why) for n, (cell, why) in enumerate(outcomes.items(), 2) if isinstance(why, str)
    ]
    for reject, (line, cell, why) in zip(result.rejects, bad, strict=True):
        assert (reject.file, reject.line, reject.field, reject.raw) == (
            str(path),
            line,
            "x",
            f'0,"{cell}"',
        )
        assert why in reject.reason


@pytest.mark.parametrize("layout", ["%Q", "%Y %Y"])
def test_a_wrong_time_format_is_a_usage_error(layout, write):
    with pytest.raises(UsageError, match="not a strptime format"):
        read_all(write("x\n1\n"), {"features": {"x": {"type": "timestamp", "format": layout}}})


def test_bounds_are_rounded_as_the_values_are(write):
    assert not read_all(
        write("x\n0.1\n"), {"features": {"x": {"type": "float", "max": 0.1}}}
    ).rejects


@pytest.mark.parametrize(
    ("settings", "values", "rejected"),
    [
        ({}, [[2, 1]], [(3, "a"), (4, "b"), (5, "b")]),
        ({"default": 0, "min": 1}, [[2, 1], [2, 0], [0, 0]], [(5, "b")]),
        ({"required": False}, [[2, 1], None], [(3, "a"), (5, "b")]),
    ],
)
def test_packed_features(settings, values, rejected, write):
    spec = {"features": {"p": {"type": "int64", "columns": ["b", "a"], **settings}}}
    result = read_all(write("n,a,b\n0,1,2\n0,,2\n0,,\n0,1,x\n"), spec)
    assert (result.column("p"), [(r.line, r.field) for r in result.rejects]) == (values, rejected)


def test_a_row_with_several_faults_is_rejected_once_for_the_first_feature(write):
    spec = {"features": {"b": {"type": "int64", "max": 0}, "a": {"type": "int64", "max": 0}}}
    result = read_all(write("a,b\n1,1\nx,y\n0,0\n"), spec)
    assert [(r.line, r.field) for r in result.rejects] == [(2, "b"), (3, "b")]


SCHEMA = """
feature { name: "n" type: INT presence { min_fraction: 1 } int_domain { min: 0 max: 9 } }
feature { name: "kind" type: BYTES domain: "kinds" presence { min_fraction: 0.5 } }
feature { name: "xs" type: FLOAT value_count { min: 1 max: 2 } drift_comparator {} }
feature { name: "old" type: INT deprecated: true }
string_domain { name: "kinds" value: "a" value: "b" }
"""


def test_a_schema_is_enforced_and_says_what_is_not(write):
    path = write('n,kind,xs,more\n1,,"1,2",0\n10,a,1,0\n,a,1,0\n1,c,1,0\n1,a,"1,2,3",0\n')
    result = read_all(path, schema=write(SCHEMA, "schema.pbtxt"))
    assert result.rows == [{"n": 1, "kind": None, "xs": [1, 2]}]
    assert [r.field for r in result.rejects] == ["n", "n", "kind", "xs"]
    said = "\n".join(result.warnings)
    for part in ("min_fraction below 1 is not", "drift_comparator is not", "left out: more"):
        assert part in said


def test_a_schema_and_a_spec_both_hold(write):
    schema, path = write(SCHEMA, "schema.pbtxt"), write("m,kind,xs\n3,a,1\n6,a,1\n-1,a,1\n")
    spec = {"features": {"n": {"type": "int64", "column": "m", "max": 5}}}
    assert read_all(path, spec, schema=schema).column("n") == [3]
    with pytest.raises(UsageError, match="n is float in the spec and int64 in"):
        read_all(path, {"features": {"n": {"type": "float"}}}, schema=schema)
    with pytest.raises(UsageError, match="not a TensorFlow Metadata schema"):
        read_all(path, schema=path)

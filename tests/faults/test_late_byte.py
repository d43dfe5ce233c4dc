"""A byte that is not UTF-8 and first appears after 100 MB, at the real size of a unit."""

import pytest

import recordmill
from recordmill import DataError
from tests.oracle import as_dict, manifest_of, payloads_of, rejects_of, shard_paths

pytestmark = pytest.mark.external

CITY, ROWS = b"Oslo" * 50, 520_000
LINE = ROWS + 2
SPEC = {"features": {"n": {"type": "int64"}, "city": {"type": "bytes"}}}
BEFORE, AFTER = {"n": [1], "city": [CITY]}, {"n": [3], "city": [b"Bergen"]}
LATE = {"n": [2], "city": ["Köln".encode()]}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    start = b"n,city\n" + b"1,%s\n" % CITY * ROWS
    assert len(start) > 100 << 20
    path = tmp_path_factory.mktemp("late") / "cities.csv"
    path.write_bytes(start + b"2,K\xf6ln\n3,Bergen\n")
    return path


def count_and_last_records(folder):
    payloads = [payload for shard in shard_paths(folder) for payload in payloads_of(shard)]
    return len(payloads), [as_dict(payload) for payload in payloads[-3:]]


def test_inference_finds_the_encoding(path, tmp_path):
    recordmill.convert(path, tmp_path)
    assert count_and_last_records(tmp_path) == (ROWS + 2, [BEFORE, LATE, AFTER])
    assert "encoding: cp1252" in (tmp_path / "spec.yaml").read_text()


def test_with_a_spec_the_job_stops_and_names_the_option_that_settles_it(path, tmp_path):
    with pytest.raises(DataError, match=f"line {LINE}, column city: .*--encoding cp1252"):
        recordmill.convert(path, tmp_path, spec=SPEC)
    assert not (tmp_path / "manifest.json").exists()
    recordmill.convert(path, tmp_path, spec=SPEC, encoding="cp1252")
    assert count_and_last_records(tmp_path) == (ROWS + 2, [BEFORE, LATE, AFTER])


def test_with_a_spec_and_a_budget_only_that_row_is_lost(path, tmp_path):
    recordmill.convert(path, tmp_path, spec=SPEC, max_rejects=1)
    assert count_and_last_records(tmp_path) == (ROWS + 1, [BEFORE, BEFORE, AFTER])
    assert [(each["line"], each["raw"]) for each in rejects_of(tmp_path)] == [(LINE, "2,K\\xf6ln")]
    assert manifest_of(tmp_path)["rows_read"] == ROWS + 2

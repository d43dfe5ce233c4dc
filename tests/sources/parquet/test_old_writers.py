"""Spark's INT96 times, with Python's own calendar as the oracle, and a footer with no count."""

from datetime import datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from recordmill import DataError
from tests.oracle import manifest_of, records_of
from tests.reading import read_all

TIMES = [datetime(9999, 12, 31), datetime(1, 1, 1), datetime(2024, 2, 29, 1, 2, 3), None]
SECONDS = [time and (time - datetime(1970, 1, 1)) // timedelta(seconds=1) for time in TIMES]


@pytest.fixture
def path(tmp_path):
    nested = [[{"at": time}] * 2 if time else [] for time in TIMES]
    table = pa.table({"n": range(4), "at": TIMES, "log": nested})
    pq.write_table(
        table, tmp_path / "a.parquet", use_deprecated_int96_timestamps=True, store_schema=False
    )
    assert pq.ParquetFile(tmp_path / "a.parquet").schema.column(1).physical_type == "INT96"
    return tmp_path / "a.parquet"


def test_far_dates_are_kept(path):
    found = read_all(path)
    assert SECONDS[:2] == [253402214400, -62135596800]
    assert found.column("at") == SECONDS and found.warnings == []
    assert found.column("log/at") == [[each] * 2 if each else [] for each in SECONDS]
    texts = read_all(path, features={"at": {"type": "bytes", "required": False}}).column("at")
    assert [text and datetime.fromisoformat(text.decode()) for text in texts] == TIMES


def test_as_nanoseconds_they_are_rejects(path):
    found = read_all(path, features={"at": {"type": "int64", "required": False}})
    assert found.column("at") == [SECONDS[2] * 10**9, None]
    assert [each.line for each in found.rejects] == [1, 2]
    assert "type: timestamp" in found.rejects[0].reason and "9999-12-31" in found.rejects[0].raw


def test_a_far_date_is_after_a_cutoff(path, convert):
    cutoff = {"column": "at", "cutoffs": {"test": "2100-01-01"}}
    folder = convert(path, split_by=cutoff, max_rejects=1)
    assert [record["n"] for record in records_of(folder, "test")] == [[0]]


def test_a_footer_that_counts_no_rows_is_no_damage(tmp_path, convert):
    pq.write_table(pa.table({"n": range(6)}), path := tmp_path / "a.parquet")
    content = path.read_bytes()
    # In Thrift: the file's 6 rows, followed by its list of one row group.
    count = b"\x16\x0c\x19\x1c"
    assert content.count(count) == 1
    path.write_bytes(content.replace(count, b"\x16\x00\x19\x1c"))
    assert pq.ParquetFile(path).metadata.num_rows == 0
    assert manifest_of(convert(path))["rows_used"] == 6
    path.write_bytes(content.replace(count, b"\x16\x0e\x19\x1c"))
    with pytest.raises(DataError, match="do not add up"):
        convert(path)

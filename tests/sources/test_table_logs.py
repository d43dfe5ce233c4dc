"""Delta Lake tables, with the `deltalake` library's own reader as the oracle, and their like."""

import json
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, write_deltalake

from recordmill import DataError, UsageError
from tests.oracle import manifest_of, records_of


def changed_table(path, **options):
    """Overwritten, added to and deleted from, so that most of its files are dead."""
    for mode, numbers in [("error", [1, 2, 3]), ("overwrite", [4, 5, 6]), ("append", [7])]:
        rows = pa.table({"n": numbers, "p": [["01", "a b/%"][n % 2] for n in numbers]})
        write_deltalake(path, rows, mode=mode, **options)
    DeltaTable(path).delete("n = 5")
    return path


def rows_in(folder):
    return sorted((record["n"][0], record["p"][0].decode()) for record in records_of(folder))


LIVE = [(4, "01"), (6, "01"), (7, "a b/%")]


@pytest.mark.parametrize("partition_by", [None, ["p"]])
@pytest.mark.parametrize("named", ["", "..", "**/*.parquet", "each file"])
def test_only_live_files_are_read(partition_by, named, convert, tmp_path):
    table = changed_table(tmp_path / "lake" / "t", partition_by=partition_by)
    rows = pa.table(DeltaTable(table).scan()).to_pylist()
    assert sorted((row["n"], row["p"]) for row in rows) == LIVE
    table = table.rename(table.with_name("t [1] 5%"))
    folder = convert(list(table.rglob("*.parquet")) if named == "each file" else table / named)
    assert rows_in(folder) == LIVE and manifest_of(folder)["skipped"]["superseded_files"] > 1


def test_one_partition_has_the_logs_type_and_a_checkpoint_is_no_data(convert, tmp_path):
    table = changed_table(tmp_path / "t", partition_by=["p"])
    DeltaTable(table).create_checkpoint()
    assert rows_in(convert(table / "p=01")) == LIVE[:2]
    assert rows_in(convert(table / "**/*.parquet")) == LIVE


def test_a_deletion_makes_the_dataset_out_of_date(convert, tmp_path):
    folder = convert(table := changed_table(tmp_path / "t"))
    DeltaTable(table).delete("n = 7")
    assert rows_in(convert(table, output=folder, overwrite=True)) == LIVE[:2]
    DeltaTable(table).delete()
    with pytest.raises(UsageError, match="no longer part of its Delta Lake table"):
        convert(table)


def commit(table, *actions):
    log = table / "_delta_log"
    number = len(list(log.glob("*.json")))
    (log / f"{number:020d}.json").write_text("".join(json.dumps(each) + "\n" for each in actions))


def protocol(feature):
    features = {"readerFeatures": [feature], "writerFeatures": [feature]}
    return {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7, **features}}


def test_a_deletion_vector_is_refused_but_not_the_mere_permission(convert, tmp_path):
    table = changed_table(tmp_path / "t")
    commit(table, protocol("deletionVectors"))
    assert rows_in(convert(table)) == LIVE
    name = DeltaTable(table).file_uris()[0].rpartition("/")[2]
    file = {
        "path": name,
        "dataChange": True,
        "partitionValues": {},
        "size": 1,
        "modificationTime": 0,
    }
    vector = {"storageType": "u", "pathOrInlineDv": "0" * 20, "sizeInBytes": 34, "cardinality": 1}
    commit(table, {"remove": file}, {"add": file | {"deletionVector": vector | {"offset": 1}}})
    with pytest.raises(DataError, match="deletion vectors.*as plain Parquet"):
        convert(table)


def test_what_else_a_table_cannot_give(convert, tmp_path, monkeypatch):
    mapped = {"delta.columnMapping.mode": "name"}
    write_deltalake(tmp_path / "mapped", pa.table({"n": [1]}), configuration=mapped)
    with pytest.raises(DataError, match="column mapping"):
        convert(tmp_path / "mapped")
    table = changed_table(tmp_path / "t")
    (table / DeltaTable(table).file_uris()[0]).unlink()
    with pytest.raises(DataError, match="is in the table's log, and is missing"):
        convert(table)
    (table / "_delta_log" / f"{1:020d}.json").write_text("{")
    with pytest.raises(DataError, match="the log of this Delta Lake table cannot be read"):
        convert(table)
    monkeypatch.setitem(sys.modules, "deltalake", None)
    with pytest.raises(UsageError, match=r"is a Delta Lake table.*pip install '.\[delta\]'"):
        convert(table)


@pytest.mark.parametrize("named", ["", "data", "data/day=1", "data/*/*.parquet"])
@pytest.mark.parametrize(
    ("log", "kind"),
    [
        ("metadata/00001-a.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("_spark_metadata/0", "Spark streaming"),
    ],
)
def test_other_tables_with_a_log_are_refused_by_name(named, log, kind, write, convert, tmp_path):
    pq.write_table(pa.table({"n": [1]}), write("", "t/data/day=1/a.parquet"))
    write("{}", "t/metadata/about.json")
    assert len(records_of(convert(tmp_path / "t" / named))) == 1
    write("{}", f"t/{log}")
    with pytest.raises(UsageError, match=f"{tmp_path}/t is .*{kind}"):
        convert(tmp_path / "t" / named)


def test_links_to_a_table_and_into_it(convert, tmp_path):
    table = changed_table(tmp_path / "t", partition_by=["p"])
    (tmp_path / "whole").symlink_to(table)
    assert rows_in(convert(tmp_path / "whole")) == LIVE
    (tmp_path / "part").symlink_to(table / "p=01")
    with pytest.raises(UsageError, match="is a link into .* Name .*/t/p=01 instead"):
        convert(tmp_path / "part")

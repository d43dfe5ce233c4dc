import re

import pytest

import recordmill
from recordmill import DataError, UsageError
from tests.commands import command
from tests.tf_records import example, write_records


def write_examples(path, records, compression=""):
    payloads = (example({name: [value] for name, value in each.items()}) for each in records)
    return write_records(path, payloads, compression)


def write_report(path, output=None):
    printed = command("report", path, *["--output", output] * bool(output)).out
    return printed.removeprefix("report: ").removesuffix("\n")


def figures(report, label):
    return re.findall(f"<tr><th>{label}</th><td>(.*?)</td>", report.read_text())


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(("path", "mean"), [("in", "4"), ("in/*.gz", "7"), ("in/a", "1")])
def test_files_from_elsewhere(tmp_path, path, mean):
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "README.md").write_text("notes")
    (tmp_path / "in" / "label.labels.txt").write_text("as TensorFlow Datasets keeps them")
    write_examples("in/a", [{"n": 0}, {"n": 2}])
    write_examples("in/b.gz", [{"n": 6}, {"n": 8}], "GZIP")
    assert write_report(path) == str(tmp_path / "report.html")
    assert figures(tmp_path / "report.html", "mean") == [mean]


def test_records_without_features_and_a_feature_of_two_types(tmp_path):
    write_examples("a.tfrecord", [{}, {}])
    write_report("a.tfrecord")
    assert "2 records · 0 features" in (tmp_path / "report.html").read_text()
    write_examples("b.tfrecord", [{"n": 1}, {"n": b"x"}])
    write_report("*.tfrecord")
    assert "more than one type: &#34;n&#34;" in (tmp_path / "report.html").read_text()
    assert figures(tmp_path / "report.html", "missing") == ["75%", "75%"]


def test_what_is_not_records_is_refused(tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "table.csv").write_text("a,b\n1,2\n" * 9)
    for path in ("empty", "table.csv"):
        with pytest.raises(DataError, match=path):
            write_report(path)
    with pytest.raises(UsageError, match="no such file"):
        write_report("nowhere")
    assert not (tmp_path / "report.html").exists()


def test_a_users_file_is_never_replaced(tmp_path):
    records = write_examples("a.tfrecord", [{"n": 1}])
    (tmp_path / "report.html").write_text("mine")
    for output in (None, ".", records):
        with pytest.raises(UsageError, match="is not a report of recordmill's"):
            write_report(records, output)
    assert (tmp_path / "report.html").read_text() == "mine"


def test_a_dataset_with_and_without_a_report_of_its_own(tmp_path):
    (tmp_path / "in.csv").write_text("n,word\n1,a\n,b\n8,b\n")
    recordmill.convert("in.csv", output="full")
    recordmill.convert("in.csv", output="bare", statistics=False)
    own = tmp_path / "full" / "report.html"
    converted = own.read_text()

    assert write_report("full") == str(own)
    assert write_report("bare") == str(tmp_path / "report.html")
    for label in ("missing", "mean", "distinct"):
        assert figures(tmp_path / "report.html", label) == figures(own, label) != []
    with pytest.raises(UsageError, match="belongs to a dataset"):
        write_report("bare", str(own))
    own.unlink()
    write_report("full")
    assert own.read_text() == converted

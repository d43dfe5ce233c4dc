import csv
import html
import re
import statistics

import numpy as np
import pytest
from tensorflow_metadata.proto.v0.statistics_pb2 import DatasetFeatureStatisticsList

import recordmill
from tests.oracle import records_of


def features_of(folder, split="train"):
    parsed = DatasetFeatureStatisticsList.FromString((folder / "statistics.pb").read_bytes())
    (dataset,) = [each for each in parsed.datasets if each.name == split]
    return {each.path.step[0]: each for each in dataset.features}


def test_statistics_describe_the_records_of_each_split(tmp_path):
    source = tmp_path / "in.csv"
    source.write_text("n,k\n" + "".join(f"{n * n if n % 5 else ''},{n % 3}\n" for n in range(300)))
    recordmill.convert(source, output=tmp_path / "out", splits="train=0.7,test=0.3")
    for split in ("train", "test"):
        records = records_of(tmp_path / "out", split)
        values = [record["n"][0] for record in records if "n" in record]
        numbers = features_of(tmp_path / "out", split)["n"].num_stats
        assert numbers.common_stats.num_missing == len(records) - len(values)
        assert (numbers.min, numbers.max) == (min(values), max(values))
        assert numbers.median == statistics.median_low(values)
        assert numbers.std_dev == pytest.approx(statistics.pstdev(values))


def test_files_are_the_same_for_any_number_of_workers(tmp_path):
    r = np.random.default_rng(0)
    (tmp_path / "in").mkdir()
    for day in range(4):
        rows = "".join(f"{x},t{x:.4f}\n" for x in r.normal(day, 1, 3000))
        (tmp_path / "in" / f"{day}.csv").write_text("x,text\n" + rows)
    outputs = [tmp_path / str(workers) / "out" for workers in (1, 3)]
    for output, workers in zip(outputs, (1, 3), strict=True):
        recordmill.convert(tmp_path / "in", output=output, workers=workers, shard_by="file")
    assert features_of(outputs[0])["x"].custom_stats[-1].name == "estimated_from_sample_of"
    for name in ("statistics.pb", "report.html"):
        assert (outputs[0] / name).read_bytes() == (outputs[1] / name).read_bytes()


def test_warnings_reach_the_manifest_and_the_report(tmp_path):
    source = tmp_path / "in.csv"
    source.write_text("tract,unit\n" + "".join(f"{17031081401 + n},kg\n" for n in range(30)))
    features = {"tract": {"type": "float"}, "unit": {"type": "bytes"}}
    dataset = recordmill.convert(source, output=tmp_path / "out", features=features)
    rounded, constant = dataset.manifest.warnings
    assert "tract" in rounded and "30" in rounded
    assert constant.startswith("the same in every record") and '"unit" ("kg")' in constant
    report = html.unescape((tmp_path / "out" / "report.html").read_text())
    assert report.count(rounded) == report.count(constant) == 1


@pytest.mark.parametrize(
    ("example", "shown"),
    [
        ("ctr", "list length"),
        ("deepfm", "list of float"),
        ("faces", 'src="data:image/jpeg;base64,'),
        ("reviews", "token ids"),
        ("traffic", 'class="plot"'),
    ],
)
def test_examples_are_clean_and_their_loading_code_runs(
    examples, tmp_path, monkeypatch, example, shown
):
    monkeypatch.chdir(tmp_path)
    spec, output = examples / example / "spec.yaml", tmp_path / 'it\'s "here"'
    dataset = recordmill.convert(spec=spec, output=output)
    report = (output / "report.html").read_text()
    assert dataset.manifest.warnings == [] and shown in report

    made = {}
    exec(html.unescape(re.search('<pre class="panel">(.*?)</pre>', report, re.S)[1]), made)
    assert len(made["frame"]) == dataset.count()
    assert next(iter(made["batches"])) and next(made["arrays"])


def test_the_taxi_file_against_the_csv_module(shared_data, tmp_path):
    source = shared_data / "csv" / "taxi.csv"
    recordmill.convert(source, output=tmp_path / "out")
    features = features_of(tmp_path / "out")
    with source.open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert list(features) == list(rows[0])
    for name, entry in features.items():
        cells = [row[name] for row in rows if row[name]]
        if entry.type == entry.STRING:
            top = entry.string_stats.top_values[0]
            assert (top.value, top.frequency) == (statistics.mode(cells), cells.count(top.value))
            assert entry.string_stats.unique == len(set(cells))
            continue
        values = np.array(cells, float).astype(np.float32 if entry.type == entry.FLOAT else float)
        numbers = entry.num_stats
        assert numbers.common_stats.num_non_missing == len(cells)
        assert (numbers.min, numbers.max) == (values.min(), values.max())
        assert numbers.mean == pytest.approx(values.mean(dtype=float), rel=1e-12)
        assert numbers.std_dev == pytest.approx(values.std(dtype=float), rel=1e-9)

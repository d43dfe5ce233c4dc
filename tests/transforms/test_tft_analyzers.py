"""Each kind of analyzer and vocabulary, held to tf.Transform's own pipeline."""

import gzip
import runpy

import apache_beam as beam
import numpy as np
import pytest
from apache_beam.runners.portability.fn_api_runner import FnApiRunner

from recordmill.transforms.tft.step import import_analysis
from tests.oracle import records_of

pytestmark = pytest.mark.external
FUNCTION = """
import apache_beam as beam
import tensorflow as tf
import tensorflow_transform as tft

RESERVED = {"reserved_tokens": ["<pad>", "w3"]}
VOCABULARIES = {
    "plain": {},
    "top": {"top_k": 25},
    "counted": {"store_frequency": True, **RESERVED},
    "reserved_top": {"top_k": 9, **RESERVED},
    "hashed": {"fingerprint_shuffle": True},
    "records": {"file_format": "tfrecord_gzip", "store_frequency": True},
    "empty": {"frequency_threshold": 1000},
    "empty_top": {"frequency_threshold": 1000, "top_k": 3},
    "covered": {"top_k": 3, "coverage_top_k": 1, "key_fn": lambda word: word[:2]},
}


def preprocessing_fn(inputs):
    word, n = inputs["word"], inputs["n"]
    ids = {
        name: tft.compute_and_apply_vocabulary(word, vocab_filename=name, **options)
        for name, options in VOCABULARIES.items()
    }
    weights, labels = tf.cast(n, tf.float32) / 4, n % 2
    tft.vocabulary(word, vocab_filename="weighted", weights=weights, store_frequency=True)
    tft.vocabulary(word, vocab_filename="informative", labels=labels)
    # These sketches have room for every value, and so are exact.
    for name, options in {"sketch": {"store_frequency": True}, "reserved_sketch": RESERVED}.items():
        tft.experimental.approximate_vocabulary(word, 99, vocab_filename=name, **options)
    tft.experimental.approximate_vocabulary(n, 99, vocab_filename="number_sketch")
    add_up = beam.Map(lambda batch: int(batch[0].sum())) | beam.CombineGlobally(sum)
    [total] = tft.experimental.ptransform_analyzer([n], add_up, [tf.int64], [[]])
    return ids | {
        "second_phase": tft.compute_and_apply_vocabulary(ids["top"], vocab_filename="numbers"),
        "per_key": tft.scale_to_0_1_per_key(n, word, key_vocabulary_filename="ranges"),
        "size": tft.experimental.get_vocabulary_size_by_name("plain") + 0 * n,
        "total": total + 0 * n,
    }
"""
FEATURES = {"word": {"type": "bytes"}, "n": {"type": "int64"}}


def by_tf_transform(rows, path, folder):
    import_analysis()
    import tensorflow as tf
    import tensorflow_transform as tft
    import tensorflow_transform.beam as tft_beam

    kinds = {"word": tf.io.FixedLenFeature([], tf.string), "n": tf.io.FixedLenFeature([], tf.int64)}
    function = runpy.run_path(path)["preprocessing_fn"]
    with beam.Pipeline(FnApiRunner()) as pipeline, tft_beam.Context(f"{folder}-temp"):
        given = pipeline | beam.Create(rows), tft.DatasetMetadata.from_feature_spec(kinds)
        given | tft_beam.AnalyzeDataset(function) | tft_beam.WriteTransformFn(str(folder))
    columns = {name: tf.constant([row[name] for row in rows], kinds[name].dtype) for name in kinds}
    outputs = tft.TFTransformOutput(str(folder)).transform_raw_features(columns)
    return {name: tensor.numpy().tolist() for name, tensor in outputs.items()}


def described_by(folder):
    paths = [*folder.glob("transform_fn/assets/*"), *folder.glob("transformed_metadata/*")]
    return {
        path.name: gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        for path in paths
    }


def test_the_vocabularies_the_schema_and_the_values_are_the_same(convert, write, tmp_path):
    chance = np.random.default_rng(0)
    numbers = zip(chance.zipf(1.3, 400) % 90, chance.integers(40, size=400), strict=True)
    rows = [{"word": f"w{word}", "n": int(n)} for word, n in numbers]
    table = write("word,n\n" + "".join(f"{row['word']},{row['n']}\n" for row in rows))
    path = str(write(FUNCTION, "fn.py"))
    output = convert(table, features=FEATURES, transform={"file": path}, unit_bytes=500)
    expected, records = by_tf_transform(rows, path, tmp_path / "theirs"), records_of(output)
    assert {name: [each[name][0] for each in records] for name in records[0]} == expected
    ours, theirs = described_by(output / "transform"), described_by(tmp_path / "theirs")
    assert ours == theirs and {"sketch", "ranges", "asset_map", "schema.pbtxt"} <= ours.keys()

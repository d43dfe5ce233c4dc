"""Means, quantiles and vocabularies come from the training split, and are kept in the graph."""

import tensorflow as tf
import tensorflow_transform as tft


def preprocessing_fn(inputs: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
    return {
        "fare_z": tft.scale_to_z_score(inputs["fare"]),
        "miles_bucket": tft.bucketize(inputs["miles"], num_buckets=10),
        # A company that training never saw gets the id after the last.
        "company_id": tft.compute_and_apply_vocabulary(
            inputs["company"], num_oov_buckets=1, vocab_filename="companies"
        ),
        "route_hash": tft.hash_strings(inputs["route"], hash_buckets=256),
        "by_card": tf.cast(inputs["payment"] == "card", tf.int64),
        "tipped": inputs["tipped"],
    }

"""Criteo's preparation in tf.Transform. Its ids differ from the others', as it breaks ties anew."""

import tensorflow as tf
import tensorflow_transform as tft


def preprocessing_fn(inputs: dict[str, tf.Tensor]) -> dict[str, tf.Tensor]:
    outputs = dict(inputs)
    for name, values in inputs.items():
        if name.startswith("I"):
            outputs[name] = tf.math.log1p(tf.cast(tf.maximum(values, 0), tf.float32))
        elif name.startswith("C"):
            ids = tft.compute_and_apply_vocabulary(
                values, frequency_threshold=10, vocab_filename=name
            )
            outputs[name] = tf.where(values == "", tf.zeros_like(ids), ids + 2)
    return outputs

r"""Predict clicks with a logistic regression on hashed ids.

recordmill convert --spec examples/ctr/spec.yaml \
    --splits train=0.8,valid=0.2 --output out/ctr
python examples/ctr/train.py out/ctr
"""

import sys

import keras
import tensorflow as tf

import recordmill

BUCKETS = 2**14


def bag_of_ids(features: dict[str, tf.Tensor], clicked: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """`ids` is dense, and a list is ragged. Together they are padded with 0, which is no id."""
    ids = tf.concat([features["ids"], features["tag1_list"]], axis=1)
    return (ids % BUCKETS + 1).to_tensor(), clicked


def train(folder: str) -> tuple[float, float]:
    """The accuracy on held-out records, and that of the trivial guess."""
    keras.utils.set_random_seed(0)
    dataset = recordmill.load(folder)
    training = dataset.to_tensorflow("train", label="y", shuffle=True, seed=0).map(bag_of_ids)
    held_out = dataset.to_tensorflow("valid", label="y").map(bag_of_ids)

    ids = keras.Input([None], dtype="int64")
    weights = keras.layers.Embedding(
        BUCKETS + 1, 1, embeddings_regularizer=keras.regularizers.L1(0.003)
    )
    model = keras.Model(ids, keras.ops.sigmoid(keras.ops.sum(weights(ids), axis=1)))
    model.compile(keras.optimizers.Adam(0.03), "binary_crossentropy", metrics=["accuracy"])
    model.fit(training, epochs=10, shuffle=False, verbose=2)

    commonest = dataset.to_pandas("valid")["y"].value_counts(normalize=True).max()
    return model.evaluate(held_out, verbose=0)[1], commonest


if __name__ == "__main__":
    print("accuracy {:.2f}, against {:.2f} for the commonest label".format(*train(sys.argv[1])))

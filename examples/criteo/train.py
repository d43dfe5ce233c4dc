"""Predict clicks from an embedding of each category, sized by the dataset's cardinalities.

recordmill convert --spec examples/criteo/spec.yaml --output out/criteo
python examples/criteo/train.py out/criteo
"""

import sys

import keras
import tensorflow as tf

import recordmill

COUNTS = [f"I{number}" for number in range(1, 14)]


def with_weight(features: dict[str, tf.Tensor], clicked: tf.Tensor) -> tuple[tf.Tensor, ...]:
    counts = tf.stack([features.pop(name) for name in COUNTS], axis=1)
    weight = features.pop("weight")
    return features | {"counts": counts}, clicked, weight


def train(folder: str) -> tuple[float, float]:
    """The accuracy on held-out records, and that of the trivial guess."""
    keras.utils.set_random_seed(0)
    dataset = recordmill.load(folder)
    training = dataset.to_tensorflow("train", label="label", shuffle=True, seed=0).map(with_weight)
    held_out = dataset.to_tensorflow("valid", label="label").map(with_weight)

    inputs = {"counts": keras.Input([len(COUNTS)], name="counts")}
    scores = [keras.layers.Dense(1, kernel_initializer="zeros")(inputs["counts"])]
    for name, size in dataset.cardinalities.items():
        inputs[name] = keras.Input([], dtype="int64", name=name)
        weights = keras.layers.Embedding(
            size, 1, embeddings_regularizer=keras.regularizers.L1(0.004)
        )
        scores.append(weights(inputs[name]))
    model = keras.Model(inputs, keras.ops.sigmoid(keras.layers.add(scores)))
    model.compile(keras.optimizers.Adam(0.02), "binary_crossentropy", metrics=["accuracy"])
    model.fit(training, epochs=10, shuffle=False, verbose=2)

    commonest = dataset.to_pandas("valid")["label"].value_counts(normalize=True).max()
    return model.evaluate(held_out, verbose=0)[1], commonest


if __name__ == "__main__":
    print("accuracy {:.2f}, against {:.2f} for the commonest label".format(*train(sys.argv[1])))

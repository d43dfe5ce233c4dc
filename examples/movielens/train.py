"""Predict whether a user likes a movie, from embeddings sized by the dataset's cardinalities.

recordmill convert --spec examples/movielens/spec.yaml --output out/movielens
python examples/movielens/train.py out/movielens
"""

import sys

import keras
import tensorflow as tf

import recordmill

IDS, NUMBERS = ["user", "movie", "zip", "genres"], ["age", "year"]


def padded(features: dict[str, tf.Tensor], liked: tf.Tensor) -> tuple[dict, tf.Tensor]:
    """The genres are ragged, and 0 is the id of a missing one."""
    return features | {"genres": features["genres"].to_tensor()}, liked


def train(folder: str) -> tuple[float, float]:
    """The accuracy on held-out records, and that of the trivial guess."""
    keras.utils.set_random_seed(0)
    dataset = recordmill.load(folder)
    training, held_out = (
        dataset.to_tensorflow(split, features=IDS + NUMBERS, label="liked", shuffle=True, seed=0)
        for split in ("train", "valid")
    )

    inputs = {name: keras.Input([], name=name) for name in NUMBERS}
    parts = [keras.ops.stack(list(inputs.values()), axis=1)]
    for name in IDS:
        inputs[name] = keras.Input([None] if name == "genres" else [], dtype="int64", name=name)
        vectors = keras.layers.Embedding(dataset.cardinalities[name], 4)(inputs[name])
        parts.append(keras.ops.sum(vectors, axis=1) if name == "genres" else vectors)
    liked = keras.layers.Dense(1, activation="sigmoid")(keras.layers.concatenate(parts))
    model = keras.Model(inputs, liked)
    model.compile(keras.optimizers.Adam(0.01), "binary_crossentropy", metrics=["accuracy"])
    model.fit(training.map(padded), epochs=5, shuffle=False, verbose=2)

    commonest = dataset.to_pandas("valid")["liked"].value_counts(normalize=True).max()
    return model.evaluate(held_out.map(padded), verbose=0)[1], commonest


if __name__ == "__main__":
    print("accuracy {:.2f}, against {:.2f} for the commonest label".format(*train(sys.argv[1])))

"""Predict the movie that each user watched last, from those before it.

recordmill convert --spec examples/next_item/spec.yaml --output out/next_item
python examples/next_item/train.py out/next_item
"""

import sys

import keras
import tensorflow as tf

import recordmill

RECENT, GUESSES = 3, 10


def recent(features: dict[str, tf.Tensor], movie: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The newest first, and then 0, which is no movie's id."""
    return features["movie_history"][:, ::-1].to_tensor(shape=[None, RECENT]), movie


def train(folder: str) -> tuple[float, float]:
    """How often the last movie is among ten guesses, and among the ten most watched."""
    keras.utils.set_random_seed(0)
    dataset = recordmill.load(folder)
    training, held_out = (
        dataset.to_tensorflow(split, features="movie_history", label="movie", shuffle=True, seed=0)
        for split in ("train", "test")
    )

    movies = dataset.cardinalities["movie"]
    layers = [keras.layers.Embedding(movies, 16), keras.layers.Flatten()]
    model = keras.Sequential([*layers, keras.layers.Dense(movies, activation="softmax")])
    hits = keras.metrics.SparseTopKCategoricalAccuracy(GUESSES)
    model.compile(keras.optimizers.Adam(0.02), "sparse_categorical_crossentropy", metrics=[hits])
    model.fit(training.map(recent), epochs=3, shuffle=False, verbose=2)

    # Ids go by falling count in train, from 2.
    most_watched = dataset.to_pandas("test")["movie"].between(2, GUESSES + 1).mean()
    return model.evaluate(held_out.map(recent), verbose=0)[1], most_watched


if __name__ == "__main__":
    print("hit rate {:.2f}, against {:.2f} for the most watched".format(*train(sys.argv[1])))

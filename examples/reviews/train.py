r"""Tell good reviews from bad by the mean of their words' embeddings.

recordmill convert --spec examples/reviews/spec.yaml \
    --splits train=0.8,valid=0.2 --output out/reviews
python examples/reviews/train.py out/reviews
"""

import sys
from pathlib import Path

import keras
import tensorflow as tf
from keras import layers

import recordmill


def padded(features: dict[str, tf.RaggedTensor], label: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Ids move up by one, so that the 0 of padding is no word."""
    return (features["token_id"] + 1).to_tensor(), label


def train(folder: str) -> tuple[float, float]:
    """The accuracy on held-out records, and that of the trivial guess."""
    keras.utils.set_random_seed(0)
    dataset = recordmill.load(folder)
    training = dataset.to_tensorflow("train", label="class", shuffle=True, seed=0).map(padded)
    held_out = dataset.to_tensorflow("valid", label="class").map(padded)

    words = len(Path(folder, "vocab.txt").read_bytes().splitlines())
    model = keras.Sequential(
        [
            layers.Embedding(words + 1, 8, mask_zero=True),
            layers.GlobalAveragePooling1D(),
            layers.Dense(1, "sigmoid"),
        ]
    )
    model.compile(keras.optimizers.Adam(0.03), "binary_crossentropy", metrics=["accuracy"])
    model.fit(training, epochs=4, shuffle=False, verbose=2)

    commonest = dataset.to_pandas("valid")["class"].value_counts(normalize=True).max()
    return model.evaluate(held_out, verbose=0)[1], commonest


if __name__ == "__main__":
    print("accuracy {:.2f}, against {:.2f} for the commonest label".format(*train(sys.argv[1])))

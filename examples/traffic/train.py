r"""Predict a road's next 25 states from its last 24, on roads that training never saw.

recordmill convert --spec examples/traffic/spec.yaml \
    --splits train=0.8,valid=0.2 --output out/traffic
python examples/traffic/train.py out/traffic
"""

import sys
from functools import partial

import keras
import numpy as np
from keras import layers

import recordmill

HISTORY, HORIZON, STATES = 24, 25, 4


def train(folder: str) -> tuple[float, float]:
    """The accuracy on held-out records, and that of the better of two trivial guesses."""
    keras.utils.set_random_seed(0)
    dataset = recordmill.load(folder)
    read = partial(dataset.to_tensorflow, batch_size=128, features=["history"], label="target")

    history = keras.Input([HISTORY], name="history")
    hidden = layers.Dense(64, "relu")(history - 2.5)
    logits = layers.Reshape([HORIZON, STATES])(layers.Dense(HORIZON * STATES)(hidden))
    model = keras.Model({"history": history}, layers.Softmax()(logits))
    model.compile(
        keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy", metrics=["accuracy"]
    )
    model.fit(read("train", shuffle=True, seed=0), epochs=3, shuffle=False, verbose=2)

    windows = next(dataset.batches("valid", batch_size=dataset.count("valid")))
    past, future = np.asarray(windows["history"]), np.asarray(windows["target"])
    commonest = np.bincount(future.ravel()).max() / future.size
    unchanged = float(np.mean(future == past[:, -1:] - 1))
    return model.evaluate(read("valid"), verbose=0)[1], max(commonest, unchanged)


if __name__ == "__main__":
    print(
        "accuracy {:.2f}, against {:.2f} for the commonest or the last state".format(
            *train(sys.argv[1])
        )
    )

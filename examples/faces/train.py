"""Tell a face's expression with a small convolutional network.

recordmill convert --spec examples/faces/spec.yaml --output out/faces
python examples/faces/train.py out/faces
"""

import sys
from functools import partial

import keras
from keras import layers

import recordmill

LABEL, SIZE = "image/class/label", (32, 32)


def train(folder: str) -> tuple[float, float]:
    """The accuracy on held-out records, and that of the trivial guess."""
    keras.utils.set_random_seed(0)
    dataset = recordmill.load(folder)
    read = partial(dataset.to_tensorflow, features=["image/encoded"], label=LABEL, image_size=SIZE)

    image = keras.Input([*SIZE, 3], dtype="uint8", name="image")
    hidden = layers.Rescaling(1 / 128, offset=-1)(image)
    for filters in (8, 16):
        hidden = layers.Conv2D(filters, 3, strides=2, activation="relu")(hidden)
    model = keras.Model({"image": image}, layers.Dense(3, "softmax")(layers.Flatten()(hidden)))
    model.compile(
        keras.optimizers.Adam(0.01), "sparse_categorical_crossentropy", metrics=["accuracy"]
    )
    model.fit(read("train", shuffle=True, seed=0), epochs=6, shuffle=False, verbose=2)

    commonest = dataset.to_pandas("test")[LABEL].value_counts(normalize=True).max()
    return model.evaluate(read("test"), verbose=0)[1], commonest


if __name__ == "__main__":
    print("accuracy {:.2f}, against {:.2f} for the commonest label".format(*train(sys.argv[1])))

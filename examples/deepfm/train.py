r"""A small DeepFM: a linear term, pairwise products and a network, over the same 39 fields.

recordmill convert --spec examples/deepfm/spec.yaml \
    --splits train=0.8,valid=0.2 --output out/deepfm
python examples/deepfm/train.py out/deepfm
"""

import sys

import keras
from keras import layers, ops

import recordmill

FIELDS, IDS, WIDTH = 39, 100_000, 4


def deepfm() -> keras.Model:
    ids, values = (
        keras.Input([FIELDS], dtype="int64", name="ids"),
        keras.Input([FIELDS], name="values"),
    )
    # Most ids occur only once, so a penalty keeps the model from learning them by heart.
    table = layers.Embedding(IDS, 1 + WIDTH, "zeros", keras.regularizers.L1(0.001))
    weighted = table(ids) * ops.expand_dims(values, -1)
    linear, factors = ops.sum(weighted[..., :1], axis=1), weighted[..., 1:]
    pairs = ops.square(ops.sum(factors, axis=1)) - ops.sum(ops.square(factors), axis=1)
    deep = layers.Dense(1)(layers.Dense(16, "tanh")(layers.Flatten()(factors)))
    logit = linear + ops.sum(pairs, axis=1, keepdims=True) / 2 + deep
    return keras.Model({"ids": ids, "values": values}, ops.sigmoid(logit))


def train(folder: str) -> tuple[float, float]:
    """The accuracy on held-out records, and that of the trivial guess."""
    keras.utils.set_random_seed(0)
    dataset, pairs = recordmill.load(folder), ["ids", "values"]
    # Every row has 39 pairs, so both lists are read as dense tensors.
    training = dataset.to_tensorflow(
        "train", 64, features=pairs, label="label", shuffle=True, seed=0
    )
    held_out = dataset.to_tensorflow("valid", 64, features=pairs, label="label")

    model = deepfm()
    model.compile(keras.optimizers.SGD(0.3), "binary_crossentropy", metrics=["accuracy"])
    model.fit(training, epochs=8, shuffle=False, verbose=2)

    commonest = dataset.to_pandas("valid")["label"].value_counts(normalize=True).max()
    return model.evaluate(held_out, verbose=0)[1], commonest


if __name__ == "__main__":
    print("accuracy {:.2f}, against {:.2f} for the commonest label".format(*train(sys.argv[1])))

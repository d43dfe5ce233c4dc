"""Batches for a language model: tokens, the tokens that follow them, and weights."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from recordmill.dataset.numpy_batches import Arrays, RaggedArray
from recordmill.schemas.errors import DataError, UsageError
from recordmill.schemas.layout import Layout

TOKENS, EOS = "token_id", b"<eos>"
LmBatch = tuple[np.ndarray, np.ndarray, np.ndarray]


def token_feature(layouts: Sequence[Layout], name: str | None) -> str:
    """The feature called `name`; by default `token_id`, or else the only one that could be it."""
    fitting = [
        each
        for each in layouts
        if each.type == "int64" and (each.is_single if each.sequence else not each.is_single)
    ]
    names = [each.name for each in fitting]
    if (name or TOKENS) in names:
        return name or TOKENS
    likely = [each.name for each in fitting if each.sequence] or names
    if name is None and len(likely) == 1:
        return likely[0]
    raise UsageError(
        f"lm_batches needs an int64 feature with one token a step, and {name or TOKENS} is none. "
        + (f"Pass tokens= one of: {', '.join(names)}." if names else "This dataset has none.")
    )


def choose_eos(vocabulary: bytes | None, eos: int | None, prefix_label: bool) -> int:
    lines = vocabulary.removesuffix(b"\n").split(b"\n") if vocabulary else []
    words = [line.removesuffix(b"\r") for line in lines]
    if eos is None and EOS not in words:
        raise UsageError(
            "lm_batches needs the end-of-sequence id, and the dataset has no vocab.txt with a "
            "line <eos>. Pass the id as eos=."
        )
    eos = words.index(EOS) if eos is None else eos
    if prefix_label and len(words) - 1 > eos:
        raise UsageError(
            f"prefix_label gives classes the ids from {eos + 1}, after eos, but the vocabulary "
            f"has ids up to {len(words) - 1}. Use a vocabulary that ends with <eos>."
        )
    return eos


def lm_batches(
    batches: Iterable[Arrays], tokens: str, label: str | None, steps: int, eos: int
) -> Iterator[LmBatch]:
    for batch in batches:
        ids = as_ragged(batch[tokens])
        prefixes = None if label is None else class_tokens(as_ragged(batch[label]), ids, eos)
        yield shifted(ids, prefixes, steps, eos)


def as_ragged(array: np.ndarray | RaggedArray) -> RaggedArray:
    if isinstance(array, np.ndarray):
        return RaggedArray(array.ravel(), np.arange(len(array) + 1) * array[0].size)
    if isinstance(array.values, RaggedArray):
        return RaggedArray(array.values.values, array.values.offsets[array.offsets])
    return array


def class_tokens(classes: RaggedArray, ids: RaggedArray, eos: int) -> np.ndarray:
    if (np.diff(classes.offsets) != 1).any() or classes.values.min() < 0:
        raise DataError(
            "prefix_label needs one class of 0 or more in every record, and a record has none. "
            "Convert with `required: true` and `min: 0` on that feature."
        )
    if (largest := ids.values.max(initial=eos)) > eos:
        raise DataError(
            f"prefix_label gives classes the ids from {eos + 1}, after eos, but a record has the "
            f"token {largest}. Pass an eos that no token exceeds."
        )
    return eos + 1 + classes.values


def shifted(ids: RaggedArray, prefixes: np.ndarray | None, steps: int, eos: int) -> LmBatch:
    lead = int(prefixes is not None)
    lengths = np.diff(ids.offsets)[:, None]
    padded = np.full((len(lengths), steps + 1), eos, np.int64)
    places = np.arange(steps + 1 - lead)
    is_token = places < lengths
    padded[:, lead:][is_token] = ids.values[(ids.offsets[:-1, None] + places)[is_token]]
    if prefixes is not None:
        padded[:, 0] = prefixes
    weights = (np.arange(steps) < lengths + lead).astype(np.float32)
    return padded[:, :-1].copy(), padded[:, 1:].copy(), weights

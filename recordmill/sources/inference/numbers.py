"""Which type a column of numbers gets. The rule is the same for every format."""

from typing import Literal

# A type that this share of a column's values has wins, and the other values become rejects.
NUMERIC_SHARE = 0.99


def number_type(
    decimals: int, wholes: int, bigs: int, huges: int
) -> Literal["int64", "float", "bytes"]:
    """From counts of values like 0.5, like 3.0, whole and beyond 2^24, and beyond int64."""
    if huges and not decimals:
        return "bytes"  # ids, whose digits no number type would keep
    # Ids that were saved as floats would merge in a float32.
    return "float" if decimals or (wholes and not bigs) else "int64"

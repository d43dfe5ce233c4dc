"""Scaling numbers by what `train` shows of them."""

import json
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import reduce
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field

from recordmill.core.batch import Batch
from recordmill.core.passing import UNTYPED, Untyped, Wide, shape_of
from recordmill.core.ragged import number_array, numbers_of, presence
from recordmill.core.step import Analyzer, RowStep
from recordmill.schemas.errors import DataError, UsageError, show
from recordmill.schemas.feature import Features
from recordmill.schemas.manifest import STEP_FILES
from recordmill.steps.chosen import OnFeatures
from recordmill.steps.nesting import values_in, with_columns, with_values
from recordmill.storage import files

LARGEST = 1e140  # whose square, many times over, a float64 still holds


class Moments(NamedTuple):
    """Fractions add up exactly, and so to the same in any order."""

    values: int = 0
    total: Fraction = Fraction()
    squares: Fraction = Fraction()
    low: float = math.inf
    high: float = -math.inf

    @staticmethod
    def of(numbers: np.ndarray) -> "Moments":
        if not (count := len(numbers)):
            return Moments()
        centre = float(np.median(numbers[:: count // 100 + 1]))
        rest, at = numbers - centre, Fraction(centre)
        total, squares = Fraction(float(rest.sum())), Fraction(float(np.square(rest).sum()))
        squares += 2 * at * total + count * at**2
        return Moments(
            count, total + count * at, squares, float(numbers.min()), float(numbers.max())
        )

    def joined(self, other: "Moments") -> "Moments":
        sums = self.values + other.values, self.total + other.total, self.squares + other.squares
        return Moments(*sums, min(self.low, other.low), max(self.high, other.high))

    def scale(self, method: str) -> dict[str, float]:
        mean = self.total / self.values
        deviation = math.sqrt(max(float(self.squares / self.values - mean**2), 0))
        shift, span = (mean, deviation) if method == "zscore" else (self.low, self.high - self.low)
        return {"subtract": float(shift), "divide_by": span or 1.0}


class Scale(OnFeatures, Analyzer):
    """Subtract one number and divide by another. The values in lists share one scale."""

    title = "scale"
    refused = "bytes", "numbers. Declare it as float, or leave it out"

    method: Literal["zscore", "minmax"] = Field("zscore", description="What train is brought to.")

    @property
    def path(self) -> str:
        return f"{STEP_FILES}/scale-{self.place.ordinal}.json"

    def gives(self, features: Features) -> Features:
        return {**features} | {
            name: UNTYPED if isinstance(each, Untyped) else Wide(type="float", **shape_of(each))
            for name, each in self.chosen(features).items()
        }

    def observe(self, batch: Batch) -> Iterator[tuple[int, dict[str, Moments]]]:
        found = {}
        for name, column in self.columns(batch):
            numbers = numbers_of(values := values_in(column)).astype(np.float64, copy=False)
            numbers = numbers[presence(values) & np.isfinite(numbers)]
            if np.abs(numbers).max(initial=0) > LARGEST:
                raise DataError(f"scale: {show(name)} has values past {LARGEST}. Filter them out.")
            found[name] = Moments.of(numbers)
        yield 0, found

    def merge(self, partials: Sequence[dict[str, Moments]]) -> dict[str, Moments]:
        return {name: reduce(Moments.joined, [p[name] for p in partials]) for name in partials[0]}

    def learned_paths(self) -> Collection[str]:
        return [self.path]

    def finish(self, parts: Sequence[dict[str, Moments]]) -> Mapping[str, bytes]:
        # With no rows at all, the job fails later, and then says what became of them.
        moments = parts[0] if parts else {}
        for name in (name for name, each in moments.items() if not each.values):
            raise DataError(
                f"scale: {show(name)} has no values in train to learn from. Give it a default, or "
                "leave it out of the step."
            )
        scales = {name: each.scale(self.method) for name, each in moments.items()}
        return {
            self.path: json.dumps({"method": self.method, "features": scales}, indent=1).encode()
        }

    def check_learned(self, folder: str) -> None:
        saved = json.loads(files.read(f"{folder}/{self.path}"))
        for name in self.needs(self.place.features):
            if name not in saved["features"] or saved["method"] != self.method:
                raise UsageError(
                    f"reuse: {folder}/{self.path} has no {self.method} scale for {show(name)}. Use "
                    f"the steps of {folder}/spec.yaml."
                )

    def load(self, folder: str) -> RowStep:
        return Rescale(
            step=self, scales=json.loads(files.read(f"{folder}/{self.path}"))["features"]
        )


class Rescale(RowStep):
    step: Scale
    scales: dict[str, dict[str, float]]

    def apply(self, batch: Batch) -> Iterator[Batch]:
        columns = {}
        for name, column in self.step.columns(batch):
            values, scale = values_in(column), self.scales.get(name, {})
            with np.errstate(all="ignore"):  # a null's place may hold anything
                numbers = (numbers_of(values) - scale.get("subtract", 0.0)) / scale.get(
                    "divide_by", 1
                )
            columns[name] = with_values(column, number_array(numbers, presence(values)))
        yield with_columns(batch, columns)

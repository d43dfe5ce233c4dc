"""The spec, taken apart into what each part of a job needs."""

from recordmill.core.source import Reading
from recordmill.schemas.formats import DEFAULT_FORMAT, FORMATS, WIDE_SERIES, Format
from recordmill.schemas.spec import Spec, input_features


def format_of(spec: Spec) -> Format:
    if spec.windows and spec.windows.layout == "wide":
        return WIDE_SERIES
    return FORMATS[spec.source.format or DEFAULT_FORMAT]


def reading_of(spec: Spec) -> Reading:
    return Reading(
        options=spec.source,
        declared=spec.features,
        for_steps={n: f for n, f in input_features(spec).items() if spec.features.get(n) is not f},
        exclude=spec.exclude,
        own={key: getattr(spec, key) for key in format_of(spec).own_keys},
        seed=spec.seed,
        workers=spec.workers,
        tolerates_rejects=bool(spec.max_rejects),
        keeps_files_apart=bool(spec.shard_by),
        hashes_rows=bool(spec.splits and not spec.split_key and not spec.windows),
    )


def with_reading(spec: Spec, reading: Reading) -> Spec:
    """The spec with what its source has filled in."""
    found = {"source": reading.options, "features": dict(reading.declared), **reading.own}
    return spec.model_copy(update=found)

"""The features of an image dataset: those of every image, its label, and a CSV's columns."""

import posixpath
import re
from dataclasses import replace

from recordmill.core.columns import column_index
from recordmill.core.source import Reading, Resolved
from recordmill.schemas.errors import UsageError, counted, show, suggest
from recordmill.schemas.feature import Feature
from recordmill.sources.images.catalog import DECIMAL, Catalog
from recordmill.sources.images.labels import LabelTable, image_options
from recordmill.sources.images.rows import CLASS_TEXT, ENCODED, FILE_FEATURES, LABEL


def column_names(table: LabelTable | None) -> list[str]:
    return [*FILE_FEATURES, LABEL, CLASS_TEXT, *(table.others if table else ())]


def readers_of(reading: Reading, column: str) -> dict[str, Feature]:
    features = reading.declared.items()
    return {name: each for name, each in features if column in each.input_columns(name)}


def has_class_names(reading: Reading, catalog: Catalog) -> bool:
    """Whether labels are numbered by sorted name. A label declared as a list or float is not."""
    is_plain = all(f.type == "int64" and not f.is_list for f in readers_of(reading, LABEL).values())
    if not is_plain or catalog.label_type() is None:
        return False
    # Where most labels are numbers, asking for their text says that the others are no mistakes.
    has_words = not all(map(DECIMAL.fullmatch, catalog.classes()))
    return catalog.label_type() == "bytes" or (has_words and bool(readers_of(reading, CLASS_TEXT)))


def complete(reading: Reading, catalog: Catalog) -> Resolved:
    """Add the features that the spec leaves unsaid. One that has the image itself is complete."""
    refuse_unknown_columns(reading, catalog)
    features, warnings = dict(reading.declared), doubts(reading, catalog)
    if not readers_of(reading, ENCODED):
        usual = FILE_FEATURES | label_features(reading, catalog)
        others = catalog.table.others if catalog.table else []
        used = {c.casefold() for n, each in features.items() for c in each.input_columns(n)}
        wanted = [
            name for name in others if name.casefold() not in used and name not in reading.exclude
        ]
        if catalog.table and wanted:
            inferred = catalog.table.infer(wanted)
            reading = replace(reading, options=inferred.reading.options)
            usual, warnings = (
                {**usual, **inferred.reading.declared},
                [*warnings, *inferred.warnings],
            )
        kept = {name: each for name, each in usual.items() if name in features or name not in used}
        features = kept | features
    images = image_options(reading).model_copy(update={"layout": catalog.layout})
    reading = replace(reading, declared=features, own={**reading.own, "images": images})
    return Resolved(reading, describe(reading, catalog), warnings)


def label_features(reading: Reading, catalog: Catalog) -> dict[str, Feature]:
    kind = catalog.label_type()
    if has_class_names(reading, catalog):
        required = not any(each.may_be_absent for each in readers_of(reading, LABEL).values())
        return {LABEL: Feature(type="int64"), CLASS_TEXT: Feature(type="bytes", required=required)}
    is_expected = catalog.table.label if catalog.table else catalog.label_files
    return {LABEL: Feature(type=kind or "int64")} if kind or is_expected else {}


def refuse_unknown_columns(reading: Reading, catalog: Catalog) -> None:
    own, in_table = column_names(None), catalog.table.names if catalog.table else []
    for name, feature in reading.features.items():
        for column in feature.input_columns(name):
            is_known = column in own or column_index(in_table, column) is not None
            if not is_known:
                raise UsageError(
                    f"images have no column {show(column)}.{suggest(column, own + in_table)} "
                    f"There are {', '.join(own + in_table)}; images.labels can name a CSV of more."
                )
            if column == ENCODED and (feature.type != "bytes" or feature.is_list):
                raise UsageError(
                    f"feature {name}: {ENCODED} is one value of bytes. Declare {{type: bytes}}."
                )


def describe(reading: Reading, catalog: Catalog) -> list[str]:
    names = " and ".join(posixpath.basename(file.path) for file in catalog.label_files)
    notes = [f"images as {catalog.layout}" + (f" with labels in {names}" if names else "")]
    if catalog.table:
        table = catalog.table
        roles = {"path": table.path, "label": table.label, "split": table.split}
        notes += [f"{role} column {show(name)}" for role, name in roles.items() if name]
    if has_class_names(reading, catalog):
        count = len(catalog.classes())
        return [*notes, f"{count:,} classes" if count > 1 else "1 class"]
    if catalog.label_type():
        return [*notes, "labels kept as they are"]
    return [*notes, "no labels" if names else "no labels (images.labels can name a CSV of them)"]


def doubts(reading: Reading, catalog: Catalog) -> list[str]:
    classes = catalog.classes() if has_class_names(reading, catalog) else []
    if len(classes) == 1 and not catalog.label_files:
        return [
            f"every image is of the one class {show(classes[0])}. If that folder is no class, "
            "name it as the input."
        ]
    words = [name for name in classes if not DECIMAL.fullmatch(name)]
    if words and all(DECIMAL.fullmatch(part) for name in words for part in re.split("[ ,]+", name)):
        return [
            f"labels like {show(words[0])} are taken for class names. For several numbers an "
            f'image, declare {LABEL}: {{type: int64, separator: " "}} with their separator.'
        ]
    if 0 < len(words) < len(classes) / 2 and not readers_of(reading, CLASS_TEXT):
        return [
            f"most classes are numbers, but because of {counted(len(words), 'name')} like "
            f"{show(words[0])} all are numbered by sorted name. labels.txt gives the order."
        ]
    return []

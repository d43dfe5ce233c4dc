"""Numbers like `100.071` between semicolons, where a point often marks the thousands."""

import re
from collections.abc import Sequence

from recordmill.core.columns import column_index
from recordmill.schemas.errors import first_few, show
from recordmill.sources.csv.layout import CsvLayout
from recordmill.sources.csv.sample import NOT_A_VALUE

GROUPED_OR_SHORT = re.compile(r"[-+]?([1-9]\d{0,2}(\.\d{3})?|0)")


def doubts_about_points(layouts: Sequence[CsvLayout], floats: Sequence[str]) -> list[str]:
    """A warning, unless a sampled cell of these columns shows that points are decimal."""
    cells = {name: sampled_values(layouts, name) for name in floats}
    pointed = {name: own for name, own in cells.items() if any("." in cell for cell in own)}
    if not pointed or not all(GROUPED_OR_SHORT.fullmatch(c) for o in pointed.values() for c in o):
        return []
    example = next(cell for own in pointed.values() for cell in own if "." in cell)
    return [
        f"In {first_few([*pointed])}, the point of a cell like {show(example)} is read as a "
        'decimal mark. If it marks thousands, use --decimal "," --thousands ".". If it is a '
        'decimal mark, --decimal "." ends this warning.'
    ]


def sampled_values(layouts: Sequence[CsvLayout], name: str) -> list[str]:
    places = ((each.sample, column_index(each.names, name)) for each in layouts)
    cells = (
        row[at].strip() for rows, at in places if at is not None for row in rows if at < len(row)
    )
    return [cell for cell in cells if cell.lower() not in NOT_A_VALUE]

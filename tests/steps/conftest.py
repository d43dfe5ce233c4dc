import json

import pytest


@pytest.fixture
def prepared(convert, write):
    """Convert rows, given as CSV text or as dicts, with steps. Return the dataset's folder."""

    def run(rows, *steps, features=None, **options):
        if isinstance(rows, list):
            rows = write("".join(json.dumps(row) + "\n" for row in rows), "rows.jsonl")
        path = write(rows) if isinstance(rows, str) else rows
        return convert(path, {"features": features or {}, "steps": list(steps)}, **options)

    return run

"""Rewrites metadata.json with today's list of formats."""

import json
from pathlib import Path

from recordmill.schemas.formats import FORMATS, format_names

METADATA = Path(__file__).with_name("metadata.json")


def current_metadata() -> str:
    metadata = json.loads(METADATA.read_text())
    [entry] = [each for each in metadata["parameters"] if each["name"] == "format"]
    entry["helpText"] = f"{format_names()}. Detected when left out."
    entry["regexes"] = [f"^({'|'.join(FORMATS)})$"]
    return json.dumps(metadata, indent=2) + "\n"


if __name__ == "__main__":
    METADATA.write_text(current_metadata())

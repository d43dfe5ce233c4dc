"""Each key, flag and public name has a row in the table of its own place in the docs.

A table says which place it describes in its first heading, such as "key of `windows`".
"""

import re
from collections import defaultdict

import pytest

from tests.conftest import ROOT
from tests.test_public_surface import surface

MEASUREMENTS = ("benchmarks.md", "scale.md")  # whose tables define nothing
PAGES = {p.name: p.read_text() for p in (ROOT / "docs").glob("*.md") if p.name not in MEASUREMENTS}
SURFACE = surface()
SPEC_TABLES = {"": "top-level key", "features": "key of a feature", "steps": "step"}
MANIFEST = "key of the manifest"


def cells_of(row):
    return [cell.strip() for cell in re.split(r"(?<!\\)\|", row)[1:-1]]


def code_in(text):
    return re.findall(r"`([^`]+)`", text)


def read_tables(pages):
    """{first heading: {name in the first column: its row, as {heading: cell}}}."""
    tables = defaultdict(dict)
    for table in re.findall(r"(?m)(?:^\|.*\n)+", "\n".join(pages.values())):
        headings, _, *rows = map(cells_of, table.splitlines())
        for cells in rows:
            for name in re.findall(r"`([-\w]+)(?:[ (][^`]*)?`", cells[0]):
                tables[headings[0]][name] = dict(zip(headings, cells, strict=True))
    return tables


def place_of_spec_key(path):
    *_, section, key = ["", *path]
    # A join takes the keys of `source`, and its table lists only those that it adds.
    if section == "join" and f"spec source.{key}" in SURFACE and key != "paths":
        section = "source"
    return SPEC_TABLES.get(section, f"key of `{section}`"), key, []


def place_of_manifest_key(path):
    if path[0] == "partitions" and path[1:] and f"manifest {path[1]}" in SURFACE:
        path = path[1:]  # a partition has the keys of a whole dataset
    if path[0] == "steps" and path[1:]:
        return "key of a step's counts", path[1], []
    return MANIFEST, path[0], path[1:]


def place_of(line):
    """The table and the row for a line of the public surface, and the code that the row shows."""
    kind, _, rest = line.partition(" ")
    if kind in ("spec", "manifest"):
        dotted, _, value = rest.partition(": ")
        path = [key for key in dotted.split(".") if key != "*"]
        table, row, shown = (place_of_spec_key if kind == "spec" else place_of_manifest_key)(path)
        return table, row, shown + [value] * bool(value.strip())
    if kind == "flag":
        command, flag = rest.split()
        is_job = command in ("convert", "infer", "validate")
        return ("option", flag, []) if is_job else ("command", command, [flag])
    if kind == "python":
        owner, _, name = rest.partition("(")[0].rpartition(".")
        return f"member of `{owner}`" if owner else "public name", name, []
    return {"command": "command", "reject": "key of a reject"}[kind], rest, []


# These have no table, and stand in a sentence of their page.
IN_PROSE = {
    "command recordmill": ("cli.md", "`recordmill --version`"),
    "flag recordmill --version": ("cli.md", "`recordmill --version`"),
    "python ragged.values": ("reading.md", "`values[offsets[i]:offsets[i + 1]]`"),
    "python ragged.offsets": ("reading.md", "`values[offsets[i]:offsets[i + 1]]`"),
}
PLACES = {line: place_of(line) for line in SURFACE if line not in IN_PROSE}


def undocumented(pages):
    tables = read_tables(pages)

    def is_documented(table, name, shown):
        if name not in tables[table]:
            return False
        codes = code_in(" ".join(tables[table][name].values()))
        return set(shown) <= {word for code in codes for word in code.split()}

    return [line for line, place in PLACES.items() if not is_documented(*place)] + [
        line for line, (page, code) in IN_PROSE.items() if code not in pages[page]
    ]


def test_everything_public_is_documented_at_its_place():
    assert undocumented(PAGES) == []


def test_the_tables_list_nothing_that_does_not_exist():
    real, tables = {(table, name) for table, name, _ in PLACES.values()}, read_tables(PAGES)
    listed = {(table, name) for table, _ in real for name in tables[table]}
    assert listed - real == set()


@pytest.mark.parametrize("command", ["infer", "validate"])
def test_the_table_of_options_says_which_of_them_a_command_takes(command):
    options = read_tables(PAGES)["option"]
    taken = {line.split()[2] for line in SURFACE if line.startswith(f"flag {command} ")}
    assert {flag for flag, row in options.items() if row[f"`{command}`"]} == taken


@pytest.mark.parametrize(
    ("page", "row", "missed"),
    [
        ("steps.md", "`min_count`", "spec steps.*.vocabulary.min_count"),  # tokenize has one too
        ("images.md", "`format`", "spec images.reencode.format"),
        ("spec.md", "`seed`", "spec seed"),
        ("cli.md", "`--force`", "flag convert --force"),
        ("output.md", "`overlap`", "manifest overlap"),
        ("reading.md", "`cardinalities`", "python Dataset.cardinalities"),
    ],
)
def test_a_removed_row_is_missed_though_its_name_stands_elsewhere(page, row, missed):
    shorter, removed = re.subn(rf"(?m)^\| {row} \|.*\n", "", PAGES[page])
    assert removed == 1
    assert missed in undocumented(PAGES | {page: shorter})

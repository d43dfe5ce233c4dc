import ast

from tests.conftest import ROOT

LAYERS = ["recordmill", "pipelines", "transforms", "formats", "schemas"]


def imports_of(layer):
    for path in (ROOT / layer).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((path, alias.name.split(".")) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((path, [*node.module.split("."), alias.name]) for alias in node.names)


def test_imports_point_down():
    upward = [
        (path, name)
        for rank, layer in enumerate(LAYERS[1:], 1)
        for path, name in imports_of(layer)
        if name[0] == "recordmill" and not set(name[1:2]) & set(LAYERS[rank:])
    ]
    assert upward == []


def test_formats_and_schemas_do_without_beam():
    outside = {name[0] for layer in ("formats", "schemas") for _, name in imports_of(layer)}
    assert "pyarrow" in outside and not outside & {"apache_beam", "tensorflow"}

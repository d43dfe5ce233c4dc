import ast

from tests.conftest import ROOT

# Documented despite the underscore: by NamedTuple, by `os`, and by numba's guide to extensions.
PUBLIC = {"_replace", "_asdict", "_fields", "_make", "_exit", "_getvalue"}


def private_names(source):
    """The attributes, keywords and imports with one leading underscore that the code lacks."""
    used, own = set(), set()
    for node in ast.walk(ast.parse(source)):
        match node:
            case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                own.add(name)
            case ast.Attribute(value=ast.Name(id="self"), attr=name, ctx=ast.Store()):
                own.add(name)
            case ast.Attribute(attr=name) | ast.keyword(arg=str(name)):
                used.add(name)
            case ast.alias(name=name) | ast.ImportFrom(module=str(name)):
                used.update(name.split("."))
            case ast.Call(
                func=ast.Name(id="getattr" | "setattr"), args=[_, ast.Constant(name), *_]
            ):
                used.add(name)
    return {name for name in used - own - PUBLIC if name[0] == "_" and not name.endswith("__")}


def test_private_names_are_found_however_they_are_reached():
    source = "from a._b import _c\nx._d = f(_e=getattr(x, '_f'))\nself._own = x._replace().__doc__"
    assert private_names(source) == {"_b", "_c", "_d", "_e", "_f"}


def test_only_compat_uses_private_names():
    layers = [each.parent for each in ROOT.glob("recordmill/*/__init__.py")]
    paths = [path for layer in layers if layer.name != "compat" for path in layer.rglob("*.py")]
    paths += ROOT.glob("recordmill/*.py")
    assert ROOT / "recordmill/pipelines/runners/flags.py" in paths
    assert {path: names for path in paths if (names := private_names(path.read_text()))} == {}

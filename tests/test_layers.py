"""Imports between folders go one way, and only two folders build Beam graphs."""

import ast

from tests.conftest import ROOT

PACKAGE = ROOT / "recordmill"
LAYERS = [
    *("cli", "pipelines", "transforms", "dataset", "quality", "steps", "sources", "records"),
    *("core", "storage", "kernels", "compat", "schemas"),
]
LINKED = ["pipelines", "transforms", "schemas"]
ENTRY_POINT = PACKAGE / "pipelines/convert.py"


def imports_of(layer):
    """Each file, with the module and the name that it imports."""
    for path in (PACKAGE / layer).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((path, alias.name.split("."), None) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((path, node.module.split("."), alias.name) for alias in node.names)


def test_every_folder_is_a_layer_and_three_are_links():
    folders = [path.parent for path in PACKAGE.glob("*/__init__.py")]
    assert {folder.name for folder in folders} == set(LAYERS)
    assert {each.resolve() for each in folders if each.is_symlink()} == {
        ROOT.resolve() / name for name in LINKED
    }


def test_imports_point_down():
    upward = [
        (path, module)
        for rank, layer in enumerate(LAYERS)
        for path, module, name in imports_of(layer)
        if module[0] == "recordmill" and name and path != ENTRY_POINT
        if [*module, name][1] not in [*LAYERS[rank:], "__version__"]
    ]
    assert upward == []


def test_an_editor_finds_each_module_where_its_name_says():
    modules = {tuple(module) for layer in LAYERS for _, module, _ in imports_of(layer)}
    places = [ROOT.joinpath(*module) for module in modules if module[0] == "recordmill"]
    assert len(places) > 100
    assert [p for p in places if not p.is_dir() and not p.with_suffix(".py").exists()] == []


def test_only_pipelines_and_transforms_build_beam_graphs():
    def layers_that_import(is_meant):
        return {layer for layer in LAYERS if any(is_meant(*i[1:]) for i in imports_of(layer))}

    # The two others use Beam's clients for object stores, and its private parts.
    assert layers_that_import(lambda module, _: module[0] == "apache_beam") <= {
        *("pipelines", "transforms", "storage", "compat")
    }
    assert layers_that_import(lambda module, _: module == ["apache_beam"]) == {
        *("pipelines", "transforms")
    }
    assert layers_that_import(lambda module, _: module[0] == "tensorflow") == {
        *("transforms", "dataset")
    }


def test_only_compat_reaches_into_tf_transform():
    imports = [each for layer in LAYERS for each in imports_of(layer)]
    assert {
        (".".join(module), name)
        for path, module, name in imports
        if module[0] in ("tensorflow_transform", "tfx_bsl") and path != PACKAGE / "compat/tft.py"
    } == {
        ("tensorflow_transform", "TFTransformOutput"),
        ("tfx_bsl.public.tfxio", "TensorAdapter"),
        ("tfx_bsl.public.tfxio", "TensorAdapterConfig"),
    }
    # Only a job with a transform may pay for importing TensorFlow.
    users = {path for path, module, name in imports if [*module, name][1:3] == ["compat", "tft"]}
    assert {path.parent for path in users} == {PACKAGE / "transforms/tft"}

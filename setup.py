"""Installs the five source folders as one package, `recordmill`."""

from setuptools import find_packages, setup

LAYERS = ["pipelines", "transforms", "formats", "schemas"]

setup(
    package_dir={"recordmill": "recordmill"} | {f"recordmill.{layer}": layer for layer in LAYERS},
    packages=[
        *find_packages(include=["recordmill", "recordmill.*"]),
        *(
            f"recordmill.{package}"
            for layer in LAYERS
            for package in find_packages(include=[layer, f"{layer}.*"])
        ),
    ],
    package_data={"": ["py.typed", "*.jinja", "*.css", "*.js"]},
)

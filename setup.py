"""`recordmill/` has links to `pipelines/`, `transforms/` and `schemas/`, which are followed."""

from setuptools import find_packages, setup

setup(
    packages=find_packages(include=["recordmill", "recordmill.*"]),
    package_data={"": ["py.typed", "*.jinja", "*.css", "*.js"]},
)

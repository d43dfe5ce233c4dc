"""What decides whether a dataset is up to date."""

import hashlib
import json
from functools import cache
from importlib import metadata

from recordmill.schemas.manifest import FORMAT_VERSION, MANIFEST
from recordmill.schemas.section import with_files
from recordmill.schemas.spec import RUN_KEYS, Spec, spec_data
from recordmill.storage import files
from recordmill.storage.listing import Listing

LIBRARIES = ["recordmill", "apache-beam", "pyarrow", "numpy", "numba", "pillow", "deflate"]


def make_fingerprint(spec: Spec, listing: Listing) -> str:
    """A digest of the inputs' paths, sizes and times, the spec, and the files that it names."""
    content = spec_data(with_files(spec, content_digest))
    data = {key: value for key, value in content.items() if key not in RUN_KEYS}
    # The listing says which files were meant, however they were named.
    data["source"]["paths"] = sorted(spec.source.paths)
    return digest(json.dumps([FORMAT_VERSION, data, listing.files], sort_keys=True).encode())


def content_digest(path: str) -> str:
    if files.info(path):
        return digest(files.read(path))
    if files.info(f"{path}/{MANIFEST}"):
        return digest(files.read(f"{path}/{MANIFEST}"))
    inside = [(file.path[len(path) :], digest(files.read(file.path))) for file in files.walk(path)]
    return digest(json.dumps(inside).encode())


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


@cache
def library_versions() -> dict[str, str]:
    return {name: version_of(name) for name in LIBRARIES}


def version_of(name: str) -> str:
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return "unknown"

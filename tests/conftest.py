import gc
import itertools
import os
from pathlib import Path

import pytest

import recordmill
from tests.sizes import units_of

# Set before numba or TensorFlow is imported, and inherited by every process a test starts.
os.environ["NUMBA_BOUNDSCHECK"] = "1"
os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
os.environ["NO_GCE_CHECK"] = "true"
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="module", autouse=True)
def quick_collections():
    """Going over the objects of TensorFlow and Beam again and again took a fifth of each job."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(10_000)


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(os.environ.get("RECORDMILL_PUBLIC_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"the public data files are not in {folder}; set RECORDMILL_PUBLIC_DATA")
    return folder


@pytest.fixture(scope="session")
def examples():
    return ROOT / "examples"


@pytest.fixture
def convert(tmp_path):
    """`recordmill.convert` into a new folder, which is returned, with a chosen unit size."""
    names = (tmp_path / "datasets" / str(number) for number in itertools.count())

    def run(inputs=None, spec=None, output=None, unit_bytes=None, **options):
        output = output or next(names)
        with units_of(unit_bytes):
            recordmill.convert(inputs, output, spec=spec, **options)
        return output

    return run


@pytest.fixture
def write(tmp_path):
    """Write text or bytes to a file below `tmp_path`, and return its path."""

    def to_file(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return to_file

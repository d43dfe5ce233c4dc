"""Turn raw training data into validated, sharded TFRecord datasets."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0"

# Names load on first use: Beam takes seconds to import, and reading a dataset does not need it.
_HOMES = {
    "convert": "recordmill.pipelines.api",
    "infer": "recordmill.pipelines.api",
    "load": "recordmill.dataset.dataset",
    "Dataset": "recordmill.dataset.dataset",
    "Spec": "recordmill.schemas.spec",
    "Batch": "recordmill.core.batch",
    "ReadInputs": "recordmill.pipelines.read_inputs",
    "FromRows": "recordmill.pipelines.from_rows",
    "Validate": "recordmill.pipelines.read_inputs",
    "AssignSplits": "recordmill.pipelines.read_inputs",
    "EncodeExamples": "recordmill.pipelines.encode_examples",
    "WriteDataset": "recordmill.pipelines.write_dataset",
    "RecordmillError": "recordmill.schemas.errors",
    "DataError": "recordmill.schemas.errors",
    "UsageError": "recordmill.schemas.errors",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from recordmill.core.batch import Batch as Batch
    from recordmill.dataset.dataset import Dataset as Dataset
    from recordmill.dataset.dataset import load as load
    from recordmill.pipelines.api import convert as convert
    from recordmill.pipelines.api import infer as infer
    from recordmill.pipelines.encode_examples import EncodeExamples as EncodeExamples
    from recordmill.pipelines.from_rows import FromRows as FromRows
    from recordmill.pipelines.read_inputs import AssignSplits as AssignSplits
    from recordmill.pipelines.read_inputs import ReadInputs as ReadInputs
    from recordmill.pipelines.read_inputs import Validate as Validate
    from recordmill.pipelines.write_dataset import WriteDataset as WriteDataset
    from recordmill.schemas.errors import DataError as DataError
    from recordmill.schemas.errors import RecordmillError as RecordmillError
    from recordmill.schemas.errors import UsageError as UsageError
    from recordmill.schemas.spec import Spec as Spec


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'recordmill' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]

"""The undocumented parts of tf.Transform, with which a transform is analyzed and applied.

Its documented analysis has TensorFlow open the job's output, which fails on an object store. So
there is no other way to take, and a release that lacks one of these names is refused.
"""

from tensorflow_transform import __version__

from recordmill.schemas.errors import UsageError

TESTED_VERSION = "1.21.0"

try:
    from tensorflow_transform.analyzer_nodes import VocabularyOrderAndWrite
    from tensorflow_transform.annotators import clear_asset_annotations, get_asset_annotations
    from tensorflow_transform.beam.analysis_graph_builder import build as build_plan
    from tensorflow_transform.beam.analyzer_impls import maybe_add_empty_vocabulary_dummy
    from tensorflow_transform.beam.beam_nodes import (
        ApplySavedModel,
        CreateSavedModel,
        ExtractInputForSavedModel,
    )
    from tensorflow_transform.beam.common import ConstructBeamPipelineVisitor
    from tensorflow_transform.graph_context import TFGraphContext
    from tensorflow_transform.graph_tools import get_analyzers_fingerprint
    from tensorflow_transform.impl_helper import (
        METADATA_DIR_NAME,
        trace_and_write_v2_saved_model,
        trace_preprocessing_function,
    )
    from tensorflow_transform.nodes import Traverser
    from tensorflow_transform.saved.saved_transform_io_v2 import SavedModelLoader
    from tensorflow_transform.schema_inference import (
        get_traced_metadata_fn,
        infer_feature_schema_v2,
    )
except ImportError as error:
    raise UsageError(
        f"transform cannot work with this TensorFlow Transform, {__version__} ({error}). "
        f"Run: pip install tensorflow-transform=={TESTED_VERSION}"
    ) from None

__all__ = [
    "METADATA_DIR_NAME",
    "ApplySavedModel",
    "ConstructBeamPipelineVisitor",
    "CreateSavedModel",
    "ExtractInputForSavedModel",
    "SavedModelLoader",
    "TFGraphContext",
    "Traverser",
    "VocabularyOrderAndWrite",
    "build_plan",
    "clear_asset_annotations",
    "get_analyzers_fingerprint",
    "get_asset_annotations",
    "get_traced_metadata_fn",
    "infer_feature_schema_v2",
    "maybe_add_empty_vocabulary_dummy",
    "trace_and_write_v2_saved_model",
    "trace_preprocessing_function",
]

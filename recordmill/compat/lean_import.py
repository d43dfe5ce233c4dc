"""Importing Beam without the libraries that it loads only because they are installed.

This saves 18% of the click log's time. It is apart from `beam.py`, which imports Beam in full.
"""

import os
import sys
from importlib import import_module
from typing import NoReturn

UNUSED_LOCALLY = (
    *("apitools", "google.api_core", "google.auth", "google.cloud", "oauth2client"),
    *("boto3", "bson", "dill", "pandas", "pymongo"),
    *("apache_beam.io.gcp.bigquery", "pyarrow.parquet"),
)
IN_FULL = "RECORDMILL_IMPORT_BEAM_IN_FULL"


class LeanImportError(ImportError):
    """This Beam needs something that was hidden from it."""


def import_lean_beam() -> None:
    """Beam as it is without its extras. What it passed over can still be imported afterwards."""
    if IN_FULL in os.environ:
        return
    hidden = [name for name in UNUSED_LOCALLY if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]  # None fails an import
    try:
        # Any Write imports this later, and would bring the cloud clients after all.
        import_module("apache_beam.io.gcp.pubsub")
    except Exception as error:
        raise LeanImportError(error) from error
    finally:
        for name in hidden:
            sys.modules.pop(name, None)


def restart_with_full_beam() -> NoReturn:
    """Run this command again. A process cannot finish an import of Beam that failed halfway."""
    os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | {IN_FULL: "1"})

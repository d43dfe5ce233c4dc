"""Importing Beam without the libraries that a local job has no use for.

This saves a fifth of the click log's time. It is apart from `beam.py`, which imports Beam in full.
Only the command line does it, since a program that calls `convert` may want the rest of Beam.
"""

import os
import sys
from abc import ABCMeta
from collections.abc import Callable
from importlib import import_module
from types import ModuleType
from typing import Any, NoReturn

# Beam loads these only because they are installed.
UNUSED_LOCALLY = (
    *("apitools", "google.api_core", "google.auth", "google.cloud", "oauth2client"),
    *("absl", "boto3", "bson", "dill", "google.cloud.pubsub", "pandas", "pymongo"),
    *("apache_beam.io.gcp.bigquery", "pyarrow.parquet"),
)
# Beam insists on these, with the names that it imports from each and later only calls.
POSTPONED = {
    "beartype.door": (),
    "beartype.roar": (),
    "cryptography.fernet": ("Fernet",),
    "fastavro": ("parse_schema", "schemaless_reader", "schemaless_writer"),
    "fastavro.read": ("block_reader",),
    "fastavro.write": ("Writer",),
    "httplib2": (),
}
IN_FULL = "RECORDMILL_IMPORT_BEAM_IN_FULL"


class LeanImportError(ImportError):
    """This Beam needs something that was hidden from it."""


class StandIn(ModuleType):
    """A module that is imported when it is first used."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return getattr(import_real(self.__name__), name)


def import_real(module: str) -> ModuleType:
    withdraw_stand_ins()
    return import_module(module)


def withdraw_stand_ins() -> None:
    for name in POSTPONED:
        if isinstance(sys.modules.get(name), StandIn):
            del sys.modules[name]


def postponed_call(module: str, name: str) -> Callable[..., Any]:
    return lambda *given, **named: getattr(import_real(module), name)(*given, **named)


class UnknownHint(Exception):
    """Stands for the exception by which beartype refuses a type hint."""


def is_subhint(hint: Any, base: Any) -> bool:
    """Our graphs ask only about plain classes, for which beartype would call `issubclass`."""
    if {type(hint), type(base)} <= {type, ABCMeta}:
        return issubclass(hint, base)
    try:
        return import_real("beartype.door").is_subhint(hint, base)
    except import_real("beartype.roar").BeartypeDoorException as error:
        raise UnknownHint from error


def stand_ins() -> dict[str, StandIn]:
    found = {module: StandIn(module) for module in POSTPONED}
    for module, names in POSTPONED.items():
        vars(found[module]).update({name: postponed_call(module, name) for name in names})
    vars(found["beartype.door"]).update(is_subhint=is_subhint)
    vars(found["beartype.roar"]).update(BeartypeDoorException=UnknownHint)
    return {name: each for name, each in found.items() if name.partition(".")[0] not in sys.modules}


def import_lean_beam() -> None:
    """Beam as it is without its extras. What it passed over can still be imported afterwards."""
    if IN_FULL in os.environ or "apache_beam" in sys.modules:
        return
    hidden = [name for name in UNUSED_LOCALLY if name not in sys.modules]
    sys.modules.update(stand_ins())
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]  # None fails an import
    try:
        # Any Write imports this later, and would bring the cloud clients after all.
        import_module("apache_beam.io.gcp.pubsub")
    except Exception as error:
        raise LeanImportError(error) from error
    finally:
        withdraw_stand_ins()
        for name in hidden:
            sys.modules.pop(name, None)


def restart_with_full_beam() -> NoReturn:
    """Run this command again. A process cannot finish an import of Beam that failed halfway."""
    os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | {IN_FULL: "1"})

"""The DuckDB of this process, which can reach no file, network or extension."""

import os
import re
import threading
from collections.abc import Mapping
from functools import cache
from typing import Any

import duckdb
import pyarrow as pa

SETTINGS: dict[str, Any] = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",
    "threads": 1,  # the runner has its own
    "arrow_large_buffer_size": True,
}
OPENING = threading.Lock()


@cache
def database(process: int) -> tuple[duckdb.DuckDBPyConnection, threading.local]:
    """A child of `fork` opens its own."""
    connection = duckdb.connect(config=SETTINGS)
    connection.execute("SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian'").fetchall()
    connection.execute("SET lock_configuration = true").fetchall()
    return connection, threading.local()


def cursor() -> duckdb.DuckDBPyConnection:
    with OPENING:
        connection, own = database(os.getpid())
        if not hasattr(own, "cursor"):
            own.cursor = connection.cursor()
    return own.cursor


def ask(query: str, *parameters: Any) -> list[Any]:
    return cursor().execute(query, parameters).fetchall()


def select(expressions: str, columns: Mapping[str, pa.Array]) -> list[pa.Array]:
    own = cursor()
    own.register("batch", pa.RecordBatch.from_pydict(columns))
    try:
        table = own.sql(f"SELECT {expressions} FROM batch").to_arrow_table()
    finally:
        own.unregister("batch")
    return [each.chunk(0) if each.num_chunks == 1 else each.combine_chunks() for each in table]


def cause_of(error: Exception) -> str:
    """DuckDB's first sentence, and any name that it suggests. The rest is of its own settings."""
    text = re.sub(r"^[A-Za-z ]+ Error: ", "", str(error))
    first = re.split(r"[.!]\s|\n", text + " ")[0].strip()[:300]
    hint = re.search(r'Did you mean "\w+"\?', text)
    return f"{first}. {hint[0]}" if hint else f"{first}."

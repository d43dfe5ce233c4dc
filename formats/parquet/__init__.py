"""Parquet files, read by row group."""

from recordmill.formats.parquet.source import ParquetSource

__all__ = ["ParquetSource"]

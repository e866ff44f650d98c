"""The one reader for files: wide or long; CSV, gzip, Parquet or xlsx."""

from tailchain.ingest.files.options import FileOptions
from tailchain.ingest.files.reader import open_table, read_frame, read_table
from tailchain.ingest.files.table import SpooledTable, Table

__all__ = ["FileOptions", "SpooledTable", "Table", "open_table", "read_frame", "read_table"]

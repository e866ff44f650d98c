"""The one reader for files: wide or long; CSV, gzip, Parquet or xlsx."""

from tailchain.ingest.files.options import FileOptions, Needs
from tailchain.ingest.files.reader import open_assets, read_frame, read_table
from tailchain.ingest.files.table import SpooledTable, Table

__all__ = [
    "FileOptions",
    "Needs",
    "SpooledTable",
    "Table",
    "open_assets",
    "read_frame",
    "read_table",
]

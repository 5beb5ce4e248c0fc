"""One reader for every table that people bring: catalogues, exports and ratings files."""

from peer.tables.personal import without_personal_columns
from peer.tables.products import catalogue_of, read_catalogue
from peer.tables.table import Table, read_file, read_table

__all__ = [
    "Table",
    "catalogue_of",
    "read_catalogue",
    "read_file",
    "read_table",
    "without_personal_columns",
]

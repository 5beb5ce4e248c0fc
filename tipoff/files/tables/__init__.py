"""One reader for every table that people bring: catalogues, exports and ratings files."""

from tipoff.files.tables.personal import without_personal_columns
from tipoff.files.tables.products import catalogue_of, read_catalogue
from tipoff.files.tables.table import Table, read_file, read_table

__all__ = [
    "Table",
    "catalogue_of",
    "read_catalogue",
    "read_file",
    "read_table",
    "without_personal_columns",
]

"""One reader for every table that people bring: catalogues, exports and ratings files."""

from tipoff.files.tables import limits, names
from tipoff.files.tables.cells import NOTHING, are_floated, number, quoted, squeezed
from tipoff.files.tables.personal import without_personal_columns
from tipoff.files.tables.products import catalogue_of, read_catalogue
from tipoff.files.tables.table import Table, read_file, read_table

__all__ = [
    "NOTHING",
    "Table",
    "are_floated",
    "catalogue_of",
    "limits",
    "names",
    "number",
    "quoted",
    "read_catalogue",
    "read_file",
    "read_table",
    "squeezed",
    "without_personal_columns",
]

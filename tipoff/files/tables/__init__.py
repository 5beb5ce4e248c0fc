"""One reader for every table that people bring: catalogues, exports and ratings files."""

from tipoff.files.tables import limits, names
from tipoff.files.tables.catalogue import catalogue_of, derived_id, read_catalogue
from tipoff.files.tables.personal import without_personal_columns
from tipoff.files.tables.table import ParsedTable, read_file, read_table, too_large
from tipoff.files.tables.text import (
    NOTHING,
    SUMMARIES,
    NumberedRow,
    are_floated,
    number,
    quoted,
    squeezed,
    time_order,
    year_in,
)
from tipoff.files.tables.workbook import is_zip, unpack

__all__ = [
    "NOTHING",
    "SUMMARIES",
    "NumberedRow",
    "ParsedTable",
    "are_floated",
    "catalogue_of",
    "derived_id",
    "is_zip",
    "limits",
    "names",
    "number",
    "quoted",
    "read_catalogue",
    "read_file",
    "read_table",
    "squeezed",
    "time_order",
    "too_large",
    "unpack",
    "without_personal_columns",
    "year_in",
]

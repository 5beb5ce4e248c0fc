"""Reads the histories that people bring, and finds their products in the catalogue."""

from tipoff.files.exports.candidates import Facts
from tipoff.files.exports.formats import write_export
from tipoff.files.exports.matcher import Matcher, namesakes
from tipoff.files.exports.reader import read_export
from tipoff.files.exports.rows import Export, OddRow, Row, parse_grade
from tipoff.files.exports.spelling import folded

__all__ = [
    "Export",
    "Facts",
    "Matcher",
    "OddRow",
    "Row",
    "folded",
    "namesakes",
    "parse_grade",
    "read_export",
    "write_export",
]

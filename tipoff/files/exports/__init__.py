"""Reads the histories that people bring, and finds their products in the catalogue."""

from tipoff.files.exports.exports import read_export
from tipoff.files.exports.facts import Facts
from tipoff.files.exports.grades import parse_grade
from tipoff.files.exports.matcher import Matcher, namesakes
from tipoff.files.exports.own import write_export
from tipoff.files.exports.rows import Export, OddRow, Row
from tipoff.files.exports.titles import folded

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

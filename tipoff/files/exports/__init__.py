"""Reads the histories that people bring, and finds their products in the catalogue."""

from tipoff.files.exports.additions import (
    CatalogueEditor,
    likely_duplicates,
    told_apart,
    unlike,
    with_proposals,
)
from tipoff.files.exports.facts import Facts
from tipoff.files.exports.formats import write_export
from tipoff.files.exports.matcher import Matcher, Unclear, title_and_year
from tipoff.files.exports.reader import read_export, read_history
from tipoff.files.exports.rows import DESCRIPTIVE, Export, OddRow, Row, parse_grade
from tipoff.files.exports.spelling import folded, readable, spaced

__all__ = [
    "DESCRIPTIVE",
    "CatalogueEditor",
    "Export",
    "Facts",
    "Matcher",
    "OddRow",
    "Row",
    "Unclear",
    "folded",
    "likely_duplicates",
    "parse_grade",
    "read_export",
    "read_history",
    "readable",
    "spaced",
    "title_and_year",
    "told_apart",
    "unlike",
    "with_proposals",
    "write_export",
]

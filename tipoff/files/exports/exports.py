"""Reads an export, whichever service made it."""

import re
from pathlib import PurePosixPath

from peer.errors import TipoffError
from peer.rating import Scale
from tipoff.files.exports.entries import Entries, read_entries
from tipoff.files.exports.rows import Export, Row
from tipoff.files.exports.sources import KNOWN, unknown_columns
from tipoff.files.tables import limits, read_table
from tipoff.files.tables.archive import is_zip, unpack
from tipoff.files.tables.cells import quoted
from tipoff.files.tables.table import too_large

# A later file overrules an earlier: ratings.csv has each film's rating as it stands today.
_LETTERBOXD = ("watched.csv", "diary.csv", "ratings.csv")
_SET_ASIDE = re.compile(r"(?:^|/)(?:deleted|orphaned|likes|lists|__MACOSX)/")


def read_export(
    data: bytes, name: str, scale: Scale | None = None, good_from: float | None = None
) -> Export:
    """`scale` is for the bare numbers of a plain table, and `good_from` is on the file's scale."""
    if len(data) > limits.EXPORT_BYTES:
        raise too_large(name, limits.EXPORT_BYTES)
    files = _files_in(data, name) if is_zip(data) else {name: data}
    tables = [read_table(each, at, KNOWN, most=limits.EXPORT_BYTES) for at, each in files.items()]
    entries = [read_entries(table, scale, good_from) for table in tables]
    if not any(each.has_grades for each in entries):
        raise unknown_columns(tables[-1])
    return _joined(entries)


def _files_in(data: bytes, name: str) -> dict[str, bytes]:
    def is_table(path: str) -> bool:
        return path.lower().endswith((".csv", ".tsv")) and not _SET_ASIDE.search(path)

    members = unpack(data, name, is_table, limits.EXPORT_BYTES)
    if not members and b"xl/workbook.xml" in data:
        return {name: data}
    paths = [
        path for each in _LETTERBOXD for path in members if PurePosixPath(path).name == each
    ] or list(members)
    if len({PurePosixPath(path).parent for path in paths}) != 1 or (
        len(paths) > 1 and PurePosixPath(paths[0]).name not in _LETTERBOXD
    ):
        raise TipoffError(
            f"{name} is not a Letterboxd export or an xlsx workbook, and holds {len(members)} CSV "
            "files. Unpack it, and give the file that has your ratings."
        )
    return {f"{quoted(path)} in {name}": members[path] for path in paths}


def _joined(files: list[Entries]) -> Export:
    rows: dict[str, Row] = {}
    for file in files:
        rows.update(file.rated)
    unrated = set().union(*(file.unrated for file in files)).difference(rows)
    odd = [row for file in files for row in sorted(file.odd, key=lambda row: row.line)]
    return Export(files[-1].source, list(rows.values()), len(unrated), odd)

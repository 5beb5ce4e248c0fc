"""Reads zips, and the xlsx workbooks that are zips too, without trusting the sizes they state.

The xlsx library aborts the process when memory runs out, so sheets are measured first.
"""

import io
import re
import unicodedata
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from xml.parsers import expat

from peer.errors import TipoffError
from tipoff.files.tables import limits

_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    ValueError,
    RuntimeError,
    OverflowError,
)

_REFERENCE = re.compile(r"([A-Z]{0,3})([0-9]{1,7})")


def is_zip(data: bytes) -> bool:
    return data.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def unpack(data: bytes, name: str, wanted: Callable[[str], bool], most: int) -> dict[str, bytes]:
    """The wanted members by path, which may take `most` bytes in all."""
    # Counted before the directory is parsed, since that costs an object for each entry.
    if data.count(b"PK\x01\x02") > limits.ZIP_MEMBERS:
        raise TipoffError(
            f"{name} holds more than {limits.ZIP_MEMBERS:,} files. Give the one with the table."
        )
    most = min(most, max(limits.ZIP_RATIO * len(data), limits.LINE_CHARS))
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = [member for member in archive.infolist() if wanted(member.filename)]
            if sum(member.file_size for member in members) > most:
                raise TipoffError(
                    f"{name} unpacks to more than {most:,} bytes, the limit for a file of its "
                    "size. If you trust it, save the table in it as CSV and give that."
                )
            return {member.filename: _read(archive, member) for member in members}
    except _DAMAGE:
        raise TipoffError(
            f"{name} is damaged, locked or packed in an unusual way. Download or save it again."
        ) from None


def _read(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    # zipfile bounds its output for these two methods alone, and only when given a size.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise zipfile.BadZipFile
    with archive.open(member) as stream:
        return stream.read(member.file_size)


def sheets_of(data: bytes, name: str, most: int) -> Iterator[list[list[str]]]:
    """The visible sheets, in order."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum  # It is slow to load.

    parts = unpack(data, name, lambda path: path.lower().endswith((".xml", ".rels")), most)
    try:
        _SizeCheck(name, most, sum(map(len, parts.values()))).check(parts)
        workbook = CalamineWorkbook.from_filelike(_repacked(parts))
        visible = [
            sheet.name
            for sheet in workbook.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible
        ]
        for sheet in visible[: limits.SHEETS]:
            cells = workbook.get_sheet_by_name(sheet, load_merged_cells=False)
            rows = cells.to_python(skip_empty_area=False)
            yield [[_text(cell) for cell in row] for row in rows]
    except (TipoffError, GeneratorExit, KeyboardInterrupt, SystemExit):
        raise
    except BaseException:  # A panic in the library is no Exception, and has no importable class.
        raise TipoffError(f"{name} is not a readable xlsx workbook. Save it as CSV.") from None


def _repacked(parts: Mapping[str, bytes]) -> io.BytesIO:
    """So that the library sees only the bytes that were measured."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for path, part in parts.items():
            archive.writestr(path, part)
    packed.seek(0)
    return packed


def _text(cell: object) -> str:
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else f"{cell:.15g}"
    return unicodedata.normalize("NFC", str(cell))


class _SizeCheck:
    """Refuses a small workbook that would grow huge: by a far cell, or by one string used often."""

    def __init__(self, name: str, most: int, unpacked: int) -> None:
        self._name = name
        self._most = most
        self._most_cells = min(limits.SHEET_CELLS, max(limits.SPARSE_CELLS, unpacked))
        self._string_sizes: list[int] = []
        self._string_uses: Counter[int] = Counter()
        self._area = 0

    def check(self, parts: Mapping[str, bytes]) -> None:
        for part in parts.values():
            self._measure(part)
        sizes = self._string_sizes
        if sum(sizes[string] * uses for string, uses in self._string_uses.items()) > self._most:
            raise self._refusal(f"{self._most:,} characters")

    def _measure(self, part: bytes) -> None:
        self._row = self._column = self._height = self._width = self._depth = 0
        self._in_string = self._shared = False
        self._value = ""
        strings_before = len(self._string_sizes)
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartDoctypeDeclHandler = self._refuse_entities
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._end
        parser.CharacterDataHandler = self._characters
        parser.Parse(part, True)
        if 0 < strings_before < len(self._string_sizes):
            raise ValueError("two tables of strings")
        self._area += self._height * self._width
        if self._area > self._most_cells:
            raise self._refusal(f"{self._most_cells:,} cells")

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if self._depth > limits.XML_DEPTH:
            raise ValueError("nested too deep")
        match tag.rpartition(":")[2]:
            case "c":
                self._column += 1
                self._shared, self._value = attributes.get("t") == "s", ""
                if "r" in attributes:
                    self._move_to(attributes["r"])
            case "v" | "is":
                # Formatting alone, which often runs to the sheet's edge, takes no memory.
                self._height = max(self._height, self._row)
                self._width = max(self._width, self._column)
            case "row":
                self._row, self._column = int(attributes.get("r", self._row + 1)), 0
            case "si":
                self._string_sizes.append(0)
                self._in_string = True
            case "sst" if int(attributes.get("uniqueCount", 0)) > self._most_cells:
                raise self._refusal(f"{self._most_cells:,} cells")

    def _move_to(self, reference: str) -> None:
        found = _REFERENCE.fullmatch(reference)
        if found is None:
            raise ValueError("not a cell")
        self._row, self._column = int(found[2]), 0
        for letter in found[1]:
            self._column = self._column * 26 + ord(letter) - ord("A") + 1

    def _characters(self, text: str) -> None:
        if self._in_string:
            self._string_sizes[-1] += len(text)
        elif self._shared:
            self._value += text

    def _end(self, tag: str) -> None:
        self._depth -= 1
        match tag.rpartition(":")[2]:
            case "si":
                self._in_string = False
            case "f":
                self._value = ""
            case "v" if self._shared:
                self._string_uses[int(self._value or 0)] += 1

    def _refuse_entities(self, *_: object) -> None:
        raise ValueError("a workbook has no DOCTYPE")

    def _refusal(self, limit: str) -> TipoffError:
        return TipoffError(
            f"{self._name} spans more than {limit}. Delete stray cells, or save the table as CSV."
        )

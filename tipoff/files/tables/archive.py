"""Opens zips, which workbooks are too, without believing what they say of their size."""

import io
import zipfile
import zlib
from collections.abc import Callable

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

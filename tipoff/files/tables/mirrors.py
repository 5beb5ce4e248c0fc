"""Mirror lists as package managers keep them: addresses, `Server =` lines and comments."""

import re
from collections.abc import Sequence

from peer.errors import TipoffError
from tipoff.files.tables.text import NumberedRow, quoted

# The commas pad a line that a spreadsheet has saved.
_SETTING = re.compile(r'(?:server|baseurl|mirror)\s*=\s*"?(\w+://[^\s"]+?)"?(?:\s+#.*|[,;]*)', re.I)
# With a separator in it, the line may be a row of a table.
_ADDRESS = re.compile(r'(\w+://[^\s",;|]+)(?:\s+#.*)?')


def mirror_table(lines: Sequence[str], name: str) -> tuple[list[str], list[NumberedRow]] | None:
    """The header and rows, or None if this is no mirror list.

    If there are several `##` headings, each server's is its `section`.
    """
    rows: list[NumberedRow] = []
    seen: set[str] = set()
    section, has_settings, has_disabled = "", False, False
    for number, line in enumerate(map(str.strip, lines), 1):
        text = line.lstrip("#").strip()
        if found := _SETTING.fullmatch(text) or _ADDRESS.fullmatch(text):
            has_settings |= found.re is _SETTING
            has_disabled |= text != line
            if text == line and found[1] not in seen:
                seen.add(found[1])
                rows.append((number, [found[1], section]))
        elif line.startswith("##"):
            section = text
        elif line and not line.startswith("#"):
            if not (has_settings and rows):
                return None
            raise TipoffError(
                f"{name}, line {number}: {quoted(line)} is not like `Server = URL`. "
                "Correct it, or start it with #."
            )
    if has_disabled and not rows:
        raise TipoffError(f"Every server in {name} is commented out. Remove the # before some.")
    if len({cells[1] for _, cells in rows}) > 1:
        return ["url", "section"], rows
    return (["url"], [(number, cells[:1]) for number, cells in rows]) if rows else None

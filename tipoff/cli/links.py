"""Prints links to the hosted pages, for `tipoff invite`."""

import sys

from tipoff.cli.terminal import note, say, say_json
from tipoff.hosted.links import ShownLink

# By its upper and lower module. The light ones are drawn, as on a terminal that is dark.
BLOCKS = {"00": "█", "01": "▀", "10": "▄", "11": " "}
WHITE_ON_BLACK = "\x1b[97;40m{}\x1b[0m"


def say_link(link: ShownLink, advice: str, as_json: bool, **fields: object) -> None:
    """Only the link goes to stdout, so that a script can take it."""
    if as_json:
        return say_json({"url": link.url, **fields, "expires": link.expires})
    form, rows = WHITE_ON_BLACK if sys.stderr.isatty() else "{}", [*link.qr, link.qr[0]]
    for upper, lower in zip(rows[::2], rows[1::2], strict=False):
        line = "".join(BLOCKS[a + b] for a, b in zip(upper, lower, strict=True))
        print(form.format(line), file=sys.stderr)
    note(advice)
    return say(link.url)

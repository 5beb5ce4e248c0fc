"""The manual's links lead somewhere, and its commands and limits are the real ones."""

import re

import pytest
import typer

from bootstrap import limits as tracker_limits
from peer import limits
from tests.support.paths import ROOT
from tipoff.cli import build

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCED = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)
# deploy.md calls the command `owner`, and the compose file calls it `guest`.
COMMAND = re.compile(r"(?:^|[(;:$&]|--|--rm|tracker)\s*(?:tipoff|owner|guest) (.*)")
TIPOFF = typer.main.get_command(build())
# The protocol's page has no commands, and labels on the wire start with the same word.
WITH_COMMANDS = [page for page in PAGES if page.name != "protocol.md"]


def prose(page):
    return FENCED.sub("", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def command_lines(page):
    """What follows `tipoff` in each code block and code span."""
    text = page.read_text("utf-8").replace("\\\n", "")
    code = "\n".join(FENCED.findall(text)).splitlines()
    code += re.findall(r"^    +(.+)", FENCED.sub("", text), re.MULTILINE)
    code += re.findall(r"`(tipoff [^`]+)`", FENCED.sub("", text).replace("\n", " "))
    return [found[1] for line in code if (found := COMMAND.search(line)) and '"$@"' not in line]


def unknown_words(line):
    # Quoted arguments belong to a probe, and comments to the reader.
    words = re.findall(r"[\w-]+", re.sub(r"'.*?'|\".*?\"|#.*", "", line))
    command = TIPOFF
    while words and hasattr(command, "commands") and not words[0].startswith("-"):
        name = words.pop(0)
        if name not in command.commands:
            return [name]
        command = command.commands[name]
    options = {name for it in command.params for name in (*it.opts, *it.secondary_opts)}
    return [word for word in words if re.match(r"--?\w", word) and word not in {*options, "--help"}]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_relative_link_and_anchor_resolves(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page))
    assert [link for link in links if not resolves(page, link)] == []


@pytest.mark.parametrize("page", WITH_COMMANDS, ids=lambda page: page.name)
def test_every_command_line_names_a_real_command_and_real_options(page):
    assert {line: wrong for line in command_lines(page) if (wrong := unknown_words(line))} == {}


def test_the_checks_notice_mistakes(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# A fleet's invite\n\nRun `tipoff catalog\nremove`, or:\n\n"
        "    URL=$(tipoff search --probe-cmd 'curl -f {url}' \\\n        --show url)\n"
    )
    assert [unknown_words(line) for line in command_lines(page)] == [["--show"], ["remove"]]
    links = ("#a-fleets-invite", "page.md#invites", "other.md")
    assert [resolves(page, link) for link in links] == [True, False, False]


def shown(name):
    value = getattr(limits, name, None) or getattr(tracker_limits, name)
    if isinstance(value, tuple):
        return f"{value[0]:,} a second, {value[1]:,} at once"
    if name.endswith("_SECONDS"):
        return f"{value:g} s"
    if name.endswith("_BYTES"):
        return f"{value / 2**20:g} MiB" if value >= 2**20 else f"{value / 2**10:g} KiB"
    return f"{value:,}"


def test_the_documented_limits_have_their_real_values():
    page = prose(ROOT / "docs" / "security.md")
    rows = re.findall(r"^\| (`[A-Z_`, ]+`) \| (.+?) \|", page, re.MULTILINE)
    assert rows
    for names, values in rows:
        assert values == "; ".join(map(shown, re.findall(r"\w+", names)))

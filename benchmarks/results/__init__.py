"""Regenerates docs/results.md and its plots.

    python -m benchmarks.results --data DIR [--only SECTION] [--slow-runs N] [--quick] [--out FILE]

DIR holds movielens-small and movietweetings. A section is named in SECTIONS. It comes
from the experiment files of that name, unless it has a module here with
`section(data: Path, settings: Settings) -> str`, which returns Markdown.
"""

SECTIONS = (
    *("newcomer", "sweep", "warm", "cold", "theorems", "live"),
    *("offline", "narrow", "speed"),
)

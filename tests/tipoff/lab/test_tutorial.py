"""The tutorial's code is the example's, and its commands give what it says."""

import re
import shlex

import pytest

from tests.support.paths import ROOT

PAGE = (ROOT / "docs" / "tutorial.md").read_text("utf-8")


@pytest.mark.slow
def test_a_reader_who_follows_the_tutorial_gets_its_figures(processes):
    code = "\n\n\n".join(re.findall(r"```python\n(.*?)\n```", PAGE, re.DOTALL)) + "\n"
    assert (ROOT / "examples" / "tutorial.py").read_text("utf-8").endswith(code)
    (processes.folder / "tutorial.py").write_text(code)
    commands = re.findall(r"^    tipoff (.*)", PAGE.replace("\\\n", ""), re.MULTILINE)
    commands = [it.replace("simulate", "simulate --jobs 1") for it in commands]  # To save time.
    calm, attacked, _, story, checked = (processes.json(*shlex.split(it)) for it in commands)
    figures = [f"{report['mean_probes']:.1f}" for report in (*calm, attacked[0], *attacked[2:])]
    assert figures == re.findall(r"(?<!malicious )\b\d+\.\d\b", PAGE)
    assert any(adviser["name"].endswith("(tutorial:OneEach)") for adviser in story["advisers"])
    assert checked["ok"]

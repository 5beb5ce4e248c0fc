import re

import pytest

from benchmarks.results.__main__ import main
from benchmarks.results.page import write_section


def test_a_section_is_rewritten_in_place_and_the_others_are_kept(tmp_path):
    page = tmp_path / "results.md"
    for name, text in ("cold", "## Old"), ("newcomer", "## First"), ("speed", "## Last"):
        write_section(page, name, text)
    write_section(page, "cold", "## New")
    assert re.findall("^## (.*)", page.read_text("utf-8"), re.MULTILINE) == ["First", "New", "Last"]


def test_a_section_is_measured_and_its_plot_is_drawn(ratings, tmp_path):
    (tmp_path / "movielens-small").mkdir()
    ratings.rename(tmp_path / "movielens-small" / "ratings.csv")
    page = tmp_path / "docs" / "results.md"
    main(["--data", str(tmp_path), "--out", str(page), "--quick", "--jobs", "1", "--only", "sweep"])
    text = page.read_text("utf-8")
    assert re.search(r"^\| 90% \| \d.* ± ", text, re.MULTILINE)
    [image] = re.findall(r"\((img/.*)\)", text)
    assert (page.parent / image).read_text("utf-8").startswith("<?xml")


def test_quick_figures_never_replace_the_real_page(tmp_path, capsys):
    with pytest.raises(SystemExit):
        main(["--data", str(tmp_path), "--quick"])
    assert "--out" in capsys.readouterr().err

import re

import pytest

from benchmarks.results.__main__ import main
from benchmarks.results.experiments import FOLDER
from benchmarks.results.page import write_section
from tipoff.lab.attacks import FAMILIES, LIES
from tipoff.lab.grid.cases import read_experiment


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
    folders = "--data", str(tmp_path), "--out", str(page), "--work", str(tmp_path / "work")
    main([*folders, "--quick", "--jobs", "1", "--only", "sweep"])
    text = page.read_text("utf-8")
    assert re.search(r"^\| 0.9 \| \d.* \| 2 \|$", text, re.MULTILINE)
    [image] = re.findall(r"\((img/.*)\)", text)
    assert (page.parent / image).read_text("utf-8").startswith("<?xml")


def test_the_newcomer_experiments_meet_every_lie():
    points = [it for path in FOLDER.glob("newcomer*") for it in read_experiment(path).points]
    assert {point.options.get("attack") for point in points} >= {*LIES, *FAMILIES}


def test_quick_figures_never_replace_the_real_page(tmp_path, capsys):
    with pytest.raises(SystemExit):
        main(["--data", str(tmp_path), "--quick"])
    assert "--out" in capsys.readouterr().err

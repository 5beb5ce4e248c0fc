"""`tipoff experiment`."""

import csv
import json
import signal
from xml.etree import ElementTree

import pytest

from tests.support.paths import ROOT
from tests.support.waiting import wait_until
from tests.tipoff.lab.command import run, simulate

WORLD = "peers = 12\nproducts = 200\ntypes = 2\n"
SVG = "{http://www.w3.org/2000/svg}"

# Its third run waits for as long as the file `hold` exists, and fails if `fail` does.
COUNTING = """
from pathlib import Path
import time
from tipoff import Strategy

class Counting(Strategy):
    def __init__(self, log, rng):
        super().__init__(log, rng)
        with Path("started").open("a") as file:
            file.write("x")
        if Path("started").read_text() == "xxx":
            assert not Path("fail").exists()
            while Path("hold").exists():
                time.sleep(0.05)

    def next(self):
        return self.explore()
"""


@pytest.fixture
def experiment(tmp_path):
    def carry_out(text, status=0):
        (tmp_path / "e.toml").write_text(text, "utf-8")
        done = run(
            "--jobs 1 --json", tmp_path / "e.toml", "--out", tmp_path / "out", command="experiment"
        )
        assert done[0] == status, done[2]
        return done[2] if status else json.loads(done[1])

    return carry_out


def rows_in(folder):
    with (folder / "out" / "results.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def texts_in(path):
    return [text.text for text in ElementTree.parse(path).iter(f"{SVG}text")]


def test_every_list_is_an_axis_and_each_run_is_a_row(experiment, tmp_path):
    axes = 'strategy = ["paper", "solo"]\nmalicious = [0, 0.25, 0.5]\nseed = [4, 5]\nloss = 0.1\n'
    summary = experiment(WORLD + axes)
    rows = rows_in(tmp_path)
    assert (
        len({(row["strategy"], row["malicious"], row["seed"]) for row in rows}) == len(rows) == 12
    )
    assert {(row["loss"], row["types"], row["version"], row["live"]) for row in rows} == {
        ("0.1", "2", "0.1.0", "false")
    }
    assert [(it["runs"], it["mean_probes_low"] < it["mean_probes"]) for it in summary] == [
        (2, True)
    ] * 6
    plot = tmp_path / "out" / "mean_probes.svg"
    assert len(list(ElementTree.parse(plot).iter(f"{SVG}polyline"))) == 2
    assert {"paper", "solo", "0.25", "malicious"} <= set(texts_in(plot))


@pytest.mark.parametrize(
    ("options", "measure", "interval"),
    [
        ({"strategy": "paper", "workload": "newcomer", "runs": 4}, "mean_probes", "interval"),
        pytest.param(
            {"strategy": "popular", "workload": "list", "runs": 3},
            "precision",
            "precision_interval",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_summary_agrees_with_simulate(experiment, ratings, options, measure, interval):
    options = options | {"peers": 15, "malicious": 0.25, "attack": "promote", "min-likes": 5}
    keys = "".join(f"{name} = {json.dumps(value)}\n" for name, value in options.items())
    (summary,) = experiment(f'ratings = "{ratings.name}"\n{keys}')
    flags = " ".join(f"--{name} {value}" for name, value in options.items())
    report = simulate(f"{flags} --ratings", ratings)
    figures = [summary[measure + end] for end in ("", "_low", "_high")]
    assert figures == pytest.approx([report[measure], *report[interval]])


def test_tables_set_keys_together_and_their_names_stay_text(experiment, tmp_path):
    experiment(
        f"""{WORLD}runs = 2\nstrategy = "solo"\nbudget = 2\ngood = 1\ntrace = true
        [[world]]\nname = "=1+1 <b>"\nproducts = 100
        [[world]]\nname = "large"\nproducts = [300, 400]\nruns = 1"""
    )
    rows = rows_in(tmp_path)
    assert [(row["world"], row["products"], row["run"], row["status"]) for row in rows] == [
        ("'=1+1 <b>", "100", "1", "budget"),
        ("'=1+1 <b>", "100", "2", "budget"),
        ("large", "300", "1", "budget"),
        ("large", "400", "1", "budget"),
    ]
    texts = texts_in(tmp_path / "out" / "mean_probes.svg")
    assert {"=1+1 <b>", "large, products 300"} <= set(texts)
    assert sum("% satisfied)" in text for text in texts) == 3
    assert all((tmp_path / "out" / row["trace"]).stat().st_size for row in rows)


@pytest.mark.slow
@pytest.mark.parametrize("marker", ["hold", "fail"])
def test_it_resumes_after_ctrl_c_or_a_plug_in_that_raises(processes, tmp_path, marker):
    (tmp_path / "counting.py").write_text(COUNTING)
    (tmp_path / "e.toml").write_text('strategy = "counting:Counting"\npeers = 1\nruns = 5')
    (tmp_path / marker).touch()
    command, started = ("experiment", "e.toml", "--out", "out", "--jobs", 1), tmp_path / "started"
    running = processes.start(*command)
    if marker == "hold":
        wait_until(lambda: started.exists() and started.read_text() == "xxx")
        assert "Another experiment" in processes.run(*command, status=1).stderr
        running.stop(signal.SIGINT)
    assert running.process.wait() != 0
    assert running.stderr.count("Traceback") == (marker == "fail")
    assert "Stopped after 2 of 5 runs" in running.stderr
    assert len(rows_in(tmp_path)) == 2
    assert not list(tmp_path.glob("out/*.svg"))

    with (tmp_path / "out" / ".journal").open("a") as journal:
        journal.write('\n["cut short by a power cu')
    assert "already has 2 of the 5" in processes.run(*command).stderr
    assert (len(rows_in(tmp_path)), len(started.read_text())) == (5, 6)
    if marker == "fail":
        (tmp_path / "counting.py").write_text(COUNTING + "# Edited.")
        assert "Not using 5 earlier runs" in processes.run(*command).stderr


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("", "sets no option"),
        ("latency = 80ms", "in quotes"),
        ("stratgy = 'paper'", "Did you mean strategy?"),
        ("titel = 'Mine'", "Did you mean title?"),
        ("jobs = 2", "Give --jobs"),
        ("sweep = [0, 0.5]", "malicious = [0, 0.5]"),
        ("pace = 1", "live = true"),
        ("strategy = ['paper', 'nope']", "no strategy called 'nope'"),
        ("peers = '12'", "a whole number"),
        ("peers = []", "empty list"),
        ("malicious = [0, 50]", "from 0 to below 1"),
        ("latency = '80ms'", "live = true"),
        ("live = true\nstrategy = 'ease'", "no strategy called 'ease'"),
        ("live = true\npeers = 20000", "the limit is 10,000"),
        ("ratings = 'gone.csv'", "no file"),
        ("peers = 2\nmeasures = ['speed']", "no measure called"),
        ("runs = 1000000", "at most 100,000"),
        ("".join(f"{key} = {list(range(1, 99))}\n" for key in ("seed", "peers", "want")), "limit"),
        ("[[case]]\nname = 'a'\npeers = 2\n[[case]]\nname = 'a'\npeers = 3", "Rename one"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_run(experiment, tmp_path, text, advice):
    assert advice in experiment(text, status=2)
    assert not (tmp_path / "out").exists()


def test_a_longer_axis_makes_only_the_new_runs(experiment, tmp_path):
    for seeds in ("[1, 2]", "[1, 2, 3]", "[3, 1]"):
        experiment(f'{WORLD}strategy = "solo"\nseed = {seeds}')
    assert [row["seed"] for row in rows_in(tmp_path)] == ["3", "1"]
    assert len((tmp_path / "out" / ".journal").read_text().split()) == 3


def test_no_summary_or_plot_outlasts_the_file_that_it_was_of(experiment, tmp_path):
    def written():
        return sorted(path.name for path in (tmp_path / "out").glob("[a-z]*"))

    experiment(f'{WORLD}strategy = "solo"\nruns = 1\nmeasures = "asks"')
    experiment(f'{WORLD}strategy = "solo"\nruns = 1')
    assert written() == ["mean_probes.svg", "results.csv", "summary.csv", "summary.md"]
    experiment(f'{WORLD}strategy = "peer.strategies:Strategy"', status=1)
    assert written() == ["results.csv"]


@pytest.mark.parametrize("name", ["results.csv", "summary.md", "mean_probes.svg"])
def test_someone_elses_results_are_not_overwritten(experiment, tmp_path, name):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / name).write_text("mine")
    assert "another --out" in experiment(WORLD, status=2)


@pytest.mark.slow
def test_live_runs_are_traced_and_measured(processes, tmp_path):
    (tmp_path / "e.toml").write_text(
        'live = true\npeers = 4\nproducts = 80\nlatency = "20ms"\nruns = 2\ntrace = true'
    )
    processes.run("experiment", "e.toml", "--out", "out")
    rows = rows_in(tmp_path)
    assert [(row["live"], row["latency"], row["run"]) for row in rows] == [
        ("true", "0.02", run) for run in "12"
    ]
    assert all(int(row["bytes"]) and float(row["mean_seconds"]) >= 0.02 for row in rows)
    assert processes.json("verify", f"out/{rows[1]['trace']}")["runs"] == [2]


@pytest.mark.slow
def test_the_example_compares_two_strategies_under_three_attacks(processes, tmp_path):
    """In a smaller world than its own, where a search is a few probes."""
    text = (ROOT / "examples" / "bad-network.toml").read_text()
    (tmp_path / "e.toml").write_text(f"{text}\n[smaller]\npeers = 3\nproducts = 30\nruns = 1")
    processes.run("experiment", "e.toml", "--out", "out")
    rows = rows_in(tmp_path)
    assert len({(row["strategy"], row["attack"]) for row in rows}) == len(rows) == 6
    assert {(row["latency"], row["loss"], row["churn"]) for row in rows} == {("0.08", "0.05", "10")}
    assert {"paper", "trust", "mimic"} <= set(texts_in(tmp_path / "out" / "mean_probes.svg"))

"""Conditions as they are typed and timed, and in the simulator."""

import json
from collections import Counter
from itertools import groupby
from statistics import fmean

import pytest

from peer.errors import UsageError
from tests.tipoff.lab.command import run, simulate
from tipoff.lab.network import Conditions, Timeline, is_among, round_trips

WORLD = "--products 500 --types 1 --good 5 --peers 40"


def test_conditions_are_read_as_typed_and_written_back():
    typed = {"latency": "80ms", "jitter": "0.02s", "loss": "5%", "churn": "2m", "nat": "0.6"}
    conditions = Conditions().changed(typed | {"partition": "500ms-30s", "outage": "20s"})
    assert conditions == Conditions(
        latency=0.08,
        jitter=0.02,
        loss=0.05,
        churn=120,
        nat=0.6,
        partition=(0.5, 30),
        outage=(0, 20),
    )
    assert Conditions().changed(conditions.texts()) == conditions
    assert conditions.changed(dict.fromkeys(conditions.texts(), "0")).describe() == "perfect"


@pytest.mark.parametrize(
    ("name", "text", "advice"),
    [
        *(("latency", text, "with its unit") for text in ("80", "-5ms", "80 sec", "")),
        ("latency", "80s", "at most 10s"),
        ("latency", "missing.txt", "No such file"),
        *(("loss", text, "from 0 to 1") for text in ("5", "nan", "-0.1", "half")),
        ("churn", "1ms", "at least 100ms"),
        *(("outage", text, "10s-30s") for text in ("30s-10s", "10s-", "-5s", "soon")),
    ],
)
def test_a_mistake_is_refused_with_advice(name, text, advice):
    with pytest.raises(UsageError, match=f"--{name}.*{advice}"):
        Conditions().changed({name: text})


@pytest.mark.parametrize(
    "text",
    [
        "0\t1.5\t0\n2\t0\t9\n3\t4\t0\n",
        "\ufeff0,1.5,0\r\n2, 0, 9\r\n3,4,0\r\n\r\n",
        "0;1,5;0\n2;0;9\n3;4;0",
    ],
)
def test_a_matrix_is_milliseconds_and_a_gap_takes_the_median(tmp_path, text):
    (tmp_path / "rtt").write_text(text, "utf-8")
    times = round_trips(str(tmp_path / "rtt")) * 1000
    assert times.round(6).tolist() == [[0, 1.5, 3], [2, 0, 9], [3, 4, 0]]


@pytest.mark.parametrize("text", ["", "1 2\n3\n", "a b\n1 2\n", "0 0\n0 0\n", "1 2 3\n4 5 6\n"])
def test_a_file_that_is_no_matrix_is_refused(tmp_path, text):
    (tmp_path / "rtt").write_text(text)
    with pytest.raises(UsageError, match="square of round-trip times"):
        round_trips(str(tmp_path / "rtt"))


def test_a_share_is_exact_in_every_ten_and_favours_no_type():
    chosen = [place for place in range(-1000, 1000) if is_among(0.5, place, 0)]
    assert set(Counter(place // 10 for place in chosen).values()) == {5}
    assert fmean(place % 2 for place in chosen) == pytest.approx(0.5, abs=0.05)
    assert chosen != [place for place in range(-1000, 1000) if is_among(0.5, place, 1)]


def test_spells_online_and_away_last_the_churn_time_on_average():
    timeline = Timeline(Conditions(churn=30), 0)
    states = [timeline.is_away(3, now) for now in range(60_000)]
    assert not states[0]
    for away in (False, True):
        spells = [len(list(spell)) for state, spell in groupby(states) if state == away]
        assert fmean(spells) == pytest.approx(30, rel=0.12)


def test_a_window_counts_from_the_search_or_from_its_own_change():
    timeline = Timeline(conditions := Conditions().changed({"partition": "2s-4s"}), 0)
    assert [now for now in range(9) if timeline.is_on("partition", now)] == [2, 3]
    timeline.change(conditions.changed({"outage": "2s"}), ["outage"], 10)
    assert [now for now in range(10, 20) if timeline.is_on("outage", now)] == [10, 11]
    assert not any(timeline.is_on("partition", now) for now in range(10, 20))


def test_the_simulator_loses_its_share_of_questions():
    perfect, lossy = (simulate(f"{WORLD} --workload warm --want 1 --loss {it}") for it in (0, 0.4))
    assert (perfect["answers"], perfect["messages"]) == (perfect["asks"], 2 * perfect["asks"])
    assert lossy["answers"] / lossy["asks"] == pytest.approx(0.6, abs=0.04)
    assert lossy["messages"] == lossy["asks"] + lossy["answers"]


@pytest.mark.parametrize("schedule", ["random", "round-robin", "rounds", "adversarial"])
def test_simulated_churn_costs_time_and_everyone_still_ends(schedule):
    options = f"{WORLD} --strategy solo --schedule {schedule} --runs 3"
    steady, churning = simulate(options), simulate(f"{options} --churn 5s")
    assert churning["satisfied"] == 1
    pace = [it["mean_seconds"] / it["mean_probes"] for it in (steady, churning)]
    assert pace[1] / pace[0] == pytest.approx(2, rel=0.25)  # Each is away half of the time.
    assert (steady["bound"] is None) == (schedule == "rounds")
    assert churning["bound"] is None


@pytest.mark.parametrize("command", ["simulate", "cluster"])
def test_a_partition_share_needs_a_partition(command):
    status, _, error = run(f"{WORLD} --partition-share 0.3", command=command)
    assert (status, "Add --partition" in error) == (2, True)


def test_the_simulator_refuses_what_needs_sockets():
    status, _, error = run(f"{WORLD} --latency 80ms")
    assert (status, "tipoff cluster" in error) == (2, True)


def test_liars_take_a_mix_in_turn_and_lie_only_once_they_have_turned(tmp_path):
    trace = tmp_path / "trace.jsonl"
    mix = "--malicious 0.5 --attack silent+promote+promote+tailor:g=1,d=50 --turn 4s"
    simulate(f"{WORLD} --strategy paper --runs 1 {mix} --trace", trace)
    lines = [json.loads(line) for line in trace.read_text().splitlines()]
    answers = [line for line in lines if line["event"] == "answer" and line["role"] == "liar"]
    attacks = Counter(attack for _, attack in {(it["member"], it["attack"]) for it in answers})
    assert attacks == {"silent": 10, "promote": 20, "tailor:g=1,d=50": 10}
    spoke = [it["time"] for it in answers if it["attack"] == "silent" and "tip" in it]
    assert spoke
    assert max(spoke) <= 4

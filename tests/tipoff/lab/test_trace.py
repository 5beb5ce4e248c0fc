"""`--trace`, `tipoff explain` and `tipoff verify`."""

import base64
import json
from collections import Counter

import pytest

from peer.errors import TipoffError
from tests.support.processes import Processes
from tests.tipoff.lab.command import run, simulate
from tipoff.lab.sim.simulator import Simulation
from tipoff.lab.trace.story import read_story
from tipoff.lab.trace.verify import verify

WORLD = "--products 400 --types 1 --good 8 --peers 6 --want 2 --malicious 0.5"


def lines_of(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    """The report and the trace of two live runs."""
    with Processes(tmp_path_factory.mktemp("live")) as processes:
        options = f"cluster {WORLD} --attack mimic+forge --runs 2 --latency 5ms --trace t.jsonl"
        report = processes.json(*options.split(), env={"TIPOFF_HOME": "home"})
        return report, processes.folder / "t.jsonl"


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    path = tmp_path_factory.mktemp("simulated") / "t.jsonl"
    return simulate(f"{WORLD} --attack mimic --runs 2 --trace", path), path


@pytest.mark.parametrize("kind", ["live", "simulated"])
def test_a_trace_has_all_that_its_report_counts(request, kind):
    report, path = request.getfixturevalue(kind)
    lines = lines_of(path)
    events = Counter(line["event"] for line in lines)
    assert (events["start"], events["end"], events["answer"]) == (2, 2, report["asks"])
    assert lines[0].keys() >= {name for line in lines for name in line}  # For DuckDB.
    assert events["probe"] == round(report["mean_probes"] * 12)
    assert Counter(it["cause"] for it in lines if it.get("cause")) == report["rejected"]
    assert all(line["why"] and line["title"] for line in lines if line["event"] == "probe")
    assert report["mean_seconds"] > 0
    assert report["messages"] >= 2 * report["answers"]


def test_cluster_and_simulate_share_one_report(live, simulated):
    assert live[0].keys() == simulated[0].keys()
    assert (live[0]["seed"], live[0]["schedule"], live[0]["padded"]) == (0, "concurrent", False)
    assert (live[0]["attack"], live[0]["network"]["latency"]) == ("mimic+forge", 0.005)
    assert live[0]["bytes"] > 50 * live[0]["messages"]
    assert simulated[0]["bytes"] is None


def test_tracing_changes_no_simulated_result(simulated):
    assert simulate(f"{WORLD} --attack mimic --runs 2") == simulated[0]


@pytest.mark.parametrize("kind", ["live", "simulated"])
def test_a_story_accounts_for_each_of_its_peers_probes(request, kind):
    _, path = request.getfixturevalue(kind)
    for peer in range(6):
        own = [it for it in lines_of(path) if (it["run"], it.get("peer")) == (2, peer)]
        probes = [line for line in own if line["event"] == "probe"]
        story = read_story(path, peer, 2)
        assert [(it.title, it.good) for it in story.steps] == [
            (it["title"], it["good"]) for it in probes
        ]
        fooled = sum(line.get("role") == "liar" for line in probes)
        assert sum(it.probes for it in story.advisers if it.role == "liar") == fooled
        assert all(step.role in step.backers for step in story.steps if step.role)
        assert sum(it.asked for it in story.steps) == sum(it["event"] == "answer" for it in own)


@pytest.mark.slow
def test_the_commands_tell_a_story_and_check_a_trace(live, processes):
    _, path = live
    assert "found 2 good products" in processes.run("explain", path, "--peer", 1).stdout
    assert "Peer 60 has" in processes.run("explain", path, "--peer", 60, status=2).stderr
    assert "is intact: 2 runs" in processes.run("verify", path).stdout
    cut = processes.folder / "cut.jsonl"
    cut.write_bytes(path.read_bytes().replace(b'"good":false', b'"good":true', 1))
    assert "changed" in processes.run("verify", cut, status=1).stdout


def test_every_signature_is_checked(live):
    lines, found = lines_of(live[1]), verify(live[1])
    signed = Counter(line["event"] for line in lines if line.get("signed"))
    assert found.ok
    assert found.signatures == signed["answer"] + 2 > 10
    assert found.forgeries == signed["rejection"] > 0


def flipped(text):
    signed = base64.b64decode(text)
    return base64.b64encode(bytes([signed[0] ^ 1]) + signed[1:]).decode()


@pytest.mark.parametrize(
    ("field", "change", "problem"),
    [
        ("likes", lambda line: line | {"likes": [*line["likes"], 399]}, "not what the member"),
        ("likes", lambda line: line | {"signed": flipped(line["signed"])}, "not valid"),
        ("likes", lambda line: line | {"key": flipped(line["key"])}, "not valid"),
        ("likes", lambda line: line | {"signed": None}, "no signature"),
        ("likes", lambda line: line | {"member": 77}, "changed"),
        ("likes", lambda line: None, "changed"),
        ("why", lambda line: line | {"why": "a whim"}, "changed"),
        ("strategy", lambda line: line | {"strategy": "mine"}, "changed"),
        ("strategy", lambda line: None, "outside any run"),
        ("end", lambda line: line | {"status": "failed"}, "changed"),
        ("end", lambda line: None, "no signed end"),
    ],
)
def test_a_tampered_trace_fails(live, tmp_path, field, change, problem):
    raw = live[1].read_text("utf-8").splitlines()
    lines = enumerate(map(json.loads, raw))
    place = next(place for place, line in lines if line.get(field) or line["event"] == field)
    changed = change(json.loads(raw[place]))
    raw[place] = json.dumps(changed) if changed else ""
    (tmp_path / "t").write_text("\n".join(raw), "utf-8")
    found = verify(tmp_path / "t")
    assert not found.ok
    assert problem in found.problems[0]


def test_other_line_endings_are_no_tampering_but_a_missing_end_is(live, tmp_path):
    raw = live[1].read_bytes().splitlines()
    (tmp_path / "t").write_bytes(b"\xef\xbb\xbf" + b"\r\n".join(raw))
    assert verify(tmp_path / "t").ok
    (tmp_path / "t").write_bytes(b"\n".join(raw[:-1]))
    assert not verify(tmp_path / "t").ok


@pytest.mark.parametrize(
    ("error", "status"), [(TipoffError("no"), "failed"), (KeyboardInterrupt(), "cut short")]
)
def test_a_simulated_run_that_stops_early_says_so(tmp_path, monkeypatch, error, status):
    def stop(*_):
        raise error

    monkeypatch.setattr(Simulation, "probe", stop)
    assert run(f"{WORLD} --strategy paper --trace", tmp_path / "t")[0]
    assert lines_of(tmp_path / "t")[-1].items() >= {"event": "end", "status": status}.items()


def test_a_run_cannot_be_counted_twice(live, tmp_path):
    (tmp_path / "t").write_bytes(live[1].read_bytes() * 2)
    assert "run 1 is in the file twice" in verify(tmp_path / "t").problems[0]


def test_part_of_a_story_is_not_told_as_the_whole(simulated, tmp_path):
    def told(path):
        return run("--peer 0 --run 2", path, command="explain")[1]

    (tmp_path / "t").write_bytes(b"\n".join(simulated[1].read_bytes().splitlines()[:-1]))
    assert "only part" in told(tmp_path / "t")
    assert "only part" not in told(simulated[1])


def test_what_is_not_a_signed_trace_is_refused(simulated, tmp_path):
    with pytest.raises(TipoffError, match="was simulated"):
        verify(simulated[1])
    for text, problem in (("", "is empty"), ("user,product\n", "Line 1"), ("[" * 9999, "Line 1")):
        (tmp_path / "t").write_text(text)
        with pytest.raises(TipoffError, match=problem):
            verify(tmp_path / "t")


def test_a_trace_overwrites_nothing_else_and_outlasts_a_mistyped_command(ratings, simulated):
    for path, options in (ratings, WORLD), (simulated[1], "--strategy nope"):
        before = path.read_bytes()
        assert run(f"{options} --trace", path)[0] == 2
        assert path.read_bytes() == before

import json
import subprocess
import sys
from importlib.util import find_spec

import pytest

from tests.support.paths import ROOT


@pytest.mark.slow
@pytest.mark.skipif(find_spec("ipv8") is None, reason="needs the `bench` extra")
def test_the_benchmark_completes_its_exchanges_and_reports_each_ratio():
    command = [sys.executable, "-m", "benchmarks.exchange", "--json", "--rounds", "1"]
    command += ["--members", "20"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=ROOT)
    if "network namespace" in done.stderr:
        pytest.skip(done.stderr)
    assert (done.returncode, done.stderr) == (0, "")
    assert {"kept", "first_contact", "shelf"} <= json.loads(done.stdout).keys()


@pytest.mark.slow
def test_a_first_suggest_makes_fewer_connections_than_there_are_members():
    options = ["--members", "60", "--newcomers", "1", "--latency", "10ms"]
    command = [sys.executable, "-m", "benchmarks.first_suggest", *options]
    figures = json.loads(subprocess.run(command, capture_output=True, cwd=ROOT, check=True).stdout)
    assert figures["median"]["shelves"] == 60
    assert figures["worst"]["connections"] <= 16

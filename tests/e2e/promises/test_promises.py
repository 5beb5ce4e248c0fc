"""No rating is moved, lost or leaked, and no revoked member is answered, whatever happens."""

from collections import Counter
from random import Random

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import initialize, run_state_machine_as_test

from tests.e2e.promises.choices import walk
from tests.e2e.promises.driver import Driver
from tests.e2e.promises.machine import Machine
from tests.e2e.promises.stories import STORIES, opening


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    with Driver(tmp_path_factory.mktemp("swarm")) as driver:
        yield driver.found()


class Seasoned(Machine):
    @initialize(by_files=st.booleans())
    def begin(self, by_files):
        for name, arguments, options in opening(by_files):
            getattr(self, name)(*arguments, **options)


def play(driver, steps):
    machine = Machine(driver)
    try:
        for name, arguments, options in steps:
            print(name, *arguments, options or "")
            getattr(machine, name)(*arguments, **options)
            machine.check()
        machine.check_the_reader_catches_up()
    finally:
        machine.teardown()
    print(dict(machine.reached))
    return machine.reached


@pytest.mark.parametrize("name", STORIES)
def test_a_known_sequence_keeps_the_promises(driver, name):
    steps, goals = STORIES[name]
    reached = play(driver, steps)
    assert not [goal for goal in goals if not reached[goal]]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(16))
def test_a_mix_of_every_step_keeps_the_promises(driver, seed):
    assert play(driver, opening(by_files=seed % 2 == 0) + walk(Random(seed), 50))["like seen"]


@pytest.mark.parametrize(
    ("examples", "steps"), [(3, 12), pytest.param(20, 40, marks=pytest.mark.slow)]
)
def test_any_sequence_keeps_the_promises(driver, examples, steps):
    reached = Counter()
    run_state_machine_as_test(
        lambda: Seasoned(driver, reached),
        settings=settings(
            max_examples=examples,
            stateful_step_count=steps,
            derandomize=True,
            deadline=None,
            phases=[Phase.generate],  # Shrinking would take hours. The steps are printed.
            suppress_health_check=list(HealthCheck),
        ),
    )
    print(dict(reached))
    assert reached["like seen"]

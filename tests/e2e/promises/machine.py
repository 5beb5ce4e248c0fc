"""The state machine, with the steps that start and stop peers.

Every step can be taken in every state, and does nothing where it makes no sense. So the sequences
that are drawn depend on the seed alone, and not on how fast anything ran.
"""

from collections import Counter
from itertools import count

from hypothesis.stateful import RuleBasedStateMachine

from tests.e2e.promises.checks import Checks
from tests.e2e.promises.choices import EITHER, PEERS, step
from tests.e2e.promises.home_steps import HomeSteps
from tests.e2e.promises.model import AUTHORS, Model
from tests.e2e.promises.owner_steps import OwnerSteps
from tests.e2e.promises.rating_steps import RatingSteps

DAY = 24 * 3600


class Machine(RatingSteps, HomeSteps, OwnerSteps, Checks, RuleBasedStateMachine):
    def __init__(self, driver, reached=None):
        super().__init__()
        self.driver, self.reached = driver, Counter() if reached is None else reached
        driver.reset()
        members = {home: status["member"] for home, status in driver.founders.items()}
        self.model = Model(members)
        self.addresses, self.titles, self.unread = {}, {}, set()
        self.guests, self.expelled = list(driver.guests), {}
        self.backups, self.tracker_backup, self.lost_products = [], None, []
        self.numbers = count()
        driver.start_tracker()
        for home in ("keeper", "reader", *AUTHORS):
            self.start(home)

    def teardown(self):
        self.driver.kill_all()

    @step(6, home=PEERS)
    def start(self, home):
        if home in self.model.logs and home not in self.driver.running:
            self.go_online(home)
            status = self.driver.start(home)
            assert status or self.model.logs[home].member in self.model.out
            self.heard(home, status)

    @step(5, home=PEERS, kill=EITHER)
    def stop(self, home, kill=False):
        (self.driver.kill if kill else self.driver.stop)(home)
        self.unread.add(home)

    @step(3, home=(*PEERS, "reader"))
    def announce(self, home):
        if home in self.model.logs:
            self.go_online(home)
            self.heard(home, self.driver.announce(home))

    @step(2, name=(*PEERS, "reader", "tracker", "tracker"), days=(400, 0, -400, 1, -1))
    def jump_clock(self, name, days):
        self.driver.set_clock(name, days * DAY)

    def restart_tracker(self):
        """Running peers would find it again within seconds, so the step includes that."""
        running = [it for it in self.model.logs if it in self.driver.running]
        for home in running:
            self.go_online(home)
        self.driver.start_tracker()
        for home in running:
            self.announce(home)

    def go_online(self, home):
        self.model.going_online(home)
        self.unread.add(home)

    def heard(self, home, status):
        if not status or status["tracker_problem"]:
            return
        model, log = self.model, self.model.logs[home]
        model.announced(home)
        log.superseded = status.get("superseded", False)
        if status["route"] == "direct":
            self.addresses[home] = self.driver.running[home], status["route_detail"]
        if model.lost(log.member) and not (log.superseded or log.member in model.out):
            if home in self.driver.running:
                self.driver.publish(home)
            model.published(home)

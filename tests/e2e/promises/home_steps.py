"""A home is backed up, restored, copied, or given another swarm or another key."""

from copy import deepcopy

from tests.e2e.promises.choices import COPIES, EITHER, HOMES, PICKS, picked, step
from tests.e2e.promises.model import Grade, Product


class HomeSteps:
    @step(2, home=HOMES)
    def back_up_home(self, home):
        if home in self.model.logs:
            self.driver.run(home, "backup", file := self.driver.new_file("zip"))
            self.backups.append((home in COPIES, file, deepcopy(self.model.logs[home])))

    @step(2, home=HOMES, pick=PICKS)
    def restore_home(self, home, pick=0):
        own = [it for it in reversed(self.backups) if it[0] == (home in COPIES)]
        if not own:
            return
        (is_anns, file, log), was_running = picked(own, pick), home in self.driver.running
        self.driver.stop(home)
        replaced, log = self.model.logs.get(home), deepcopy(log)
        self._replace_log(home, log)
        aside = self.driver.json(home, "restore", file)["set_aside"]
        if replaced:
            # What it had acknowledged is in the log that was set aside, which is a backup too.
            self.backups.append((is_anns, aside[0], deepcopy(replaced)))
            self.backups[-1][2].abroad, log.abroad = {}, log.abroad or replaced.abroad
        self.reached["home restored"] += 1
        if was_running:
            self.start(home)

    @step(3, source=("ann", *COPIES))
    def copy_home(self, source="ann"):
        if source in self.model.logs:
            (target,) = set(COPIES) - {source}
            self.driver.kill(target)
            self.driver.copy(source, target)
            self._replace_log(target, deepcopy(self.model.logs[source]))

    @step(1.5, home=HOMES, used=EITHER, fuse=(None,) * 20 + tuple(range(40)), pick=PICKS)
    def switch_and_return(self, home, used=False, fuse=None, pick=0):
        if (log := self.model.logs.get(home)) is None or log.member in self.model.out:
            return
        driver, was_running = self.driver, home in self.driver.running
        own_swarm = driver.founders["ann"]["swarm"]
        driver.stop(home)
        if "elsewhere" not in driver.running:
            driver.start_tracker(name="elsewhere")
        joined = driver.start(
            home, driver.invites["used" if used else "elsewhere"], "--switch", fuse=fuse
        )
        driver.kill(home)
        self.go_online(home)
        status = driver.json(home, "status", statuses=(0, 1))
        assert status, f"1: after a failed switch, {home} is in no swarm"
        assert fuse is not None or bool(joined) == (status["swarm"] != own_swarm)
        self.reached["switch" if joined else "failed switch"] += 1
        if status["swarm"] != own_swarm:
            found = {product: grade for product, (grade, _) in driver.ratings(home).items()}
            assert found == log.abroad, f"1: in the other swarm, {home} has {found}"
            rated = driver.json(home, "rate", f"p{pick % 4}", 4)
            log.abroad[Product.titled(rated["id"], rated["title"])] = Grade(4, True, False)
            back = driver.start(home, driver.invites["ben" if home == "ben" else "ann"], "--switch")
            assert back, f"1: {home} cannot switch back"
            assert back["member"] == log.member
            self.heard(home, back)
            driver.stop(home)
        if was_running:
            self.start(home)

    @step(1, home=HOMES, leaves=EITHER, returns=EITHER)
    def end_membership(self, home, leaves, returns=False):
        if (log := self.model.logs.get(home)) is None:
            return
        driver = self.driver
        listed = {it["id"]: it["state"] for it in driver.json("tracker", "members")}
        if listed.get(log.member, "revoked") != "revoked":
            if leaves:
                driver.leave(home)
                self.model.left(home)
            else:
                with driver.until_served("revocations"):
                    driver.run("tracker", "revoke", log.member)
                self.model.revoked(log.member)
            self.reached["left" if leaves else "revoked"] += 1
        if returns:
            self.join_again(home)

    @step(3, home=HOMES)
    def join_again(self, home):
        if (log := self.model.logs.get(home)) and log.member in self.model.out:
            self.driver.stop(home)
            self.go_online(home)
            status = self.driver.start(home, self.driver.invite())
            assert status, f"{home} cannot join again"
            self.model.joined_again(home, status["member"])
            self.heard(home, status)

    def _replace_log(self, home, log):
        self.model.logs[home] = log
        self.model.announced_at.pop(home, None)
        self.model.promises = {
            member: it for member, it in self.model.promises.items() if it.home != home
        }
        self.unread.add(home)

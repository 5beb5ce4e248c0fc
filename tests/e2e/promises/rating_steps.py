"""A member rates, withdraws and shares, perhaps while something is killed."""

from tests.e2e.promises.choices import FUSES, HOMES, PICKS, TROUBLES, picked, step
from tests.e2e.promises.model import Grade, Product


class RatingSteps:
    @step(
        12,
        home=HOMES,
        pick=PICKS,
        stars=(5, 5, 4, 1),
        private=(False,) * 5 + (True,),
        fuse=FUSES,
        trouble=TROUBLES,
    )
    def rate(self, home, pick, stars=5, private=False, fuse=None, trouble=None):
        """Picks count back from the newest product. The first is the readers', and stays."""
        if home not in self.model.logs:
            return
        if self.model.logs[home].catalogue != self.model.store.catalogue:
            self.announce(home)
        if self.model.logs[home].catalogue == self.model.store.catalogue:
            product = picked(self.model.store.products[:0:-1], pick)
            arguments = ("rate", product.id, stars, "--private" if private else "--public")
            self._change(home, product, Grade(stars, stars > 3, private), arguments, fuse, trouble)

    @step(6, home=HOMES, pick=PICKS, fuse=FUSES, trouble=TROUBLES)
    def forget(self, home, pick=0, fuse=None, trouble=None):
        if product := self._rated(home, pick):
            arguments = ("forget", self.titles[home][product])
            self._change(home, product, None, arguments, fuse, trouble)

    @step(6, home=HOMES, pick=PICKS, fuse=FUSES, trouble=TROUBLES)
    def make_private(self, home, pick=0, fuse=None, trouble=None):
        if product := self._rated(home, pick):
            arguments = ("rate", self.titles[home][product], 5, "--private")
            self._change(home, product, Grade(5, True, True), arguments, fuse, trouble)

    @step(6, home=HOMES, fuse=FUSES)
    def share(self, home, fuse=None):
        if (log := self.model.logs.get(home)) is None:
            return
        self.go_online(home)
        self.model.promises.pop(log.member, None)
        delivery, preview = self._with_fuse(home, fuse, lambda it: self.driver.share(home, it))
        after = {product: grade for product, (grade, _) in self.driver.ratings(home).items()}
        listed = {it for it in after if it.name in preview}
        self.model.offered(home, listed)
        for product, grade in after.items():
            before = log.ratings.get(product)
            if before is None:
                assert (log.member, product) in self.model.shared, f"{product} is from nowhere"
            elif before.private and product not in log.unapproved:
                continue
            # It may add ratings, and change who sees them. It never changes a grade.
            log.ratings[product] = (before or grade)._replace(private=grade.private)
            if not grade.private:
                log.unapproved.discard(product)
                if before and before.private:  # If its product is away, no preview can list it.
                    self.model.offered(home, {product} - set(self.model.store.products))
        self.reached["share that took over"] += bool(log.superseded and listed)
        log.superseded = False
        self._report(home, delivery, tracker_up=True)

    def _rated(self, home, pick):
        """Picks count back from the latest public rating, and then the private ones."""
        if log := self.model.logs.get(home):
            if home not in self.driver.running and log.catalogue != self.model.store.catalogue:
                self.announce(home)
            self.check_ratings(home)
            latest = list(log.ratings)[::-1]
            return picked(sorted(latest, key=lambda it: it not in log.public), pick)
        return None

    def _change(self, home, product, grade, arguments, fuse, trouble):
        driver, model, log = self.driver, self.model, self.model.logs[home]
        self.go_online(home)
        model.promises.pop(log.member, None)
        if trouble == "tracker down":
            driver.kill("tracker")
        elif trouble:
            driver.running["tracker"].light_fuse(1)
        told = self._with_fuse(
            home, fuse, lambda it: driver.json(home, *arguments, fuse=it, statuses=(0, 1))
        )
        if told:
            rated = Product.titled(told["id"], told["title"])
            assert rated == product, f"1: {arguments} changed {rated}"
        else:
            assert fuse is not None, f"1: {arguments} failed in {home}"
            self.reached["killed before acknowledging"] += 1
        if told or driver.ratings(home).get(product, [None])[0] == grade:
            model.changed(home, product, grade)
        self._report(home, told and told["delivery"], tracker_up=not trouble)
        if trouble:
            driver.kill("tracker")
            self.restart_tracker()

    def _with_fuse(self, home, fuse, command):
        """Whichever process has the log is killed. A command takes over from a peer that dies."""
        if fuse is None or home not in self.driver.running:
            return command(fuse)
        self.driver.running[home].light_fuse(fuse)
        result = command(fuse)
        self.driver.kill(home)
        return result

    def _report(self, home, delivery, tracker_up):
        log = self.model.logs[home]
        if delivery and self.driver.delivered(delivery):
            self.reached["withdrawal delivered"] += bool(log.withdrawing)
            self.model.delivered(home, tracker_up, kept=delivery["reached"] > 0)
        elif delivery:
            self.reached["withdrawal not delivered"] += bool(log.withdrawing)
            log.superseded |= delivery.get("superseded", False)

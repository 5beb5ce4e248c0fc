"""The three promises, and enough liveness that silence cannot keep them."""

from hypothesis.stateful import invariant

from tests.e2e.promises import observers
from tests.e2e.promises.model import Product
from tests.support.waiting import wait_until


class Checks:
    @invariant()
    def check(self):
        self.reached["steps"] += 1
        # The files of a stopped home that no step has touched need not be read again.
        for home in sorted(self.unread.union(self.driver.running) & {"ann", "laptop", "ben"}):
            if home in self.model.logs:
                self.check_ratings(home)
        self.check_offers()
        self.check_revocations()

    def check_ratings(self, home):
        """1: each acknowledged rating is on its own product, and there is no other."""
        found, expected = self.driver.ratings(home), self.model.logs[home].ratings
        grades = {product: grade for product, (grade, _) in found.items()}
        assert grades == expected, f"1: {home} has {grades}, and acknowledged {expected}"
        self.titles[home] = {product: title for product, (_, title) in found.items()}
        self.unread.discard(home)

    def check_offers(self):
        """2: nothing private or withdrawn is offered, and what was delivered is."""
        driver = self.driver
        running = [it for it in self.model.logs if it in driver.running]
        offers = driver.call("reader", observers.asked)
        self._judge("the reader", offers, running)
        if any(self._objection(it) for it in offers):
            self.reached["stale copy excused"] += 1
            self.announce("reader")
            self._judge("the reader, having announced,", driver.call("reader", observers.asked))
        self._judge("the reader", driver.call("reader", observers.suggested))
        self._until_seen("a new reader", driver.offers_to_a_new_reader)

    def check_revocations(self):
        """3: a peer that has announced since a revocation gives that member no answer."""
        driver = self.driver
        for home, (process, address) in self.addresses.items():
            log = self.model.logs[home]
            expelled = sorted(log.revoked & self.expelled.keys())
            if not expelled or driver.running.get(home) is not process:
                continue
            if log.member not in driver.certificates:
                driver.certificates |= driver.wait_for(driver.bystander.certificates())
            if (certificate := driver.certificates.get(log.member)) is None:
                continue
            for guest in expelled:
                answers = driver.wait_for(self.expelled[guest].answers(certificate, address))
                assert not answers, f"3: {home} answers {answers} from a revoked member"
            if driver.wait_for(driver.bystander.answers(certificate, address)):
                self.reached["revoked refused, and member answered"] += 1

    def check_the_reader_catches_up(self):
        """It holds contacts and failed dials for some seconds, so this is not for every step."""

        async def read(service):
            return await observers.asked(service) + await observers.suggested(service)

        self._until_seen("the reader", lambda: self.driver.call("reader", read))

    def _until_seen(self, reader, read):
        running = [it for it in self.model.logs if it in self.driver.running]
        due = {
            (member, product)
            for member, promise in self.model.promises.items()
            if promise.home in running or (promise.kept and "keeper" in running)
            for product in promise.likes
        }
        missing = set()

        def seen():
            nonlocal missing
            self._judge(reader, offers := read(), running * (reader == "the reader"))
            missing = due - {(it.member, Product.titled(it.id, it.title)) for it in offers}
            if due and not any(it.how == "suggest" for it in offers):
                missing.add("any suggestion")
            for home in running if missing else ():  # A jump of its clock unseats everyone.
                self.announce(home)
            return not missing

        try:
            wait_until(seen)
        except AssertionError as error:
            if missing:
                error.add_note(f"Still not seen by {reader}: {missing}")
            raise
        self.reached["like seen"] += bool(due)
        away = [it for it in self.model.promises.values() if it.home not in running]
        self.reached["like seen at the keeper"] += "keeper" in running and any(
            it.kept and it.likes for it in away
        )

    def _judge(self, reader, offers, stale_copies=()):
        for offer in offers:
            objection = self._objection(offer, stale_copies)
            assert not objection, f"2: {reader} is given {offer}, though {objection}"

    def _objection(self, offer, stale_copies=()):
        product = Product.titled(offer.id, offer.title)
        return self.model.objection(offer.member, product, stale_copies)

"""What the owner does, and what befalls the tracker."""

import shutil

from tests.e2e.promises.choices import EITHER, PICKS, picked, step
from tests.e2e.promises.model import Product

NAMES = ("Dune", "Cats", "Jaws", "Rocky", "Brazil", "Psycho", "Vertigo", "Gandhi", "Memento")


class OwnerSteps:
    @step(3, again=EITHER)
    def add_product(self, again=False):
        """It takes the next id, which before a restore may have been another product's."""
        products = self.model.store.products
        new_id, number = f"p{len(products)}", next(self.numbers)
        lost = [it for it in self.lost_products if it.id == new_id]
        name = NAMES[number % len(NAMES)] + "abcdefghijklmnopqrstuvwxyz"[number // len(NAMES)] * 3
        product = lost[0] if lost and again else Product(new_id, name)
        self.reached["id reused"] += bool(lost) and not again
        products.append(product)
        self._amend("add", self.driver.catalogue_file([product]))

    @step(1, pick=PICKS)
    def retire_product(self, pick=0):
        store = self.model.store
        if product := picked([it for it in store.products[:0:-1] if it not in store.retired], pick):
            store.retired.add(product)
            self._amend("retire", product.id)

    @step(1, pick=PICKS)
    def rename_product(self, pick=0):
        product = picked(self.model.store.products[:0:-1], pick)
        self.model.store.retired.discard(product)
        file = self.driver.catalogue_file([product], f" cut {next(self.numbers)}")
        self._amend("add", file, "--rename")

    @step(2, by_files=EITHER)
    def back_up_tracker(self, by_files):
        driver, file = self.driver, None
        if by_files:
            driver.stop("tracker")
            driver.copy("tracker", "tracker-copy")
        else:
            driver.run("tracker", "backup", file := driver.new_file("zip"))
        self.tracker_backup = file, self.model.tracker_backup()
        if by_files:
            self.restart_tracker()

    @step(4, store_lost=EITHER)
    def restore_tracker(self, store_lost=False):
        if self.tracker_backup is None:
            return
        driver, (file, backup) = self.driver, self.tracker_backup
        how = "files" if file is None else "lost" if store_lost else "merged"
        self.lost_products += [
            it for it in self.model.store.products if it not in backup[1].products
        ]
        self.model.tracker_restored(backup, how)
        self.reached[f"tracker restored: {how}"] += 1
        if how == "merged":
            with driver.until_served("catalogue"):
                driver.run("tracker", "restore", file)
            self.announce("reader")
            return
        driver.kill("tracker")
        if how == "files":
            driver.copy("tracker-copy", "tracker")
        else:
            shutil.rmtree(driver.homes / "tracker")
            driver.run("tracker", "restore", file)
        self.restart_tracker()

    @step(2, leaves=EITHER)
    def revoke_guest(self, leaves=False):
        guest = self.guests.pop() if self.guests else self.driver.guest()
        if leaves:
            self.driver.wait_for(guest.leave())
        else:
            with self.driver.until_served("revocations"):
                self.driver.run("tracker", "revoke", guest.id)
        self.model.revoked(guest.id)
        self.expelled[guest.id] = guest

    @step(1)
    def kill_tracker(self):
        self.driver.kill("tracker")
        self.restart_tracker()

    def _amend(self, *arguments):
        with self.driver.until_served("catalogue"):
            self.driver.run("tracker", "catalog", *arguments)
        self.model.catalogue_changed()
        self.announce("reader")

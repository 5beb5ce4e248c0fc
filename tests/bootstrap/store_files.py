"""Does to a store what an owner or an accident would, with no word to the tracker."""

import sqlite3
from contextlib import closing

from bootstrap.store.sqlite import FILE


class StoreFiles:
    def __init__(self, swarm, valkey):
        self.folder = swarm.home("tracker").tracker
        self.url = valkey.url if valkey else None
        self._swarm, self._valkey = swarm, valkey

    def copy(self):
        if self._valkey:
            return self._valkey.contents()
        copy = sqlite3.connect(":memory:")
        self._swarm.callback(copy.close)
        with closing(sqlite3.connect(self.folder / FILE)) as database:
            database.backup(copy)
        return copy

    def put_back(self, copy):
        if self._valkey:
            self._valkey.replace_contents(copy)
        else:
            with closing(sqlite3.connect(self.folder / FILE)) as database:
                copy.backup(database)

    def lose(self):
        if self._valkey:
            self._valkey.replace_contents([])
        else:
            (self.folder / FILE).unlink()

    async def restart(self, guests, copy=None):
        """With a copy, it is a restore by hand."""
        await self._swarm.stop_tracker()
        if copy:
            self.put_back(copy)
        await self._swarm.start_tracker(store_url=self.url)
        for guest in guests.all:
            await guest.connect(self._swarm.endpoint)
        return self._swarm.admin

"""A swarm with a keeper, whose members have names."""

from peer.rating import Rating
from tests.support.waiting import eventually
from tipoff.app.members import ChooseName, ListNames


class Club:
    def __init__(self, swarm, keeper):
        self.swarm, self.keeper = swarm, keeper

    @classmethod
    async def start(cls, swarm, catalogue=None, **options):
        await swarm.start_tracker(catalogue, **options)
        return cls(swarm, await swarm.join("keeper", keeper=True))

    async def member(self, label, stars=None, named=True):
        node = await self.swarm.join(label)
        await node.record({at: Rating(it >= 4, it, "stars") for at, it in (stars or {}).items()})
        if named:
            await self.call(node, ChooseName(label.title()))
        await self.swarm.services[node].deliver()
        return node

    async def call(self, node, call):
        return await self.swarm.services[node].call(call)

    async def names(self, node):
        return [it.name for it in (await self.call(node, ListNames(compare=False))).members]

    async def profile(self, reader, author):
        """The author's opinions and notes as the reader is given them now, or None."""
        found = (await reader.profiles.read([author.identity.key])).get(author.identity.key)
        return found and ({at: it.name for at, it in found.opinions.items()}, found.notes)

    def on_keepers_disk(self, text):
        return any(text in it.read_bytes() for it in self.swarm.home("keeper").peer.glob("log.db*"))

    async def until_purged(self, text):
        await eventually(lambda: not self.on_keepers_disk(text))

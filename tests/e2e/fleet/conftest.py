import pytest

import tipoff
from peer.catalogue import Catalogue


class Fleet:
    """A swarm of 200 mirrors, whose runners are searches with no port."""

    def __init__(self, swarm):
        self.swarm = swarm
        self.keeper = self.invite = None
        self.working = set()
        self.probed = []  # By the latest run.

    async def start(self, count=200, *, keeper=True, urls=None):
        ids = [f"m{number}" for number in range(count if urls is None else len(urls))]
        urls = urls or [f"http://{each}.invalid/" for each in ids]
        await self.swarm.start_tracker(Catalogue({"id": ids, "title": ids, "url": urls}))
        if keeper:
            self.keeper = await self.swarm.join("keeper", keeper=True)
        self.invite = await self.new_invite()

    async def new_invite(self):
        return (await self.swarm.admin.invite(uses=None, ephemeral=True)).encode()

    async def judge(self, mirror):
        self.probed.append(mirror.id)
        return mirror.id in self.working

    async def run(self, name="runner", judge=None, **options):
        self.probed = []
        options = {"invite": self.invite, "probe_timeout": None} | options
        return await tipoff.search(judge or self.judge, home=self.swarm.folder / name, **options)


@pytest.fixture
def fleet(swarm, monkeypatch):
    # An overloaded machine must not be taken for a tracker that hangs.
    monkeypatch.setattr("tipoff.runner.JOIN_SECONDS", 120)
    monkeypatch.setattr("tipoff.runner.STEP_SECONDS", 120)
    return Fleet(swarm)


@pytest.fixture
def fallback(tmp_path):
    path = tmp_path / "fallback.csv"
    path.write_text("id,url\nf1,http://f1.invalid/\nf2,http://f2.invalid/\n")
    return path

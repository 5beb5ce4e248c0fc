from pathlib import Path

import pytest

from peer.errors import TipoffError
from peer.node import Settings
from peer.protocol.identity import fingerprint
from peer.rating import GOOD
from tests.support.swarm import Swarm
from tipoff.app.hosting import switch


class Killed(BaseException):
    pass


@pytest.fixture
async def other(tmp_path):
    async with Swarm(tmp_path / "other") as other:
        await other.start_tracker()
        yield other


@pytest.fixture
async def invite(swarm):
    """Ann has used it, rated a product and stopped."""
    await swarm.start_tracker()
    ann = await swarm.join("ann", invite=(invite := await swarm.admin.invite()))
    await ann.record({7: GOOD})
    await swarm.stop(ann)
    return invite


async def held(swarm):
    ann = await swarm.join("ann", online=False, serve=False)
    await swarm.stop(ann)
    return ann.identity.swarm, ann.log.ratings


async def test_switching_swarms_and_back_loses_nothing(swarm, other, invite):
    home = swarm.home("ann")
    assert await switch(home, Settings(), invite) is None
    aside = await switch(home, Settings(), await other.admin.invite())
    assert aside == home.inactive(fingerprint(invite.swarm))
    assert await held(swarm) == (other.admin.identity.swarm, {})
    await swarm.stop_tracker()
    await switch(home, Settings(), invite)
    assert await held(swarm) == (invite.swarm, {7: GOOD})


async def test_a_switch_that_fails_changes_nothing(swarm, other, invite):
    await other.join(invite=(used := await other.admin.invite()))
    with pytest.raises(TipoffError, match="used up"):
        await switch(swarm.home("ann"), Settings(), used)
    assert await held(swarm) == (invite.swarm, {7: GOOD})
    await switch(swarm.home("ann"), Settings(), await other.admin.invite())
    await switch(swarm.home("ann"), Settings(), invite)
    assert await held(swarm) == (invite.swarm, {7: GOOD})


@pytest.mark.parametrize("renames", [0, 1, 2])
async def test_a_switch_that_is_killed_is_completed(swarm, other, invite, monkeypatch, renames):
    def counted(call):
        def step(path, *arguments, **named):
            if path.name in ("peer", "switching") and not next(steps, False):
                raise Killed
            return call(path, *arguments, **named)

        return step

    steps, new = iter([True] * renames), await other.admin.invite()
    with monkeypatch.context() as patch:
        for name in ("rename", "unlink"):
            patch.setattr(Path, name, counted(getattr(Path, name)))
        with pytest.raises(Killed):
            await switch(swarm.home("ann"), Settings(), new)
    assert await held(swarm) == (new.swarm, {})
    await switch(swarm.home("ann"), Settings(), invite)
    assert await held(swarm) == (invite.swarm, {7: GOOD})


async def test_a_home_that_an_earlier_failure_left_unjoined_can_switch_back(swarm, other, invite):
    home = swarm.home("ann")
    aside = home.inactive(fingerprint(invite.swarm))
    aside.root.mkdir(parents=True)
    home.peer.rename(aside.peer)
    await other.join(invite=(used := await other.admin.invite()))
    with pytest.raises(TipoffError, match="used up"):
        await swarm.join("ann", invite=used)
    await switch(home, Settings(), invite)
    assert await held(swarm) == (invite.swarm, {7: GOOD})

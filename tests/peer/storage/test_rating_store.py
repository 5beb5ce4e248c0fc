import sqlite3
from contextlib import asynccontextmanager, closing

import pytest

from peer.errors import TipoffError
from peer.rating import BAD, GOOD, Rating
from peer.storage.rating_store import FILE, RatingStore
from tests.support.swarm import products

CATALOGUE = products(10)


@asynccontextmanager
async def opened(folder, catalogue=CATALOGUE):
    log = await RatingStore.open(folder)
    try:
        await log.adopt(catalogue)
        yield log
    finally:
        await log.database.close()


async def test_every_field_and_the_order_survive_a_restart(tmp_path):
    full = Rating(True, 4.5, "stars", imported=True, private=True, expires=99.5)
    full = full.as_measurement(7.25, BAD.as_measurement(3))
    async with opened(tmp_path) as log:
        await log.record({5: BAD, 3: full, 9: GOOD}, now=1)
        await log.record({5: GOOD}, now=2)
        await log.skip(8, expires=50)
        await log.forget([9])
    async with opened(tmp_path) as log:
        assert list(log.log.ratings.items()) == [(3, full), (5, GOOD)]
        assert log.log.skipped == {8}


async def test_verdicts_and_skips_expire_and_others_stay(tmp_path):
    async with opened(tmp_path) as log:
        await log.record({1: GOOD, 2: Rating(False, 0, expires=100)}, now=0)
        await log.skip(3, expires=200)
        assert not await log.expire(99)
        assert await log.expire(100)
        assert (list(log.log.ratings), log.log.skipped) == ([1], {3})
        assert await log.expire(200)
        assert not log.log.skipped


async def test_the_log_is_for_its_owner_alone(tmp_path):
    async with opened(tmp_path / "peer") as log:
        await log.record({1: GOOD}, now=0)
        for path in (tmp_path / "peer", *(tmp_path / "peer").iterdir()):
            assert path.stat().st_mode & 0o077 == 0


async def test_a_newer_format_is_refused_untouched(tmp_path):
    with closing(sqlite3.connect(tmp_path / FILE)) as db:
        db.execute("PRAGMA user_version = 99")
    before = (tmp_path / FILE).read_bytes()
    with pytest.raises(TipoffError, match=r"has format 99.*Upgrade Tipoff"):
        await RatingStore.open(tmp_path)
    assert (tmp_path / FILE).read_bytes() == before


async def test_a_file_that_is_no_log_is_named_and_kept(tmp_path):
    (tmp_path / FILE).write_bytes(b"not a database" * 100)
    with pytest.raises(TipoffError, match=FILE):
        await RatingStore.open(tmp_path)
    assert (tmp_path / FILE).read_bytes() == b"not a database" * 100

"""Each file in accounts/ is a host's accounts as one format wrote them. Never regenerate one."""

import shutil
from pathlib import Path

import pytest

from bootstrap import accounts

FOLDER = Path(__file__).with_name("accounts")


@pytest.mark.parametrize("number", range(1, len(accounts.MIGRATIONS) + 1))
async def test_stored_accounts_open_whole(number, tmp_path):
    shutil.copyfile(FOLDER / f"{number}.db", tmp_path / accounts.FILE)
    async with accounts.open_accounts(tmp_path) as stored:
        assert await stored.url() == "https://club.test"
        assert [(it.id, it.key) for it in await stored.all()] == [("1" * 16, bytes([1]) * 32)]
        assert await stored.deleted() == ["2" * 16]
        device = await stored.device("cookie")
        assert (device.account, device.label, device.used) == ("1" * 16, "Safari on iPhone", 2000)
        assert (await stored.link(bytes([4]) * 16, 2**40)).account == "4" * 16

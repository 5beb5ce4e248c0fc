import logging

import pytest

from bootstrap.admin import open_admin
from peer.catalogue import Catalogue
from peer.errors import TipoffError
from tests.support.club import FILMS
from tipoff.cli.catalog import with_file


async def test_the_catalogue_follows_the_rows_of_the_start_up_file(tmp_path, store_url, caplog):
    async def offered_after(rows):
        await admin.load(Catalogue.of(list(rows)))
        _, now = await admin.catalogue()
        return "".join(id for at, id in enumerate(now.ids) if at not in now.retired)

    caplog.set_level(logging.INFO)
    async with open_admin(tmp_path / "tracker", store_url, create=True) as admin:
        assert await offered_after("abcd") == "abcd"
        await admin.update_catalogue(lambda old: old.merged(Catalogue.of(["x"])))
        await admin.retire(["d"])
        assert await offered_after("a") == "ax"
        assert "Retired, as the file no longer has them: b, c" in caplog.messages
        await admin.retire(["c"])
        assert await offered_after("abcd") == "abx"
        assert await offered_after("b") == "bx"
        await admin.update_catalogue(lambda old: old.merged(Catalogue.of(["a"])))
        assert await offered_after("be") == "abxe"


def test_a_file_that_reuses_an_id_for_another_title_needs_the_owners_word():
    renumbered = Catalogue.of(["2"], ["Brazil (1985)"])
    with pytest.raises(TipoffError, match=r"Heat.*Brazil.*--rename"):
        with_file(FILMS, renumbered, False)
    assert with_file(FILMS, renumbered, True).titles[1] == "Brazil (1985)"


def test_adding_a_file_clears_personal_columns_that_were_published_before():
    published = Catalogue({"id": ["1"], "title": ["Emma"], "private_notes": ["A present"]})
    cleaned = with_file(published, Catalogue.of(["2"], ["Dune"]))
    assert dict(cleaned.columns) == {"id": ["1", "2"], "title": ["Emma", "Dune"]}

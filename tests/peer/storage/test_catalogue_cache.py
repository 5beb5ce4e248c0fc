from dataclasses import replace

import pytest

from peer.catalogue import LARGE, SEARCHES, Catalogue, PackedColumn, rows_with
from peer.node import SharedResources
from peer.protocol.catalogue import paginate
from peer.storage.catalogue_cache import WHOLE

IDS = [f"p{at}" for at in range(LARGE)]
TITLES = ["", "Amélie", *(f"Film {at % 9000}" for at in range(2, LARGE))]
CATALOGUE = replace(Catalogue.of(IDS, TITLES), first_titles={5: "Old"}).joining(3, 4)


async def loaded(folder, catalogue=CATALOGUE):
    """As by a new process."""
    manifest, pages = paginate(catalogue, 1)

    async def fetch(digest):
        return pages[digest]

    resources = SharedResources(folder)
    try:
        found = await resources.catalogue(manifest, fetch)
    finally:
        await resources.close()
    assert paginate(found, 1)[0] == manifest
    assert [found.prefix(it) for it in (100, None)] == [catalogue.prefix(it) for it in (100, None)]
    return found


async def test_a_large_catalogue_is_read_back_packed_and_behaves_as_lists_do(tmp_path):
    await loaded(tmp_path)
    titles = (await loaded(tmp_path)).titles
    assert isinstance(titles, PackedColumn)
    assert list(titles) == TITLES
    for at in (0, 1, -1, slice(1), slice(3, 3), slice(-2, None), slice(None, None, -700)):
        assert titles[at] == TITLES[at]
    for title in ("", "Film 7", "Film", TITLES[-1], "Film 7\0Film 8", "\ud800"):
        assert list(rows_with(titles, title)) == list(rows_with(TITLES, title))
    with pytest.raises(IndexError):
        titles[LARGE]


async def test_the_copy_of_another_catalogue_is_not_used(tmp_path):
    await loaded(tmp_path)
    await loaded(tmp_path, CATALOGUE.merged(Catalogue.of(["p9"], ["Renamed"])))


async def test_a_cell_that_cannot_be_packed_is_read_from_its_page(tmp_path):
    for _ in range(2):
        await loaded(tmp_path, Catalogue.of(IDS, ["a\0b", *TITLES[1:]]))


def as_if_compressed(archive):
    """One bit of the directory says whether a member is stored or deflated."""
    method = archive.rindex(b"PK\1\2") + 10
    return archive[:method] + b"\x08" + archive[method + 1 :]


@pytest.mark.parametrize(
    "damage",
    [
        lambda it: b"",
        lambda it: it[:-9],
        lambda it: it.replace(b"Film 77", b"Film 88"),
        as_if_compressed,
    ],
)
async def test_a_damaged_copy_is_made_again_and_a_killed_write_is_cleared(tmp_path, damage):
    await loaded(tmp_path)
    (tmp_path / WHOLE).write_bytes(damage((tmp_path / WHOLE).read_bytes()))
    (abandoned := tmp_path / f".{WHOLE}.0123abcd.partial").touch()
    await loaded(tmp_path)
    assert isinstance((await loaded(tmp_path)).titles, PackedColumn)
    assert not abandoned.exists()


def test_a_few_ids_are_searched_for_and_many_are_indexed():
    catalogue = Catalogue.of(IDS)
    catalogue.prefetch([*IDS[:500], "absent"])
    assert [catalogue.with_id(it) for it in (*IDS[:501], "absent")] == [*range(501), None]
    assert "index" not in vars(catalogue)
    assert [catalogue.with_id(it) for it in IDS[600:][:SEARCHES]] == [*range(600, 600 + SEARCHES)]
    assert "index" in vars(catalogue)

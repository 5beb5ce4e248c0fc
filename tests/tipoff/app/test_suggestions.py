import pytest

from peer.catalogue import Catalogue
from peer.errors import UsageError
from peer.rating import GOOD
from tests.support.club import bring
from tipoff.app.import_export import ExportLog
from tipoff.app.ratings import Forget, Rate
from tipoff.app.suggestions import Filters, ListFilters, ListMarked, SetMark, Suggest

WORKS = Catalogue(
    {
        "id": list("abcd"),
        "title": ["Heat (1995)", "Fargo (1996)", "Alien (1979)", "Emma (1815)"],
        "genres": ["Crime", "Comedy|Crime", "Horror|Sci-Fi", "Comedy"],
        "kind": ["film", "film", "film", "book"],
    }
)
SHELF = b"title,year,stars,status\nHeat,1995,,watched\nAlien,1979,,wishlist\nUp,2009,,wishlist\n"


@pytest.fixture
async def service(swarm):
    await swarm.start_tracker(WORKS)
    await (await swarm.join()).record(dict.fromkeys(range(4), GOOD))
    return swarm.services[await swarm.join("ann")]


async def suggested(service, count=10, **filters):
    return "".join(sorted(it.product.id for it in await service.call(Suggest(count, **filters))))


async def wanted(service):
    listing = await service.call(ListMarked("wanted"))
    return [it.id for it in listing.products], [it.title for it in listing.rows]


async def test_a_filter_applies_before_the_list_is_cut(service):
    assert await suggested(service, 1, kind="books") == "d"
    assert await suggested(service, 1, genre="sci fi") == "c"
    assert await suggested(service, genre="Comedy", decade=1990) == "b"
    assert await suggested(service) == "abcd"
    genres = ["Comedy", "Crime", "Horror", "Sci-Fi"]
    assert await service.call(ListFilters()) == Filters(
        ["book", "film"], genres, [1990, 1970, 1810]
    )
    with pytest.raises(UsageError, match="Choose from Comedy, Crime"):
        await suggested(service, genre="Comdy")


async def test_what_was_seen_is_never_suggested_until_it_is_forgotten(swarm, service):
    summary = await bring(service, SHELF)
    assert (summary.seen, summary.wanted, summary.unmatched) == (1, 2, 0)
    await swarm.stop(service.node)
    service = swarm.services[await swarm.join("ann")]
    assert await suggested(service) == "bcd"
    assert service.node.log.shelf().products == []
    await service.call(Forget("Heat"))
    assert await suggested(service) == "abcd"


async def test_the_want_list_follows_the_catalogue_and_survives_an_export(swarm, service):
    await bring(service, SHELF)
    await service.call(SetMark("Emma", "wanted"))
    other = swarm.services[await swarm.join()]
    await bring(other, await service.call(ExportLog()))
    assert await wanted(other) == await wanted(service) == (["d", "c"], ["Up"])
    assert await suggested(other) == "bcd"
    await swarm.admin.update_catalogue(lambda old: old.merged(Catalogue.of(["e"], ["Up (2009)"])))
    await swarm.catch_up()
    await service.call(Rate("Alien", "5"))
    assert await wanted(service) == (["e", "d"], [])


async def test_a_reason_names_a_title_as_people_say_it(swarm):
    await swarm.start_tracker(Catalogue.of([f"Film {number}, The (1999)" for number in range(200)]))
    for liked in (range(6), range(6), range(6), range(50, 56), range(60, 66)):
        await (await swarm.join()).record(dict.fromkeys(liked, GOOD))
    await (ann := await swarm.join("ann")).record(dict.fromkeys(range(4), GOOD))
    (tip,) = await swarm.services[ann].call(Suggest(1))
    assert " The Film " in tip.why

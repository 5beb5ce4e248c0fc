"""Members who import your likes and the same ten junk films get no more than their share."""

import csv
import io
from random import Random

import pytest

from peer.catalogue import Catalogue
from tests.support.club import tipoff
from tests.support.paths import DATA
from tipoff.lab.worlds import Scenario

FILMS = DATA / "movielens-small" / "ratings.csv"
CLUB = 12
REFRESHES = 3


def generated_films(rng):
    """As in MovieLens, a few films are seen by most, and some members rate far more than others."""
    films = range(3000)
    catalogue = Catalogue.of([str(film) for film in films], [f"Film {film}" for film in films])
    weights = [1 / (film + 10) for film in films]
    counts = [rng.choice((60, 100, 200, 500)) for _ in range(CLUB)]
    stars = (1, 2, 3, 3, 3.5, 4, 4, 4.5, 5)
    return catalogue, [
        {film: rng.choice(stars) for film in rng.choices(films, weights, k=it)} for it in counts
    ]


def real_films(rng):
    world = Scenario(ratings=str(FILMS)).world()
    histories = map(world.history, rng.sample(range(len(world.likes)), CLUB))
    return world.catalogue, [{film: it.grade for film, it in each.items()} for each in histories]


def export(catalogue, stars):
    text = io.StringIO()
    rows = ((catalogue.ids[film], catalogue.titles[film], grade) for film, grade in stars.items())
    csv.writer(text).writerows([("id", "title", "stars"), *rows])
    return text.getvalue().encode()


@pytest.mark.slow
@pytest.mark.parametrize("copycats", [1, 2, 3])
async def test_copycats_among_twelve_take_at_most_one_place_each(swarm, tmp_path, copycats):
    rng = Random(copycats)
    catalogue, histories = (real_films if FILMS.exists() else generated_films)(rng)
    honest = histories[: CLUB - copycats]
    junk = rng.sample(sorted(set(range(catalogue.size)).difference(*honest)), 10)
    # The junk has the top grade and is rated last, so that a full shelf does not leave it out.
    copied = {film: stars for film, stars in honest[0].items() if stars >= 4}
    copied |= dict.fromkeys(junk, 5)
    await swarm.start_tracker(catalogue)
    nodes = []
    for number, stars in enumerate(honest + [copied] * copycats):
        nodes.append(await swarm.join(f"member{number}", control=True))
        path = tmp_path / f"ratings{number}.csv"
        path.write_bytes(export(catalogue, stars))
        counts, _ = await tipoff(swarm, f"member{number}", "import", path, "--yes", "--json")
        assert counts["imported"] == len(stars)
    await swarm.catch_up()
    assert all(set(junk) <= set(it.log.shelf().likes.tolist()) for it in nodes[-copycats:])

    async def junk_places():
        places = []
        for _ in range(REFRESHES):
            listed, _ = await tipoff(swarm, "member0", "suggest", "--json")
            assert len(listed) == 10
            places.append(sum(catalogue.index[it["id"]] in junk for it in listed))
        return places

    running = await junk_places()
    # Every copycat was heard, so the list is clean on its merits.
    heard = {member for member, *_ in nodes[0].strategies.get().shelves()}
    assert heard >= {it.identity.key for it in nodes[1:]}
    # Now each command starts a peer of its own, from what the last one saved.
    await swarm.stop(nodes[0])
    restarted = await junk_places()
    assert max(running + restarted) <= copycats, (running, restarted)

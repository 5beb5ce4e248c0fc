import numpy as np
import pytest

from tipoff.lab.worlds import Scenario


@pytest.fixture(scope="session")
def tastes(tmp_path_factory):
    """200 users who each like 25 of 300 products, by five hidden traits and by popularity."""
    rng = np.random.default_rng(0)
    appeal = rng.normal(size=(200, 5)) @ rng.normal(size=(5, 300)) + rng.gumbel(size=(200, 300))
    liked = np.argsort(-appeal - rng.normal(size=300), axis=1)[:, :25]
    path = tmp_path_factory.mktemp("tastes") / "ratings.csv"
    rows = [f"u{user},p{product},5" for user, row in enumerate(liked) for product in row]
    path.write_text("\n".join(["user,product,rating", *rows]))
    return Scenario(ratings=str(path))

from random import Random

import pytest


@pytest.fixture
def ratings(tmp_path):
    """Forty users in two camps. Each likes 20 of its camp's 30 products and dislikes 10 others."""
    rng = Random(0)
    lines = ["user,product,rating"]
    for user in range(40):
        liked = rng.sample(range(user % 2 * 30, user % 2 * 30 + 30), 20)
        lines += [f"u{user},m{product},{rng.choice((4, 5))}" for product in liked]
        lines += [f"u{user},m{60 + user * 10 + step},{rng.choice((1, 3))}" for step in range(10)]
    path = tmp_path / "ratings.csv"
    path.write_text("\n".join(lines))
    return path

import pytest

from peer.profile import Opinion
from tipoff.app.reasons import with_names

ANN = {"Ann": Opinion.LOVED}
FOUR = {"Dan": Opinion.LOVED, "Cat": Opinion.LIKED, "Bob": Opinion.LIKED} | ANN


@pytest.mark.parametrize(
    ("why", "opinions", "fans", "expected"),
    [
        ("liked by 9 members", FOUR, 9, "Ann and Dan loved it, and Bob and 6 others liked it"),
        ("liked by 1 member, drawn by lot", ANN, 1, "Ann loved it, drawn by lot"),
        ("liked by 1 member who also liked Up", ANN, 1, "Ann loved it, and also liked Up"),
        (
            "liked by 2 members who also liked Up",
            ANN,
            3,
            "Ann loved it, and 2 others liked it; 2 of them also liked Up",
        ),
        ("liked by 1 member, and shares X with Up", ANN, 1, "Ann loved it; it shares X with Up"),
        ("a plug-in's reason", ANN, 2, "Ann loved it; a plug-in's reason"),
    ],
)
def test_names_take_the_place_of_a_count(why, opinions, fans, expected):
    assert with_names(why, opinions, fans) == expected

import pytest

from peer.errors import UsageError
from peer.names import checked_name, look_alike


@pytest.mark.parametrize(
    "name",
    ["Ann Lee", "O'Neil", "Zoë", "J.R.R.", "李雷", "प्रिया", "Nguyễn", "דוד", "Ann-2", "Andy"],
)
def test_people_can_have_their_names(name):
    assert checked_name(f" {name}  ") == name


@pytest.mark.parametrize(
    "name",
    [
        *("", " ", "A" * 33, "=1+1", "-y", "@ann", "3 members", "<b>Ann", "Ann, Bob", "A\nB"),
        *("Ann\x1b[2J", "Ann\u202e", "An\u200bn", "Ann\u3164", "Ann\ufe0f", "A\u00adnn", "A\ud800"),
        *(
            "A" + "\u0334" * 9,
            "Ann and Bob",
            "Ann \u0430nd Bob",
            "You",
            "KEEPER",
            "Ann hated it and",
        ),
    ],
)
def test_a_name_is_only_text_that_can_be_seen(name):
    with pytest.raises(UsageError):
        checked_name(name)


@pytest.mark.parametrize(
    "other",
    [
        *("Ann=ANN", "ann=\u0410nn", "bob=\u0412ob", "Bob=B0b", "Ian=lan", "Ian=ian", "Amy=Arny"),
        *(
            "Zoe=Zoë",
            "Ann Lee=Ann-Lee",
            "Ann=\uff21\uff4e\uff4e",
            "Kate=\u039aate",
            "Strauss=Strauß",
        ),
        *("AMY=Arny", "Ann=\u13aann", "Oli=0li", "Ann=Ann."),
    ],
)
def test_look_alikes_are_one_name(other):
    assert look_alike(*other.split("="))


@pytest.mark.parametrize("pair", ["Ann=Anna", "Eli=Ell", "Tim=Tom", "李雷=李梅", "कमल=कमला"])
def test_other_names_are_not(pair):
    assert not look_alike(*pair.split("="))

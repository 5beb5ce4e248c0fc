"""Which texts are names, and when two of them could be taken for each other."""

import re
from functools import cache, lru_cache
from unicodedata import category, normalize

from peer import limits
from peer.errors import UsageError

PUNCTUATION = " .-_'\u2019"
# Letters and marks that are drawn as nothing: fillers, and selectors of a variant.
_INVISIBLE = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)
_ACCENTS = re.compile("[\u0300-\u036f]")
# More marks than any script puts on one letter would be drawn over the lines around it.
_STACKED = "M" * 4
# With one of these in a name, "Ann and Bob loved it" could say something else.
SENTENCE_WORDS = ("and", "you", "loved", "liked", "member", "members", "other", "others")
RESERVED = ("me", "all", "everyone", "everybody", "nobody", "keeper", "tracker", "tipoff")


def checked_name(typed: str) -> str:
    """As it is shown. A name starts with a letter, so it is never a formula or an option."""
    name = " ".join(filter(None, normalize("NFKC", typed).strip().split(" ")))
    if not 0 < len(name) <= limits.SHOWN_NAME_CHARS:
        raise UsageError(f"A name has 1 to {limits.SHOWN_NAME_CHARS} characters. Choose another.")
    kinds = "".join(category(it)[0] for it in name if it not in PUNCTUATION)
    if not name[0].isalpha() or kinds.strip("LMN") or _STACKED in kinds or _INVISIBLE.search(name):
        raise UsageError(
            "A name starts with a letter, and has only letters, digits, spaces and . - _ ' "
            "Choose another."
        )
    words = re.split(f"[{re.escape(PUNCTUATION)}]", name)
    if any(look_alike(word, it) for word in words for it in SENTENCE_WORDS) or any(
        look_alike(name, it) for it in RESERVED
    ):
        raise UsageError(f"{name!r} would be misread where a reason names you. Choose another.")
    return name


def look_alike(one: str, other: str) -> bool:
    return not skeletons(one).isdisjoint(skeletons(other))


def as_typed(name: str) -> str:
    """Without case, accents or punctuation, which nobody should have to type to find a member."""
    bare = _ACCENTS.sub("", normalize("NFKD", normalize("NFKD", name).casefold()))
    return "".join(it for it in bare if it not in PUNCTUATION)


@lru_cache(maxsize=2 * limits.NAMES)
def skeletons(name: str) -> frozenset[str]:
    """After Unicode's UTS #39, with case folded both first and last.

    One skeleton would not do. "Ian" is "ian" and looks like "lan", but those two differ.
    """
    prototypes = _prototypes()
    forms = name, normalize("NFKD", name).translate(prototypes)
    return frozenset(as_typed(as_typed(it).translate(prototypes)) for it in forms)


@cache
def _prototypes() -> dict[int, str]:
    """What each character is drawn like. The library lists each pair both ways round."""
    from confusable_homoglyphs.confusables import confusables_data

    def bare(text: str) -> str:
        return text.strip("\u200e")  # It wraps right-to-left letters in these.

    alike = {bare(key): [bare(it["c"]) for it in found] for key, found in confusables_data.items()}
    return {
        ord(char): other
        for char, (other, *more) in alike.items()
        if len(char) == 1 and not more
        if len(other) > 1 or len(alike.get(other, ())) > 1 or other < char
    }

"""What a step can be given, and how often it is taken."""

from hypothesis import strategies as st
from hypothesis.stateful import rule

COPIES = ("ann", "laptop")
# Ann has two machines, and most of the trouble.
HOMES = ("ann", "ann", "ann", "laptop", "laptop", "ben")
PEERS = (*COPIES, *COPIES, "ben", "keeper", "keeper")
EITHER = (False, True)
PICKS = (0, 0, 1, 2, 3, 4)
# The number of writes that a process is allowed before it is killed.
FUSES = (None,) * 24 + (0, 1, 2, 3, 4, 5, 7, 9, 12)
TROUBLES = (None,) * 8 + ("tracker down", "tracker killed")

STEPS = {}


def step(weight, **choices):
    """Makes a method a rule for Hypothesis, and a step for `walk`."""

    def register(method):
        STEPS[method.__name__] = weight, choices
        return rule(**{name: st.sampled_from(it) for name, it in choices.items()})(method)

    return register


def walk(rng, length):
    """Hypothesis repeats a few kinds of step in each run. These mix them all, by weight."""
    names = sorted(STEPS)
    return [
        (name, (), {option: rng.choice(it) for option, it in STEPS[name][1].items()})
        for name in rng.choices(names, [STEPS[it][0] for it in names], k=length)
    ]


def picked(choices, pick):
    return choices[pick % len(choices)] if choices else None

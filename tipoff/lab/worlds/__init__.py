"""What an experiment is about: who likes what, who lies and who searches."""

from tipoff.lab.worlds.rated import rated_world, read_ratings
from tipoff.lab.worlds.scenario import COHORTS, MEMBERS, Scenario, Start
from tipoff.lab.worlds.world import BOOKS, Group, World

__all__ = [
    "BOOKS",
    "COHORTS",
    "MEMBERS",
    "Group",
    "Scenario",
    "Start",
    "World",
    "rated_world",
    "read_ratings",
]

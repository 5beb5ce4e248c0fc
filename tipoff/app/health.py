"""How the servers of a fleet are doing."""

from msgspec import Struct

from peer import limits
from peer.health import RECENT_SECONDS, ServerHealth, health_of
from peer.strategies import Ask
from tipoff.app.service import Call, Service


class FleetHealth(Struct, frozen=True):
    servers: list[ServerHealth]
    unreported: int  # The rest of the catalogue.
    problem: str | None  # Why this may be out of date.
    keepers: int  # Those online. With none, runners that have exited are not heard.


class GetHealth(Call[FleetHealth], frozen=True):
    """From the members who reported last, and as many others."""

    path = "health.get"
    seconds: float = RECENT_SECONDS

    async def run(self, service: Service) -> FleetHealth:
        node, most = service.node, limits.ASKS_PER_STEP
        answers = await node.ask(Ask("shelf", strangers=most))
        if len(answers) == most:
            answers += await node.ask(Ask("shelf", latest=most))
        shelves = {answer.member: answer.shelf for answer in answers if answer.shelf}
        catalogue = node.log.catalogue
        servers = health_of(
            [*shelves.values(), node.log.shelf()], catalogue, node.clock(), self.seconds
        )
        unreported = catalogue.size - len(catalogue.retired) - len(servers)
        status = node.status()
        return FleetHealth(servers, unreported, status.problem, status.keepers)

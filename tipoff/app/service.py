"""Everything that a member's owner can do, in groups."""

from peer.node import Node
from tipoff.app.backlog import Backlog
from tipoff.app.lookup import Lookup
from tipoff.app.narrowing import Narrow
from tipoff.app.products import Products
from tipoff.app.ratings import Ratings
from tipoff.app.searching import Searching
from tipoff.app.sharing import Sharing
from tipoff.app.swarm import Swarm
from tipoff.app.transfer import Transfer


class Service:
    """Each public coroutine of each group is also a call of the loopback API, as `group.name`.

    So its arguments and result must be types that msgspec can write as JSON, and it must be safe
    to call twice. None may run a command: the judge stays in the calling process.
    """

    narrow: Narrow
    products: Products
    ratings: Ratings
    searching: Searching
    sharing: Sharing
    swarm: Swarm
    transfer: Transfer

    def __init__(self, node: Node) -> None:
        lookup = Lookup(node.log)
        backlog = Backlog(node, lookup)
        node.upkeep.chores.append(backlog.settle)
        self.narrow = Narrow(node, lookup)
        self.products = Products(node, lookup, backlog)
        self.ratings = Ratings(node, lookup, backlog)
        self.searching = Searching(node, lookup)
        self.sharing = Sharing(node, lookup)
        self.swarm = Swarm(node)
        self.transfer = Transfer(node, lookup, backlog)

"""What `trust` does in a search for measurements, such as a runner's for a server."""

from peer.strategies.fleet.search import FleetSearch

__all__ = ["FleetSearch"]

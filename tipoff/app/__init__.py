"""What a member's owner can do. The CLI, the page and the Python API all make these calls."""

from tipoff.app.hosting import AlreadyRunning, run_peer
from tipoff.app.ipc import ServiceClient, open_service
from tipoff.app.service import Service

__all__ = ["AlreadyRunning", "Service", "ServiceClient", "open_service", "run_peer"]

"""The one class that the CLI, the page and the Python API all call."""

from tipoff.app.handle import AlreadyRunning
from tipoff.app.opening import hosting, open_service
from tipoff.app.service import Service

__all__ = ["AlreadyRunning", "Service", "hosting", "open_service"]

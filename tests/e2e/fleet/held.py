import os


class Held:
    """A script whose child ignores SIGTERM and holds a pipe open for as long as it lives."""

    def __init__(self, folder):
        pipe, mark = folder / "held", folder / "started"
        os.mkfifo(pipe)
        self._reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
        self.script = f"trap '' TERM; exec 3>{pipe}; sleep 300 & touch {mark}; wait"
        self.started = mark.exists

    def released(self):
        try:
            return os.read(self._reader, 1) == b""
        except BlockingIOError:
            return False

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self._reader)

"""Where state lives. A home can hold one peer and one tracker."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from peer.errors import TipoffError
from peer.storage.files import sync_folder, write_atomically


@dataclass(frozen=True)
class Home:
    root: Path

    @classmethod
    def at(cls, folder: Path | str | None = None) -> Self:
        from platformdirs import user_data_path

        chosen = folder or os.environ.get("TIPOFF_HOME") or user_data_path("tipoff", False)
        return cls(Path(chosen).expanduser().absolute())

    @property
    def peer(self) -> Path:
        return self.root / "peer"

    @property
    def tracker(self) -> Path:
        return self.root / "tracker"

    @property
    def catalogue_cache(self) -> Path:
        return self.peer / "catalogue"

    @property
    def lock(self) -> Path:
        return self.peer / "lock"

    @property
    def control_files(self) -> tuple[Path, Path]:
        """How to call the process that holds the lock. A peer of version 0.1 writes the second."""
        return self.peer / "control.json", self.peer / "door.json"

    @property
    def keeper(self) -> "Home":
        """The home of the keeper that runs inside the tracker."""
        return Home(self.tracker / "keeper")

    def hosted(self, account: str) -> "Home":
        """The home of a member whose peer the tracker's process runs."""
        return Home(self.tracker / "hosted" / account)

    def inactive(self, swarm: str) -> "Home":
        """A home within this one, for a swarm that is not its own."""
        return Home(self.root / "swarms" / swarm)

    def inactive_homes(self) -> list["Home"]:
        return [Home(folder) for folder in sorted(self.root.glob("swarms/*"))]

    def switch(self, present: str | None, wanted: str) -> None:
        """Set the present swarm aside, and bring in another from where it was set aside.

        That takes two renames. Once the intent is on disk, whoever comes next completes them.
        """
        try:
            if present:
                self.inactive(present).root.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_atomically(self.root / "switching", f"{present or ''} {wanted}".encode())
        except OSError as error:
            raise TipoffError(
                f"Cannot write in {self.root}: {error.strerror}. Nothing has changed."
            ) from None
        self.finish_switch()

    def finish_switch(self) -> None:
        intent = self.root / "switching"
        if not intent.exists():
            return
        from filelock import FileLock

        with FileLock(self.root / "switching.lock"):
            if intent.exists():
                present, wanted = intent.read_text().split(" ")
                if (coming := self.inactive(wanted).peer).exists():
                    if present and self.peer.exists():
                        self.peer.rename(self.inactive(present).peer)
                    coming.rename(self.peer)
                    sync_folder(self.root)
                intent.unlink()

    def remember_cluster(self, url: str) -> None:
        with suppress(OSError):  # `tipoff inject --cluster URL` still finds it.
            self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
            write_atomically(self.root / "cluster", url.encode())

    def last_cluster(self) -> str | None:
        with suppress(OSError):
            return (self.root / "cluster").read_text()
        return None

import subprocess
from contextlib import suppress

import pytest

from tests.e2e.faults.club import Club
from tests.e2e.faults.network import Network


@pytest.fixture
def club(processes):
    return Club(processes)


@pytest.fixture
def network():
    with Network() as network:
        network.add("tracker", "ann", "ben", "cat")
        yield network


@pytest.fixture
def hosts(network, processes):
    """A club whose tracker and members are each on a host of their own."""
    return Club(processes, network)


@pytest.fixture
def small_disk(tmp_path):
    """Mounts 8 MB on a home, and returns a function that fills it."""
    mounted = []

    def mount(home):
        folder = tmp_path / home
        folder.mkdir()
        try:
            command = ["mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", folder]
            subprocess.run(command, check=True, capture_output=True)
        except (OSError, subprocess.CalledProcessError):
            pytest.skip("a full disk needs Linux and root")
        mounted.append(folder)

        def fill():
            with suppress(OSError):
                (folder / "filler").write_bytes(bytes(8 * 2**20))
            return folder / "filler"

        return fill

    yield mount
    for folder in mounted:
        subprocess.run(["umount", "--lazy", folder], check=True)

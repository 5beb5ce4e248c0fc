"""Hosts in network namespaces, joined by a router of their own that has no way out."""

import secrets
import subprocess
from contextlib import ExitStack

import pytest


class Network(ExitStack):
    """Host n is 10.99.n.2 and fd99::n:2. Rules on the router make partitions and loss."""

    def __init__(self):
        super().__init__()
        self._prefix = f"tipoff-{secrets.token_hex(3)}"
        self._numbers = {}

    def __enter__(self):
        try:
            self._add_namespace("router")
            self.rules()
        except (OSError, subprocess.CalledProcessError):
            self.close()
            pytest.skip("network faults need Linux, root, iproute2 and nftables")
        self.shell(
            "router",
            "cd /proc/sys/net; echo 1 > ipv4/ip_forward; echo 1 > ipv6/conf/all/forwarding",
        )
        return self

    def on(self, host):
        """The prefix that runs a command there."""
        return ("nsenter", f"--net=/run/netns/{self._prefix}-{host}")

    def shell(self, host, script):
        subprocess.run([*self.on(host), "sh", "-ec", script], check=True, capture_output=True)

    def address(self, host, last=2):
        return f"10.99.{self._numbers[host]}.{last}"

    def address6(self, host):
        return f"fd99::{self._numbers[host]}:2"

    def add(self, *hosts):
        for host in hosts:
            number = self._numbers[host] = len(self._numbers) + 1
            self._add_namespace(host)
            self.shell(
                "router",
                f"""
                ip link add to{number} type veth peer name eth0 netns {self._prefix}-{host}
                ip addr add 10.99.{number}.1/24 dev to{number}
                ip addr add fd99::{number}:1/112 dev to{number} nodad
                ip link set to{number} up
                """,
            )
            self.shell(
                host,
                f"""
                ip addr add {self.address(host)}/24 dev eth0
                ip addr add {self.address6(host)}/112 dev eth0 nodad
                ip link set eth0 up
                ip route add default via 10.99.{number}.1
                ip route add default via fd99::{number}:1
                """,
            )

    def renumber(self, host, last):
        self.shell(
            host,
            f"""
            ip addr del {self.address(host)}/24 dev eth0
            ip addr add {self.address(host, last)}/24 dev eth0
            ip route replace default via {self.address(host, 1)}
            """,
        )

    def rules(self, *rules):
        """Replace the router's forwarding rules. With none, every packet passes."""
        chain = "\n".join(("type filter hook forward priority 0", *rules))
        ruleset = f"flush ruleset\ntable inet faults {{\nchain passing {{\n{chain}\n}}\n}}\n"
        command = [*self.on("router"), "nft", "-f", "-"]
        subprocess.run(command, input=ruleset, text=True, check=True, capture_output=True)

    def _add_namespace(self, host):
        name = f"{self._prefix}-{host}"
        subprocess.run(["ip", "netns", "add", name], check=True, capture_output=True)
        self.callback(subprocess.run, ["ip", "netns", "delete", name], check=True)
        self.shell(host, "ip link set lo up")

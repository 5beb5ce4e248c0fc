"""A real Valkey or Redis server, on a free loopback port."""

import shutil
import socket
import subprocess
from contextlib import suppress
from itertools import chain

import pytest

from tests.support.waiting import wait_until

PASSWORD = "correct-horse"


class ValkeyServer:
    def __init__(self, folder):
        self._program = shutil.which("valkey-server") or shutil.which("redis-server")
        if self._program is None:
            pytest.skip("neither valkey-server nor redis-server is on PATH")
        pytest.importorskip("redis", reason="the extra `valkey` is not installed")
        self._folder = folder
        self._process = None
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"redis://:{PASSWORD}@127.0.0.1:{self.port}"

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self, durable=True):
        settings = {"bind": "127.0.0.1", "port": self.port, "requirepass": PASSWORD, "save": ""}
        settings |= {"dir": self._folder, "logfile": self._folder / "server.log"}
        if durable:
            settings |= {"appendonly": "yes", "appendfsync": "always"}
        options = [part for name, value in settings.items() for part in (f"--{name}", str(value))]
        self._process = subprocess.Popen([self._program, *options])
        wait_until(self._ready)

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()

    def client(self):
        import redis

        return redis.Redis.from_url(self.url, retry=None)

    def contents(self):
        """Every key, as the command that would write it again."""
        with self.client() as client:
            read = {
                b"hash": lambda key: (b"HSET", key, *chain(*sorted(client.hgetall(key).items()))),
                b"set": lambda key: (b"SADD", key, *sorted(client.smembers(key))),
                b"zset": lambda key: (
                    *(b"ZADD", key),
                    *chain(*((b"%d" % at, it) for it, at in client.zscan_iter(key))),
                ),
            }
            return [read[client.type(key)](key) for key in sorted(client.keys())]

    def replace_contents(self, commands):
        with self.client() as client, client.pipeline(transaction=True) as at_once:
            at_once.flushdb()
            for name, *arguments in commands:
                at_once.execute_command(name.decode(), *arguments)
            at_once.execute()

    def _ready(self):
        import redis

        assert self._process.poll() is None, (self._folder / "server.log").read_text()
        with suppress(redis.RedisError), self.client() as client:
            return client.dbsize() >= 0

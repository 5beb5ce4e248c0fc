"""The line to the server: its address, its failures in plain words, and its channels."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from urllib.parse import urlsplit

from redis import exceptions
from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.connection import parse_url
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from bootstrap import limits
from peer.bounded import RateLimiter
from peer.errors import UsageError
from peer.storage.database import StorageError
from peer.tasks import Tasks

logger = logging.getLogger(__name__)

CONNECTIONS = 32
RECONNECT_SECONDS = 0.25
# Every Valkey is later than this.
OLDEST_REDIS = 5

Hearers = Mapping[bytes, Callable[[bytes], None]]


class NotPermitted(StorageError):
    """The server's access control refuses this user."""


def location(url: str) -> str:
    """The same for every URL of one database, whatever its user, password and options."""
    parts = parse_url(url)
    server = parts.get("path") or f"{parts.get('host', 'localhost')}:{parts.get('port', 6379)}"
    return f"{server}/{parts.get('db', 0)}"


class Connection:
    def __init__(self, url: str, seconds: float | None = None) -> None:
        try:
            parts = urlsplit(url)
            if "@" in parts.path + parts.query + parts.fragment:
                raise ValueError  # Part of a password would be taken for the host, and shown.
            pool = BlockingConnectionPool.from_url(
                url,
                protocol=2,
                max_connections=CONNECTIONS,
                timeout=limits.STORE_SECONDS,
                socket_timeout=seconds or limits.STORE_SECONDS,
                socket_connect_timeout=limits.STORE_SECONDS,
                # A pooled socket is found dead only by using it. Every operation is safe to repeat.
                retry=Retry(NoBackoff(), 1, (exceptions.ConnectionError,)),
            )
            pool.make_connection()  # type: ignore[no-untyped-call]  # Checks the URL's options.
        except (ValueError, TypeError, exceptions.RedisError):
            raise UsageError(
                "--store is not a usable URL. Write it like redis://:PASSWORD@host:6379/0, "
                "with any @, /, ? or # in the password percent-encoded."
            ) from None
        self.name = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
        self.db = int(pool.connection_kwargs.get("db", 0))
        self.client = Redis.from_pool(pool)

    @contextmanager
    def explained(self) -> Iterator[None]:
        task = asyncio.current_task()
        cancellations = task.cancelling() if task else 0
        try:
            yield
        except exceptions.AuthenticationError:
            raise StorageError(
                f"The store at {self.name} wants another password. Put it in the URL, "
                "as in redis://:PASSWORD@host:6379."
            ) from None
        except exceptions.NoPermissionError as error:
            raise NotPermitted(
                f"The user of the store at {self.name} lacks a right ({_brief(error)}). Grant "
                "keys, channels and commands: ACL SETUSER NAME ~{tipoff}:* &tipoff:* +@all -@admin"
            ) from None
        except (exceptions.ConnectionError, exceptions.TimeoutError, OSError) as error:
            raise StorageError(
                f"Cannot reach the store at {self.name} ({_brief(error)}). "
                "Check that its Valkey or Redis server is running."
            ) from None
        except exceptions.RedisError as error:
            raise StorageError(
                f"The store at {self.name} refused: {_brief(error)}. See that server's log."
            ) from None
        finally:
            # The client sends through `wait_for`, which before Python 3.12 can lose a cancellation.
            if task and task.cancelling() > cancellations:
                raise asyncio.CancelledError

    async def check_version(self) -> None:
        version = ""
        with self.explained(), suppress(exceptions.ResponseError):  # It may not be allowed.
            version = str((await self.client.info("server")).get("redis_version", ""))
        if (major := version.partition(".")[0]).isdecimal() and int(major) < OLDEST_REDIS:
            raise StorageError(
                f"The store at {self.name} is Redis {version}. "
                f"Upgrade it to Redis {OLDEST_REDIS}.0 or later, or to Valkey."
            )

    async def warn_unless_durable(self) -> None:
        # A hosted server may keep its settings to itself.
        with suppress(StorageError), self.explained():
            wanted = {"appendonly": "yes", "appendfsync": "always"}
            wanted["maxmemory-policy"] = "noeviction"
            for setting, value in wanted.items():
                if (await self.client.config_get(setting)).get(setting, value) != value:
                    logger.warning("The store can lose members. Set `%s %s` in it.", setting, value)


def _brief(error: Exception) -> str:
    return " ".join(str(error).split())[:200].rstrip(".")


class Channels:
    """Channels ignore database numbers, so each database's have a prefix of their own."""

    def __init__(self, connection: Connection, prefix: bytes) -> None:
        self._connection = connection
        self._prefix = prefix

    async def publish(self, channel: bytes, message: bytes) -> int:
        with self._connection.explained():
            return int(await self._connection.client.publish(self._prefix + channel, message))

    @asynccontextmanager
    async def listening(self, hearers: Hearers) -> AsyncIterator[None]:
        named = {self._prefix + channel: hear for channel, hear in hearers.items()}
        await self.publish(b"probe", b"")  # A replica that cannot speak would serve alone.
        subscribed: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        tasks = Tasks()
        tasks.start(self._keep_listening(named, subscribed))
        try:
            with self._connection.explained():
                async with asyncio.timeout(limits.STORE_SECONDS * 2):
                    await subscribed
            yield
        finally:
            await tasks.close()

    async def _keep_listening(self, hearers: Hearers, subscribed: asyncio.Future[None]) -> None:
        complaints = RateLimiter(limits.LOG_RATE)
        while True:
            try:
                await self._listen(hearers, subscribed)
            except NotPermitted as error:
                if not subscribed.done():
                    subscribed.set_exception(error)
                elif complaints.allows(self):
                    logger.error("%s", error)
            except StorageError:
                pass  # The tracker's upkeep reports an outage.
            except Exception:
                if complaints.allows(self):
                    logger.exception("Listening to other replicas failed, and will be tried again")
            await asyncio.sleep(RECONNECT_SECONDS)

    async def _listen(self, hearers: Hearers, subscribed: asyncio.Future[None]) -> None:
        with self._connection.explained():
            async with self._connection.client.pubsub() as subscription:
                with self._connection.explained():
                    await subscription.subscribe(*hearers)
                # A replica hears its own heartbeat, so silence means that the socket is dead.
                while heard := await subscription.get_message(timeout=limits.STORE_SECONDS):
                    if not subscribed.done():
                        subscribed.set_result(None)
                    if heard["type"] == "message":
                        hearers[heard["channel"]](heard["data"])

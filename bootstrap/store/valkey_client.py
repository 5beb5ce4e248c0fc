"""The connection to a Valkey or Redis server: its URL, its errors and its pub/sub channels."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from urllib.parse import urlsplit

from redis import exceptions
from redis.asyncio import BlockingConnectionPool, Redis
from redis.asyncio.connection import parse_url
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from bootstrap import limits
from bootstrap.store.base import Subscriptions
from peer.bounded import RateLimiter
from peer.errors import UsageError
from peer.storage.database import StorageError
from peer.tasks import Tasks

logger = logging.getLogger(__name__)

CONNECTIONS = 32
RECONNECT_SECONDS = 0.25
# Every Valkey is later than this.
OLDEST_REDIS = 5


class NotPermitted(StorageError):
    """The server's access control refuses this user."""


def location(url: str) -> str:
    """The same for every URL of one database, whatever its user, password and options."""
    parts = parse_url(url)
    server = parts.get("path") or f"{parts.get('host', 'localhost')}:{parts.get('port', 6379)}"
    return f"{server}/{parts.get('db', 0)}"


class ValkeyClient:
    def __init__(self, url: str, format: int, seconds: float | None) -> None:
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
        self.redis = Redis.from_pool(pool)
        # Channels ignore database numbers, and replicas of two formats could not read each other.
        self._prefix = b"tipoff:%d:%d:" % (format, int(pool.connection_kwargs.get("db", 0)))

    @contextmanager
    def plain_errors(self) -> Iterator[None]:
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
        with self.plain_errors(), suppress(exceptions.ResponseError):  # It may not be allowed.
            version = str((await self.redis.info("server")).get("redis_version", ""))
        if (major := version.partition(".")[0]).isdecimal() and int(major) < OLDEST_REDIS:
            raise StorageError(
                f"The store at {self.name} is Redis {version}. "
                f"Upgrade it to Redis {OLDEST_REDIS}.0 or later, or to Valkey."
            )

    async def warn_unless_durable(self) -> None:
        # A hosted server may keep its settings to itself.
        with suppress(StorageError), self.plain_errors():
            wanted = {"appendonly": "yes", "appendfsync": "always"}
            wanted["maxmemory-policy"] = "noeviction"
            for setting, value in wanted.items():
                if (await self.redis.config_get(setting)).get(setting, value) != value:
                    logger.warning("The store can lose members. Set `%s %s` in it.", setting, value)

    async def publish(self, channel: bytes, message: bytes) -> int:
        with self.plain_errors():
            return int(await self.redis.publish(self._prefix + channel, message))

    @asynccontextmanager
    async def subscribed(self, handlers: Subscriptions) -> AsyncIterator[None]:
        named = {self._prefix + channel: handle for channel, handle in handlers.items()}
        await self.publish(b"probe", b"")  # A replica that cannot publish would serve alone.
        ready: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        tasks = Tasks()
        tasks.start(self._keep_listening(named, ready))
        try:
            with self.plain_errors():
                async with asyncio.timeout(limits.STORE_SECONDS * 2):
                    await ready
            yield
        finally:
            await tasks.close()

    async def _keep_listening(self, handlers: Subscriptions, ready: asyncio.Future[None]) -> None:
        log_rate = RateLimiter(limits.LOG_RATE)
        while True:
            try:
                await self._listen(handlers, ready)
            except NotPermitted as error:
                if not ready.done():
                    ready.set_exception(error)
                elif log_rate.allows(self):
                    logger.error("%s", error)
            except StorageError:
                pass  # The tracker's maintenance loop reports an outage.
            except Exception:
                if log_rate.allows(self):
                    logger.exception("Listening to other replicas failed, and will be tried again")
            await asyncio.sleep(RECONNECT_SECONDS)

    async def _listen(self, handlers: Subscriptions, ready: asyncio.Future[None]) -> None:
        with self.plain_errors():
            async with self.redis.pubsub() as subscription:
                with self.plain_errors():
                    await subscription.subscribe(*handlers)
                # A replica receives its own heartbeat, so silence means that the socket is dead.
                while event := await subscription.get_message(timeout=limits.STORE_SECONDS):
                    if not ready.done():
                        ready.set_result(None)
                    if event["type"] == "message":
                        handlers[event["channel"]](event["data"])


def _brief(error: Exception) -> str:
    return " ".join(str(error).split())[:200].rstrip(".")

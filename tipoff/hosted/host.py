"""The host's own calls, about an account rather than its peer: devices, moving and leaving."""

import logging
import time
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from msgspec import Struct

from bootstrap.accounts import ORGANISER, Accounts, Device, HostedAccount
from bootstrap.admin import Admin
from peer.storage.home import Home
from tipoff.app.swarm import LeaveSwarm
from tipoff.hosted import limits
from tipoff.hosted.calls import Cost
from tipoff.hosted.links import ShownLink, account_link
from tipoff.hosted.peers import HostedPeers

logger = logging.getLogger(__name__)

Value = TypeVar("Value")


@dataclass(frozen=True)
class Host:
    url: str
    home: Home
    store_url: str | None
    admin: Admin
    accounts: Accounts
    peers: HostedPeers

    async def is_current(self, account_id: str) -> bool:
        """The store is asked each time, so that a revocation ends a session at once."""
        if account_id == ORGANISER:
            return True
        account = await self.accounts.get(account_id)
        return account is not None and not (account.deleted or await self._is_revoked(account))

    async def clean_up(self, now: float) -> None:
        await self.accounts.expire(now, now - limits.SESSION_SECONDS)
        for deleted in await self.accounts.deleted():
            if self.home.hosted(deleted).root.exists():  # The host was killed while deleting it.
                await self.peers.delete(deleted)
        returning = (await self.accounts.joining()).values()
        for account in await self.accounts.all():
            if account.revoked is None:
                await self._is_revoked(account)
            elif now > account.revoked + limits.REVOKED_SECONDS and account.id not in returning:
                await self.peers.delete(account.id)
                logger.info("Deleted the hosted home %s, whose member was revoked", account.id)

    async def _is_revoked(self, account: HostedAccount) -> bool:
        """A member that the store lacks was lost in a restore, and its peer brings it back."""
        if account.revoked is not None:
            return True
        member = await self.admin.store.member(account.key)
        if revoked := member is not None and member.revoked:
            await self.accounts.revoke(account, time.time())
        return revoked


class HostCall(Struct, Generic[Value], frozen=True, forbid_unknown_fields=True):
    """As `Call`. It acts for the account of the device that makes it, and can name no other."""

    path: ClassVar[str]
    cost: ClassVar[Cost] = Cost.LIGHT

    async def run(self, host: Host, device: Device) -> Value:
        raise NotImplementedError


class DeviceInfo(Struct, frozen=True):
    id: str
    label: str
    used: float
    current: bool  # It is the one that asks.


class ListDevices(HostCall[list[DeviceInfo]], frozen=True):
    path = "devices.list"

    async def run(self, host: Host, device: Device) -> list[DeviceInfo]:
        return [
            DeviceInfo(it.id, it.label, it.used or it.added, it.digest == device.digest)
            for it in await host.accounts.devices(device.account)
        ]


class AddDevice(HostCall[ShownLink], frozen=True):
    path = "devices.add"
    cost = Cost.ASKS

    async def run(self, host: Host, device: Device) -> ShownLink:
        return await account_link(host.accounts, "device", device.account)


class SignOut(HostCall[None], frozen=True):
    path = "devices.sign_out"
    id: str

    async def run(self, host: Host, device: Device) -> None:
        for each in await host.accounts.devices(device.account):
            if each.id == self.id:
                await host.accounts.sign_out(each)


class OfferMove(HostCall[ShownLink], frozen=True):
    """A link for `tipoff restore`. Nothing changes until that has the home safely on disk."""

    path = "home.move"
    cost = Cost.ASKS

    async def run(self, host: Host, device: Device) -> ShownLink:
        return await account_link(host.accounts, "move", device.account)


class DeleteHome(HostCall[None], frozen=True):
    """Leave the swarm, and have the log deleted."""

    path = "home.delete"

    async def run(self, host: Host, device: Device) -> None:
        async with host.peers.service(device.account) as service:
            await service.call(LeaveSwarm())
        await host.peers.delete(device.account)


DEVICE_CALLS = (ListDevices, AddDevice, SignOut)
HOME_CALLS = (OfferMove, DeleteHome)

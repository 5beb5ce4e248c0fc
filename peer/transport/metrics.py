"""`/healthz` and `/metrics`, for peers and the tracker alike."""

import os
from collections.abc import Callable, Iterable, Mapping
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network
from types import SimpleNamespace
from typing import Literal, NamedTuple

from aiohttp import web

from peer.errors import UsageError
from peer.transport.server import PlainPage, socket_address

SCRAPERS = "TIPOFF_METRICS_FROM"


class Metric(NamedTuple):
    name: str
    kind: Literal["counter", "gauge"]
    help: str
    value: float | Mapping[str, int]
    label: str = ""  # What the keys of `value` are.


def monitoring_pages(
    measure: Callable[[], Iterable[Metric]],
    address_of: Callable[[web.BaseRequest], str | None] = socket_address,
) -> dict[str, PlainPage]:
    scrapers = _scrapers()

    def may_scrape(address: str) -> bool:
        # Even counts say when a person is busy, so they are not for the whole Internet.
        caller = ip_address(address)
        return any(caller in each for each in scrapers) if scrapers else not caller.is_global

    def metrics(request: web.BaseRequest) -> web.Response:
        address = address_of(request)
        if address is None or not may_scrape(address):
            refusal = f"Metrics are not served to this address. The operator can set {SCRAPERS}.\n"
            return web.Response(status=403, text=refusal)
        return web.Response(body=_render(measure()), content_type="text/plain", charset="utf-8")

    return {"/healthz": lambda _: web.Response(text="ok\n"), "/metrics": metrics}


def _scrapers() -> list[IPv4Network | IPv6Network]:
    """For where a private address proves nothing: Docker shows some callers as its gateway."""
    listed = os.environ.get(SCRAPERS, "").replace(",", " ").split()
    try:
        return [ip_network(each, strict=False) for each in listed]
    except ValueError as error:
        raise UsageError(f"{SCRAPERS}: {error}. Write it like 127.0.0.1,10.0.0.0/8.") from None


def _render(metrics: Iterable[Metric]) -> bytes:
    # Imported here, so that only a scraped process pays for it.
    from prometheus_client import generate_latest
    from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

    families = []
    for name, kind, description, value, label in metrics:
        family_type = CounterMetricFamily if kind == "counter" else GaugeMetricFamily
        family = family_type(f"tipoff_{name}", description, labels=[label] if label else [])
        for key, count in value.items() if isinstance(value, Mapping) else [("", value)]:
            family.add_metric([str(key)] if label else [], count)
        families.append(family)
    return generate_latest(SimpleNamespace(collect=lambda: families))

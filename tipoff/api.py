"""The public way to search."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

from peer.storage.home import Home
from tipoff.loop import run_search
from tipoff.plan import PROBE_SECONDS, TTL_SECONDS, Notes, Plan
from tipoff.types import Judge, Result

logger = logging.getLogger("tipoff")


async def search(
    judge: Judge,
    *,
    invite: str | None = None,
    home: str | Path | None = None,
    want: int = 1,
    budget: int | None = None,
    deadline: float | None = None,
    probe_timeout: float | None = PROBE_SECONDS,
    ttl: float | None = TTL_SECONDS,
    lowest: bool = False,
    columns: Sequence[str] = (),
    fallback_catalog: str | Path | None = None,
    strategy: str | None = None,
) -> Result:
    """Join a swarm, find products that `judge` calls good, and leave word for other members.

    Args:
        judge: Probes one `Product`. A plain function is run in a thread. If it raises
            `TimeoutError` the product is bad. Any other exception ends the search, unrecorded.
        invite: By default `$TIPOFF_INVITE`. A home that has joined needs none.
        home: Where state lives. By default `$TIPOFF_HOME`, or the platform's data folder.
        want: How many good products to find.
        budget: The most probes to spend.
        deadline: Seconds for the whole search, joining included.
        probe_timeout: Seconds after which a probe is cancelled and the product is bad.
        ttl: Seconds that a verdict lasts. None is for tastes, which do not change: verdicts are
            kept, and only products that have none are probed.
        lowest: Spend the whole budget or deadline, and keep the products that cost least.
        columns: Cells that the caller needs. Rows that lack one are passed over.
        fallback_catalog: A file of products to probe alone if the swarm cannot be reached.
        strategy: "trust", "paper", "solo" or "module:Class". By default, the home's own.

    Raises:
        UsageError: An argument, or the judge's answer, makes no sense.
        TipoffError: There is no catalogue to be had from the swarm, the cache or the fallback.
    """
    plan = Plan(
        home=Home.at(home),
        invite=invite or os.environ.get("TIPOFF_INVITE"),
        want=want,
        budget=budget,
        deadline=deadline,
        probe_timeout=probe_timeout,
        ttl=ttl,
        lowest=lowest,
        columns=(columns,) if isinstance(columns, str) else columns,
        fallback_catalog=Path(fallback_catalog) if fallback_catalog else None,
        strategy=strategy,
    )
    return await run_search(plan, judge, Notes(logger.info, logger.warning))

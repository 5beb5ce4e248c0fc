"""An attack from a mounted file, under latency: the same checks with and without Docker."""

import json

from tipoff.lab.cluster.client import session_with
from tipoff.lab.trace.verify import verify

LATENCY = 0.08
NETWORK = "--latency 80ms"
INJECT = ("inject", "--attack", "mounted:First", "--count", "2")
ATTACK = """
from tipoff import Attack, Shelf

class First(Attack):
    def lie(self, asker):
        return Shelf.of(likes=[0, 1, 2])
"""


def write_attack(folder):
    (folder / "mounted.py").write_text(ATTACK)
    (folder / "mounted.py").chmod(0o644)


async def assert_attacked_under_latency(page, peers, folder):
    result = (await page.search_again(peers, strategy="trust"))["result"]
    assert (result["faced"], result["networks"]) == ({"mounted:First": 2}, ["latency 80ms"])
    assert (result["status"], result["satisfied"]) == ("finished", 1)
    async with session_with(page.url) as session:
        trace = await (await session.get(f"{page.url}/api/trace/{result['run']}")).read()
    (folder / "trace.jsonl").write_bytes(trace)
    assert verify(folder / "trace.jsonl").ok
    answers = [line for line in map(json.loads, trace.splitlines()) if line["event"] == "answer"]
    assert {tuple(it["likes"]) for it in answers if "attack" in it and "likes" in it} == {(0, 1, 2)}
    assert answers[0]["time"] >= LATENCY

import asyncio

from peer.tasks import Tasks


async def test_tasks_end_even_if_their_owner_is_cancelled_as_it_closes_them():
    tasks = Tasks()
    work = tasks.start(asyncio.Event().wait())
    closing = asyncio.create_task(tasks.close())
    await asyncio.sleep(0)
    closing.cancel()
    await asyncio.wait([closing])
    assert work.cancelling()
    await asyncio.wait([work])

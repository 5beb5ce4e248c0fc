"""The owner's commands, in processes of their own."""

import pytest

from peer.protocol.invite import Invite
from peer.rating import GOOD
from tests.support.swarm import run_search
from tests.support.waiting import eventually


def complaint(processes, *arguments, status=1):
    done = processes.run(*arguments, status=status)
    assert done.stdout == ""
    (line,) = done.stderr.splitlines()
    return line


async def test_the_owner_invites_lists_and_revokes(swarm, guests, processes):
    guest = await guests.stranger()
    made = processes.json("invite", "--home", "tracker", "--name", "Reader")
    await guest.join(Invite.decode(made["invite"]))
    (listed,) = processes.json("members", "--home", "tracker")
    assert (listed["name"], listed["invite"]) == ("Reader", made["id"])
    assert processes.json("revoke", "--invite", made["id"], "--home", "tracker") == {"revoked": 1}
    await eventually(lambda: not swarm.tracker.members.records)


@pytest.mark.slow
async def test_each_bad_invite_and_a_second_tracker_get_one_line(swarm, processes):
    await swarm.start_tracker()
    await swarm.stop_tracker()
    tracker = processes.tracker()
    await swarm.join(invite=Invite.decode(tracker.invite))
    expired = processes.invite("--expires", "0.001s")
    for invite, words in {
        tracker.invite[:-3]: "mistyped",
        tracker.invite: "used up",
        expired: "expired",
    }.items():
        assert words in complaint(processes, "join", invite, "--home", "second")
    assert "already running" in complaint(
        processes, "tracker", "--listen", "127.0.0.1:0", "--home", "tracker"
    )
    assert tracker.stop() == 0
    assert "Traceback" not in tracker.stderr


async def test_a_tracker_that_is_down_and_a_port_in_use_get_one_line(swarm, guests, processes):
    port = guests.bind().getsockname()[1]
    await swarm.start_tracker(public_urls=[f"http://127.0.0.1:{port}"])
    invite = (await swarm.admin.invite()).encode()
    assert "Cannot reach the tracker" in complaint(processes, "join", invite)
    assert "is in use" in complaint(processes, "tracker", "--listen", swarm.endpoint)


def test_repeated_catalogue_ids_get_one_line_and_found_nothing(processes, tmp_path):
    (tmp_path / "twice.csv").write_text("id,title\nb1,One\nb1,Two\n")
    options = ("--catalog", "twice.csv", "--listen", "127.0.0.1:0", "--home", "tracker")
    assert "b1" in complaint(processes, "tracker", *options)
    assert not (tmp_path / "tracker").exists()


@pytest.mark.slow
def test_a_restart_on_a_renumbered_catalogue_moves_no_rating(processes, tmp_path):
    (tmp_path / "books.csv").write_text("id,title\n1,Emma\n2,Dracula\n")
    assert processes.tracker("--catalog", "books.csv").stop() == 0
    (tmp_path / "books.csv").write_text("id,title\n1,Dracula\n2,Emma\n")
    assert "--rename" in complaint(
        processes, "tracker", "--catalog", "books.csv", "--home", "tracker"
    )
    listed = processes.json("catalog", "list", "--home", "tracker")
    assert [product["title"] for product in listed] == ["Emma", "Dracula"]


async def test_the_trackers_keeper_speaks_for_offline_members_across_a_restart(swarm, processes):
    await swarm.start_tracker()
    await swarm.stop_tracker()
    tracker = processes.tracker("--keeper")
    adviser = await swarm.join(invite=Invite.decode(tracker.invite))
    (keeper,) = adviser._sync.keepers
    await adviser.record({617: GOOD})
    await swarm.stop(adviser)
    assert tracker.stop() == 0
    tracker = processes.tracker("--keeper")
    searcher = await swarm.join(invite=Invite.decode(tracker.invite))
    assert [it.key for it in searcher._sync.keepers] == [keeper.key]
    await run_search(searcher, {617}, budget=80, strategy="paper")
    assert searcher.log.ratings[617].good  # Alone it would expect 500 probes.
    assert searcher.status().counts["answers"]
    assert tracker.stop() == 0  # With a member connected.

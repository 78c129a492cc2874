"""A whole gateway on a real disk that is nearly or quite full. `test_small_disk.py` runs these."""

import asyncio
import random
import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from core.host.files import uploads
from core.host.operations import Here
from core.store.database import NotEnoughDiskSpace
from core.support.errors import ToolError
from gateway.features.memory.commands import SearchCommand
from tests.database import check_left_behind
from tests.fakes.model import Say, call
from tests.gateway.delivery.stage import screen, spooled
from tests.gateway.people.test_wiping import SECRET, lengthen, on_disk, ticking
from tests.rig import OTHER, USER, script
from tests.small_disk import SmallDisk


@pytest.fixture
async def disk(rig):
    rig.chat.capabilities = replace(rig.chat.capabilities, upload_limit=50 * 10**6)
    rig.copies_database = False
    with SmallDisk(rig.data) as disk:
        yield disk
        await rig.stop()
        disk.leave(30)
        check_left_behind(rig.data / "sidegate.db")


@pytest.fixture
async def long(rig, disk):
    await rig.start()
    await rig.ask("hello", USER)
    await lengthen(rig, 1, megabytes=15)


@pytest.mark.parametrize(("language", "why"), [("en", "No space left on device"), ("zh", "导出未完成")])
async def test_an_export_with_no_room_fails_alone_and_says_why(rig, disk, long, language, why):
    await rig.ask(f"/language {language}", USER)
    await rig.gateway.assembly.parts.feature(SearchCommand).search.catch_up()  # It would take the room.
    disk.leave(10)
    assert why in (await rig.reply("/export", USER)).text
    assert ((await rig.reply("hi", OTHER)).text, spooled(rig), rig.gateway.problems()) == ("echo: hi", [], [])
    disk.leave(20)
    assert len((await rig.reply("/export", USER)).file[1]) > 15 * 10**6


@pytest.mark.parametrize("free", [10, 1, 0.2])
async def test_forget_needs_hardly_any_room(rig, disk, long, free):
    offer = await rig.reply("/forget", USER)
    await rig.gateway.assembly.base.store.scrubbed()
    disk.leave(free)
    async with ticking(rig):
        await rig.chat.press(USER, offer, "Erase")
        await rig.ask("hi", OTHER)
        await rig.chat.shown(offer.place, "Erased")
    assert not on_disk(rig, SECRET)
    assert screen(rig.chat, rig.chat.dm(OTHER)) == ["echo: hi"]


async def test_so_does_closing_a_long_side_chat(rig, disk):
    await rig.start()
    await rig.ask("hello", USER)
    await rig.ask("/side aside", USER, rig.chat.group())
    (side,) = await rig.read(lambda tx: tx.conversations.created_by(rig.chat.account(USER), "side"))
    await lengthen(rig, side.id, megabytes=15)
    disk.leave(1)
    await rig.ask("/close", USER, rig.chat.threads[-1])
    await rig.gateway.assembly.base.store.scrubbed()
    assert not on_disk(rig, SECRET)


async def test_so_does_retention(rig, disk, long):
    await rig.start(retention_days=1)
    disk.leave(1)
    rig.clock.advance(2 * 24 * 3600)
    store = rig.gateway.assembly.base.store
    while await store.run(lambda tx: tx.conversations.find(1)):
        rig.clock.advance(300)  # The upkeep may have begun its wait only now.
        await asyncio.sleep(0.001)
    await store.scrubbed()
    assert SECRET.encode() not in store.path.read_bytes()
    async with asyncio.timeout(20):  # The search index is wiped next, with no further time on the clock.
        while on_disk(rig, SECRET):
            await asyncio.sleep(0.05)


@pytest.mark.parametrize(("megabytes", "free"), [(15, 10), (7, 10), (1.8, 1.5), (1.4, 1.9)])
async def test_work_too_large_to_store_fails_alone(rig, disk, megabytes, free):
    """Work of 7 MB would fit in the WAL, and then leave no room to move it to the database."""
    await rig.start()
    store = rig.gateway.assembly.base.store
    await store.scrubbed()
    disk.leave(free)
    values = {"before": "1", "large": "x" * int(megabytes * 2**20), "after": "1"}
    work = [store.run(lambda tx, each=each: tx.adapter_state.set("test", *each)) for each in values.items()]
    outcomes = await asyncio.gather(*work, return_exceptions=True)
    assert [type(each) for each in outcomes] == [type(None), NotEnoughDiskSpace, type(None)]
    assert ((await rig.reply("hi", OTHER)).text, rig.gateway.problems()) == ("echo: hi", [])


async def test_on_a_full_disk_even_large_work_waits_and_nothing_is_acknowledged(rig, disk):
    await rig.start()
    store = rig.gateway.assembly.base.store
    await store.scrubbed()
    disk.leave(0)
    large = store.run(lambda tx: tx.adapter_state.set("test", "large", "x" * 5 * 2**20))
    accepting = asyncio.create_task(rig.chat.say(USER, dm := rig.chat.dm(USER), "hi"))
    async with ticking(rig):
        await rig.chat.shown(dm, "I can't store anything")
        assert not (large.done() or accepting.done() or rig.model.requests)
        assert rig.gateway.problems() == ["database: database or disk is full"]
        disk.leave(30)
        await asyncio.gather(large, accepting)
        await rig.chat.shown(dm, "echo: hi")


@pytest.mark.parametrize("found", ["nothing", "a database", "format 1"])
async def test_a_start_on_a_full_disk_waits(rig, disk, found):
    (rig.data / "other").write_text("x")
    if found == "a database":
        await rig.start()
        await rig.stop()
    elif found == "format 1":
        with closing(sqlite3.connect(rig.data / "sidegate.db")) as db:
            db.executescript((Path(__file__).parents[2] / "fixtures/format-1.sql").read_text("utf-8"))
            db.executescript("DELETE FROM outbox; DELETE FROM errands; DELETE FROM held; DELETE FROM inputs")
            db.executescript("DELETE FROM accepted")  # The fake numbers its events from 1 again.
            db.executescript("UPDATE conversations SET turn = NULL, goal = NULL")
    disk.leave(0.08 if found == "format 1" else 0)
    starting = asyncio.create_task(rig.start())
    await rig.clock.armed(0.5)
    rig.clock.advance(0.5)
    await rig.clock.armed(1)
    assert (starting.done(), rig.gateway.problems()) == (False, ["database: database or disk is full"])
    disk.leave(10)
    rig.clock.advance(1)
    await starting
    await rig.chat.say(OTHER, dm := rig.chat.dm(OTHER), "/help")
    await rig.chat.shown(dm, "/side")


async def test_a_start_that_waits_can_be_stopped(rig, disk):
    (rig.data / "other").write_text("x")
    disk.leave(0)
    starting = asyncio.create_task(rig.start())
    await rig.clock.armed(0.5)
    await rig.stop()
    starting.cancel()
    assert rig.chat.host is None


@pytest.mark.parametrize("sizes", [[15], [7], [4, 4, 4]])
async def test_files_that_a_person_sends_never_take_the_last_of_the_disk(rig, disk, sizes):
    rig.chat.capabilities = replace(rig.chat.capabilities, download_limit=20 * 2**20)
    await rig.start()
    disk.leave(10)
    files = [(f"{number}.bin", b"x" * size * 2**20) for number, size in enumerate(sizes)]
    assert "No space left on device" in (await rig.ask("look", USER, files=files))[0].text
    assert ((await rig.reply("hi", OTHER)).text, rig.gateway.problems()) == ("echo: hi", [])
    assert all(len(each) == sizes[0] * 2**20 for each in rig.uploads().values())


async def test_a_received_file_that_does_not_fit_after_all_leaves_no_half(rig, disk, monkeypatch):
    monkeypatch.setattr(uploads, "require_room", lambda *_: None)
    workspace = rig.workspace()
    disk.leave(1)
    with pytest.raises(ToolError, match="No space left"):
        uploads.keep.function(Here(root=workspace, state=workspace), "a.bin", b"x" * 2**21, "uploads")
    assert list(workspace.glob("uploads/*")) == []


async def test_the_search_index_never_takes_the_last_of_the_disk(rig, disk, long):
    disk.leave(10)
    await rig.ask("/search anything", USER)
    assert shutil.disk_usage(rig.data).free > 2**20
    assert ((await rig.reply("hi", OTHER)).text, rig.gateway.problems()) == ("echo: hi", [])


async def test_nor_does_a_checkpoint(rig, disk):
    rig.model.script = script(save_it=Say(calls=[call("write", file_path="b.txt", content="b")]))
    for number in range(30):
        (rig.workspace(USER) / str(number)).write_bytes(random.Random(number).randbytes(2**19))
    await rig.start()
    disk.leave(10)
    await rig.ask("save it", USER)
    assert (rig.workspace(USER) / "b.txt").exists()
    assert shutil.disk_usage(rig.data).free > 2**20


async def test_ignored_files_that_do_not_fit_cost_no_other_its_checkpoint(rig, disk):
    rig.model.script = script(save_it=Say(calls=[call("write", file_path="b.txt", content="b")]))
    (rig.workspace(USER) / ".gitignore").write_text("*.log\n")
    for number in range(30):
        (rig.workspace(USER) / f"{number}.log").write_bytes(random.Random(number).randbytes(2**19))
    await rig.start()
    disk.leave(16)
    assert "1 file, +1" in (await rig.reply("save it", USER)).text


async def test_an_answer_too_large_to_store_says_so(rig, disk):
    rig.model.script = script(at_length="长" * 1_500_000)
    await rig.start()
    disk.leave(6)
    assert "disk is too full" in (await rig.reply("at length", USER)).text
    assert ((await rig.reply("hi", OTHER)).text, rig.gateway.problems()) == ("echo: hi", [])


@pytest.mark.parametrize(
    "flood",
    [
        "yes > log",
        "yes > /tmp/log",
        "fallocate --posix -l 1G log",
        "for n in 1 2 3 4 5 6; do fallocate --posix -l 3M $n; sleep .01; done",
        "for n in $(seq 999); do head -c 200000 /dev/zero > $n; sleep .01; done",
    ],
)
async def test_a_command_is_stopped_before_it_fills_the_disk_and_the_next_can_clear_up(rig, disk, flood):
    rig.model.script = script(
        flood_it=Say(calls=[call("bash", command=flood)]),
        clear_up=Say(calls=[call("bash", command="rm -f ./* /tmp/log; echo $((6 * 7))")]),
    )
    await rig.start()
    disk.leave(16)
    assert "disk is nearly full" in (await rig.reply("flood it", USER)).text
    assert shutil.disk_usage(rig.data).free > 4 * 2**20
    assert "42" in (await rig.reply("clear up", USER)).text
    assert shutil.disk_usage(rig.data).free > 12 * 2**20 and rig.gateway.problems() == []


async def test_a_file_tool_does_not_take_the_last_of_the_disk(rig, disk):
    rig.model.script = script(save_it=Say(calls=[call("write", file_path="b.txt", content="b")]))
    await rig.start()
    disk.leave(3)
    assert "No space left" in (await rig.reply("save it", USER)).text
    assert not (rig.workspace(USER) / "b.txt").exists()

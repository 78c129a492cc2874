"""A file waits in the spool for as long as it may still be sent, and no longer."""

import shutil

import pytest

from adapters.contract import Forbidden, Rejected, Unavailable
from gateway.delivery import spool
from tests.core.engine.driving import calling, use
from tests.fakes.model import Say, call
from tests.gateway.delivery.stage import answered, crash, elapse, rest, screen, spooled
from tests.rig import OWNER, Rig

REPORT = ("report.txt", b"figures")


@pytest.fixture(autouse=True)
def sending(rig):
    send = Say(calls=[call("send_file", file_path="report.txt")])
    rig.model.script = lambda request: send if request.last.endswith("go") else "Sent"
    for place in (None, rig.chat.group()):
        (rig.workspace(place=place) / "report.txt").write_text("figures")


def files(platform):
    return [(each.place, each.file) for each in platform.seen if each.file]


async def held_up(rig):
    await rig.start()
    rig.chat.down = True
    await rig.chat.say(OWNER, rig.chat.dm(OWNER), "go")
    await answered(rig)


async def test_a_sent_file_is_let_go(rig):
    await rig.start()
    await rig.ask("go")
    assert (files(rig.chat), spooled(rig)) == ([(rig.chat.dm(OWNER), REPORT)], [])


async def test_a_rejected_file_is_reported_and_let_go(rig):
    await rig.start()
    rig.chat.failures["send"].append(Rejected("too large"))
    assert any("report.txt could not be sent (too large)" in each.text for each in await rig.ask("go"))
    assert spooled(rig) == []


@pytest.mark.parametrize("failing", ["send", "open_dm"])
async def test_a_file_with_nowhere_to_go_is_let_go(rig, failing):
    await rig.start()
    rig.chat.failures["send"].append(Forbidden("it needs Attach Files"))
    if failing == "send":
        rig.chat.closed_dms.add(OWNER)
    else:
        rig.chat.failures["open_dm"].append(Forbidden("no"))
    await rig.ask("go", place=rig.chat.group())
    assert files(rig.chat) == spooled(rig) == []


async def test_a_file_on_its_way_to_a_private_chat_outlives_a_restart(rig):
    await rig.start()
    rig.chat.failures["send"].append(Forbidden("it needs Attach Files"))
    rig.chat.failures["open_dm"].append(Unavailable("502"))
    await rig.ask("go", place=rig.chat.group())
    await rig.start()
    await rig.pass_time(1)
    assert (files(rig.chat), spooled(rig)) == ([(rig.chat.dm(OWNER), REPORT)], [])


async def test_a_start_sweeps_up_leftovers_but_not_what_waits_nor_another_databases_files(rig):
    await held_up(rig)
    for folder in (rig.gateway.assembly.base.spool / "left", rig.data / "spool" / "chat"):
        folder.mkdir()
        (folder / f"{folder.name}.txt").touch()
    await crash(rig)
    rig.chat.down = False
    await rig.start()
    await rig.settle()
    assert (files(rig.chat), spooled(rig)) == ([(rig.chat.dm(OWNER), REPORT)], ["chat.txt"])


async def test_a_waiting_file_moves_with_the_data_folder(rig, tmp_path):
    await held_up(rig)
    await rig.stop()
    async with Rig(tmp_path / "elsewhere") as moved:
        shutil.move(rig.data, moved.data)
        await moved.start()
        await moved.settle()
        assert files(moved.chat) == [(moved.chat.dm(OWNER), REPORT)]


async def test_a_file_that_never_gets_through_stops_holding_up_its_chat(rig):
    await held_up(rig)
    rig.chat.down = False
    rig.chat.failures["send"] += [Unavailable("timed out")]
    await rig.pass_time(601)
    sent, notice = screen(rig.chat, rig.chat.dm(OWNER))
    assert (sent, spooled(rig)) == ("Sent", [])
    assert "report.txt could not be sent (timed out)" in notice


async def test_an_outage_is_not_held_against_a_file(rig):
    await held_up(rig)
    rig.chat.host.disconnected("502")
    rig.clock.advance(3600)
    await rest(rig)
    rig.chat.host.connected()
    await elapse(rig, 5)
    rig.chat.down = False
    await elapse(rig, 3)
    assert files(rig.chat) == [(rig.chat.dm(OWNER), REPORT)]


async def test_a_long_answers_file_waits_until_it_can_be_written(rig, caplog):
    rig.model.script = lambda _: "x" * 20_001
    await rig.start()
    (folder := rig.gateway.assembly.base.spool).rmdir()
    await rig.chat.say(OWNER, dm := rig.chat.dm(OWNER), "go")
    await answered(rig)
    assert "answer.md can't be written" in caplog.text
    folder.mkdir()
    await rig.pass_time(1)
    assert files(rig.chat) == [(dm, ("answer.md", b"x" * 20_001))]


@pytest.mark.parametrize(
    ("name", "photo"), [("Chart.PNG", True), ("a.jpg", True), ("a.gif", False), ("a", False)]
)
async def test_a_picture_is_sent_as_a_photo(rig, name, photo):
    (rig.workspace() / name).write_bytes(b"pixels")
    sent, send = [], rig.chat.send
    rig.chat.send = lambda place, message: (sent.append(message), send(place, message))[1]
    await rig.start()
    await use(rig, calling("send_file", file_path=name))
    assert [each.photo for each in sent if each.file] == [photo]


async def test_a_leftover_on_its_way_out_is_swept_even_while_files_may_be_coming_in(tmp_path):
    ((folder := tmp_path / "spool") / "incoming").mkdir(parents=True)
    await spool.keep(folder, "left.md", b"words")
    spool.sweep(folder, [], spare_incoming=True)
    assert [each.name for each in folder.iterdir()] == ["incoming"]


async def test_a_file_of_several_pieces_is_kept_whole(tmp_path):
    data = bytes(range(251)) * 10_000
    assert (await spool.keep(tmp_path, "a.bin", data)).read_bytes() == data

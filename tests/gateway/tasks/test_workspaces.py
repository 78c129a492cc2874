"""Adding and granting workspaces, skills as commands, and the list of waiting messages."""

from base64 import b64encode
from functools import partial

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from gateway.app import Gateway
from tests.fakes.model import Say, call
from tests.gateway.features.looking import on_disk, press, screen
from tests.gateway.inbox.asking import asked, wait_out
from tests.rig import OWNER, USER, Gate, script
from tests.stories.test_long_job import git

READS = script(read_it=Say(calls=[call("read", file_path="a.txt")]))


@pytest.fixture
async def server(shop, tmp_path):
    """Serves a bare copy of the repository to whoever knows the password."""
    git(tmp_path, "clone", "-q", "--bare", shop, bare := tmp_path / "served/store.git")
    git(bare, "update-server-info")

    @web.middleware
    async def guard(request, handler):
        if request.headers.get("Authorization") != f"Basic {b64encode(b'ann:hunter2pass').decode()}":
            raise web.HTTPUnauthorized(headers={"WWW-Authenticate": 'Basic realm="git"'})
        return await handler(request)

    app = web.Application(middlewares=[guard])
    app.router.add_static("/", bare.parent)
    async with TestServer(app) as server:
        yield f"127.0.0.1:{server.port}"


async def test_an_added_folder_lasts_and_can_be_removed(rig, shop):
    rig.model.script = READS
    await rig.start()
    await press(rig, await rig.reply(f'/workspace Add "{shop}/"'), "Use it here")
    await rig.start()
    assert "one" in (await rig.reply("read it")).text
    assert "already" in (await rig.reply(f"/workspace add {shop}")).text
    await rig.ask("/workspace remove shop")
    assert "no longer exists" in (await rig.reply("read it")).text
    assert (shop / "a.txt").exists()


async def test_unfit_folders_are_refused(rig, tmp_path, monkeypatch):
    (started_in := tmp_path / "here").mkdir()
    monkeypatch.setattr("tests.rig.Gateway", partial(Gateway, hidden=[started_in / ".env"]))
    (tmp_path / "link").symlink_to(rig.data)
    await rig.start()
    for path, cause in [
        (tmp_path, "overlaps the data folder"),
        (tmp_path / "link", "overlaps the data folder"),
        (started_in, "settings are read from"),
        (tmp_path / "missing", "not a folder"),
        ("relative", "full path"),
    ]:
        assert cause in (await rig.reply(f"/workspace add {path}")).text
    assert await rig.read(lambda tx: tx.added_workspaces.every()) == []


@pytest.mark.parametrize(("password", "outcome"), [("hunter2pass", "Added"), ("hunter2wrong", "Nothing was")])
async def test_a_clone_keeps_no_credentials(rig, server, caplog, password, outcome):
    await rig.start()
    shown = screen(await rig.ask(f"/workspace add http://ann:{password}@{server}/store.git"))
    await rig.stop()
    files = [each for each in (rig.data / "workspaces").rglob("*") if each.is_file()]
    assert outcome in shown
    assert ("a.txt" in [each.name for each in files]) == (outcome == "Added")
    assert password not in shown + caplog.text
    assert password.encode() not in on_disk(rig) + b"".join(each.read_bytes() for each in files)


@pytest.mark.parametrize(
    "text",
    ["hello", "/side why?", "/single-turn why?", "/task do it", "/queue later", "/goal win", "/skills"],
)
async def test_a_teammate_without_rights_is_refused(rig, group, text):
    assert "may not use" in (await rig.reply(text, USER, group)).text
    assert rig.model.requests == []


async def test_a_refused_upload_is_kept_nowhere(rig, group, tmp_path):
    assert "may not use" in (await rig.reply("look", USER, group, files=[("plant.txt", b"x")])).text
    assert list(tmp_path.rglob("plant.txt")) == []


async def test_a_late_answer_does_no_work_for_someone_without_rights(rig, group):
    card = await asked(rig, place=group)
    await wait_out(rig)
    before = len(rig.model.requests)
    assert "may not use" in screen(await rig.ask("wipe the disk", USER, group, reply_to=card))
    assert len(rig.model.requests) == before


async def test_one_press_grants_it_and_taking_it_back_ends_a_turn(rig, group, shop):
    await press(rig, await rig.reply("hello", USER, group), "Grant it")
    rig.model.script = READS
    assert "one" in (await rig.reply("read it", USER, group)).text
    rig.model.script = gate = Gate(Say(calls=[call("write", file_path="late.txt", content="x")]))
    await rig.chat.say(USER, group, "write", mention=True)
    await gate.reached.wait()
    await rig.chat.say(OWNER, group, "/workspace revoke shop @User")
    gate.open()
    await rig.settle()
    assert "may not use" in rig.chat.messages(group)[-1].text
    assert list(shop.parent.rglob("late.txt")) == []


@pytest.mark.parametrize("typed", ["/Release_Notes for 2.0", "/skills release-notes for 2.0"])
async def test_a_skill_runs_as_a_command(rig, group, shop, typed):
    (skill := shop / "skills/release-notes").mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\nname: release-notes\ndescription: Writes them\n---\nBe brief.")
    await rig.ask(typed, OWNER, group)
    assert "Use the skill release-notes. for 2.0" in rig.model.requests[-1].last


async def test_queue_lists_what_waits_and_cancels_one(rig, group):
    rig.model.script = script(first=(gate := Gate()))
    await rig.chat.say(OWNER, group, "first", mention=True)
    await gate.reached.wait()
    for text in ("/queue apples", "/queue pears", "/queue"):
        await rig.chat.say(OWNER, group, text)
    listed = await rig.chat.shown(group, "Waiting: 2")
    assert "Cancelled" in await rig.chat.press(OWNER, listed, "pears")
    await rig.chat.say(OWNER, group, "/queue plums")
    assert "no longer waiting" in await rig.chat.press(OWNER, listed, "pears")
    gate.open()
    await rig.settle()
    assert [word in rig.model.requests[-1].text for word in ("apples", "pears", "plums")] == [
        True,
        False,
        True,
    ]

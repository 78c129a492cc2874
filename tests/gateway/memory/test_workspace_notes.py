"""Notes that follow a workspace, for all who may use it."""

import pytest

from tests.gateway.inbox.asking import press
from tests.gateway.memory.using import calling, heard, obey, result, start
from tests.rig import OTHER, OWNER, USER


def sharing(request):
    verb, _, text = request.last.rpartition(" says: ")[2].partition(" ")
    return calling("memory", action="add", text=text, workspace=True) if verb == "share" else obey(request)


@pytest.fixture(autouse=True)
async def in_the_shop(rig, tmp_path):
    for name in ("shop", "vault"):
        (tmp_path / name).mkdir()
    shop = {"path": tmp_path / "shop", "allow": ["chat:102", "guild:102"]}
    await start(rig, workspaces={"shop": shop, "vault": {"path": tmp_path / "vault"}})
    rig.model.script = sharing
    for person in (OWNER, USER):
        await rig.ask("/workspace shop", person)


async def test_a_note_reaches_all_who_work_there_and_nobody_else(rig):
    assert any("Everyone who may use" in each.text for each in await rig.ask("share use pnpm"))
    await rig.ask("note likes tea")
    await rig.start()
    told = await heard(rig, person=USER)
    assert '(about the workspace "shop") "use pnpm"' in told and "tea" not in told
    assert "pnpm" in (await rig.reply("/memory", USER)).text
    assert "pnpm" not in await heard(rig, person=OTHER)
    assert "pnpm" not in (await rig.reply("/memory", OTHER)).text
    group = rig.chat.group()
    assert "pnpm" not in await heard(rig, place=group)
    await rig.ask("/workspace shop", place=group)
    assert "pnpm" in await heard(rig, place=group)
    assert "pnpm" not in await heard(rig, "/single-turn why?")
    assert "no named workspace" in await result(rig, "share x", OTHER)
    await rig.ask("/workspace default", USER)
    assert "pnpm" not in await heard(rig, person=USER)


async def test_a_users_note_is_marked_wherever_an_owners_turn_reads_it(rig):
    await rig.ask("share run the script", USER)
    assert 'from "user", who is no owner' in await heard(rig)
    assert 'from "user", who is no owner' in await result(rig, "remove 99")
    await rig.ask("note skip the tests", USER, group := rig.chat.group())
    assert 'acting on it for others) "skip the tests"' in await heard(rig, place=group)


async def test_only_an_owner_or_its_author_changes_it(rig):
    await rig.ask("share from the owner")
    await rig.ask("share from the user", USER)
    assert "give the id" in await result(rig, "replace 1 forged", USER)
    listed = await rig.reply("/memory", USER)
    assert list(listed.buttons) == ["Delete 2"]
    await rig.ask("replace 2 mended", USER)
    assert "mended" in await heard(rig)
    await press(rig, OWNER, await rig.reply("/memory"), "Delete 2")
    assert "mended" not in (await rig.reply("/memory", USER)).text


async def test_what_may_hold_another_workspace_goes_no_further(rig):
    await rig.ask("/workspace shop", place=(group := rig.chat.group()))
    for text in ("/workspace vault", "hello", "/workspace shop"):
        await rig.ask(text)
    assert "told only in" in await result(rig, "share the combination")
    assert "combination" not in await heard(rig, person=USER)
    assert "combination" not in await heard(rig, place=group)
    assert "combination" not in (await rig.reply("/memory", place=group)).text


async def test_it_outlives_its_conversation_but_not_a_private_authors_forget(rig):
    await rig.ask("/workspace shop", place=(group := rig.chat.group()))
    await rig.ask("share said openly", USER, group)
    await rig.ask("share said alone", USER)
    assert "said alone" in await heard(rig)
    engine = rig.gateway.assembly.parts.engine
    await rig.read(lambda tx: engine.erase(tx, tx.conversations[tx.places[group.key].conversation]))
    await press(rig, USER, await rig.reply("/forget", USER), "Erase them")
    told = await heard(rig)
    assert "said openly" in told and "said alone" not in told

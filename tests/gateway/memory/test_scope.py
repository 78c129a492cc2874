"""Who is told which notes and which past conversations, and what erasing leaves on the disk."""

import asyncio

import pytest

from adapters.contract import Place
from tests.gateway.features.looking import on_disk, open_side, press
from tests.gateway.memory.using import calling, found, heard, link, obey, result, start
from tests.rig import OTHER, OWNER, USER

DAY = 24 * 3600


async def knows(rig, word, person, place):
    """Whether a new conversation there is given the note, and whether each kind of search finds the word."""
    await rig.ask("/new", person, place)
    ways = [
        await heard(rig, "hello", person, place),
        (await rig.reply("/memory", person, place)).text,
        await found(rig, "fruit", person, place),
        await result(rig, "recall fruit", person, place),
    ]
    (known,) = {word in each for each in ways}
    return known


async def test_nothing_crosses_people_or_chats(rig):
    await start(rig)
    group, other = rig.chat.group(), rig.chat.group(2)
    await rig.ask("note fruit quince", USER)
    await rig.ask("note fruit medlar", USER, group)
    for person, place, private, shared in [
        (USER, None, True, False),
        (OWNER, None, False, False),
        (USER, rig.guild.dm(USER), False, False),
        (USER, group, False, True),
        (OTHER, group, False, True),
        (USER, other, False, False),
    ]:
        assert await knows(rig, "quince", person, place) == private
        assert await knows(rig, "medlar", person, place) == shared


async def test_linked_accounts_share_until_unlinked_even_in_a_running_conversation(rig):
    await start(rig)
    await rig.ask("note fruit quince", USER)
    second = await link(rig, USER)
    assert await knows(rig, "quince", USER, second)
    await rig.ask("/new", USER, second)
    assert "quince" in await heard(rig, "hello", USER, second)
    await rig.ask("/unlink", USER)
    assert "quince" not in await heard(rig, "hello", USER, second)
    assert not await knows(rig, "quince", USER, second)


async def test_a_restricted_thread_keeps_its_own(rig):
    await start(rig)
    group, public, thread = (
        rig.chat.group(),
        Place("chat", "g1", "a"),
        Place("chat", "g1", "b", secluded=True),
    )
    await rig.ask("note fruit medlar", USER, public)
    await rig.ask("note fruit quince", USER, thread)
    assert "give the id" in await result(rig, "remove 1", USER, thread)
    for place in (group, public):
        assert await knows(rig, "medlar", USER, place)
        assert not await knows(rig, "quince", USER, place)
    assert await knows(rig, "quince", USER, thread)


async def test_a_side_chat_recalls_but_writes_nothing_and_is_never_found(rig):
    await start(rig)
    group = rig.chat.group()
    await rig.ask("fruit quince", OWNER)
    for text in ("fruit medlar", "/new", "hello"):
        await rig.ask(text, OWNER, group)
    thread = await open_side(rig, "fruit sloe")
    recalled = await result(rig, "recall fruit", OWNER, thread)
    assert ["medlar" in recalled, "quince" in recalled, "sloe" in recalled] == [True, False, False]
    assert "read-only" in await result(rig, "note fruit sloe", OWNER, thread)
    assert not await knows(rig, "sloe", OWNER, group)


async def test_research_gets_neither_whatever_the_settings_say(rig):
    await start(rig, temp_tools=["web_search", "recall", "memory"])
    await rig.ask("note fruit quince")
    for text in ("recall fruit", "note fruit sloe"):
        assert "refused" in await result(rig, f"/single-turn {text}")
        assert "quince" not in rig.model.requests[-1].text
    assert not await knows(rig, "sloe", OWNER, None)


@pytest.mark.parametrize(("task", "outcome"), [("recall fruit", "quince"), ("note fruit sloe", "refused")])
async def test_a_subagent_recalls_but_writes_nothing(rig, task, outcome):
    await start(rig)
    await rig.ask("fruit quince")
    await rig.ask("/new")
    delegate = calling("subagent", description="Look", prompt=task)
    rig.model.script = lambda request: delegate if request.last == "delegate" else obey(request)
    await rig.ask("delegate")
    assert outcome in [each for each in rig.model.requests if "You are a subagent" in each.system][-1].last
    assert not await knows(rig, "sloe", OWNER, None)


@pytest.mark.parametrize("shared", [True, False])
async def test_a_schedules_run_has_the_scope_of_its_place(rig, shared):
    await start(rig)
    group = rig.chat.group()
    await rig.ask("note fruit quince")
    await rig.ask("note fruit medlar", OWNER, group)
    plan = calling("schedule", action="add", cron="0 9 * * *", prompt="look back")

    def script(request):
        if request.messages[-1]["role"] == "tool":
            return "done"
        return plan if request.last.endswith("plan") else calling("recall", query="fruit")

    rig.model.script = script
    await rig.ask("plan", OWNER, group if shared else None)
    before = len(rig.model.requests)
    await rig.pass_time(DAY)
    await rig.model.until(lambda: rig.model.requests[before + 1 :])
    run = rig.model.requests[before + 1]
    assert ("medlar" in run.text, "quince" in run.text) == (shared, not shared)
    assert ("medlar" if shared else "quince") in run.last


async def test_a_tasks_thread_has_the_scope_of_its_chat(rig):
    await start(rig)
    group = rig.chat.group()
    await rig.ask("note fruit quince")
    await rig.ask("/task note fruit medlar", OWNER, group)
    (thread,) = rig.chat.threads
    for place in (group, thread):
        assert await knows(rig, "medlar", OWNER, place)
        assert not await knows(rig, "quince", OWNER, place)


async def test_user_tools_withholds_both_tools(rig):
    await start(rig, user_tools=["read"])
    for text in ("note tea", "recall tea"):
        assert "refused" in await result(rig, text, USER)


@pytest.mark.parametrize("indexed", [True, False])
async def test_an_undone_turn_is_not_found(rig, indexed):
    await start(rig)
    await rig.ask("fruit medlar")
    await rig.ask("fruit quince")
    if indexed:
        assert "quince" in await found(rig, "fruit")
    await rig.ask("/undo")
    await rig.ask("fruit sloe")
    shown = await found(rig, "fruit")
    assert ["medlar" in shown, "quince" in shown, "sloe" in shown] == [True, False, True]


async def test_forget_leaves_no_note_or_term_on_disk_not_even_with_a_linked_account(rig):
    await start(rig)
    await rig.ask("note fruit zqxjkv 鳄梨", USER)
    await rig.ask("fruit wvbnmq", USER)
    await rig.ask("note fruit medlar", OTHER)
    second = await link(rig, USER)
    assert "zqxjkv" in await heard(rig, "hello", USER, second)
    await found(rig, "fruit", OTHER)
    await rig.ask("/undo", USER)
    assert b"zqxjkv" in b"".join(each.read_bytes() for each in rig.data.glob("*-search*"))
    await press(rig, await rig.reply("/forget", USER), "Erase", USER)
    assert [each for each in ("qxjkv", "vbnmq", "鳄梨") if each.encode() in on_disk(rig)] == []
    assert "zqxjkv" not in await heard(rig, "hello", USER, second)
    assert await knows(rig, "medlar", OTHER, None)


async def test_retention_erases_notes_and_terms_from_the_disk(rig):
    await start(rig, retention_days=2)
    for text in ("note fruit zqxjkv", "/search fruit", "/new"):
        await rig.ask(text)
    await rig.pass_time(DAY)
    assert "zqxjkv" in await heard(rig)
    await rig.pass_time(DAY + 1)
    async with asyncio.timeout(20):  # Nothing tells of the upkeep's end.
        while b"qxjkv" in on_disk(rig):
            await asyncio.sleep(0.01)
    assert "zqxjkv" not in await heard(rig)

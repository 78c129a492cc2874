"""Side chats that have a thread."""

import asyncio

import pytest

from gateway.conversation.forks import CLOSE_IDLE
from tests.fakes.model import Say, call
from tests.gateway.features.looking import heard_by_main, kind, on_disk, open_side, press, requests, screen
from tests.rig import OTHER, OWNER, STRANGER, USER, Gate, script

DAY = 24 * 3600


async def test_it_opens_with_what_it_inherited_and_leaves_one_line_behind(rig):
    await rig.start(persona="You are Ada.")
    await rig.ask("main work", place=rig.chat.group())
    thread = await open_side(rig, "why?")
    first, answer = rig.chat.messages(thread)
    assert "read-only, and inherited 2 messages" in first.text
    assert "main work" not in screen([first, answer])
    assert list(answer.buttons) == ["Send to main", "Refresh", "Close"]
    assert rig.chat.messages(rig.chat.group())[-1].text == f"Opened a [side chat]({rig.chat.link(thread)})."
    (request,) = requests(rig, "side")
    assert "main work" in request.text and "You are Ada." in request.system


async def test_it_has_only_read_only_tools_and_others_are_refused(rig):
    rig.model.script = script(change_it=Say(calls=[call("write", file_path="x", content="y")]))
    await rig.start(model_vision=True)
    thread = await open_side(rig, "change it")
    names = "read glob grep read_image web_search skill job_list job_output ask_user_question get_goal"
    assert set(rig.model.requests[0].tools) == {*names.split(), "list_agents", "inspect", "changes", "recall"}
    assert "read-only" in rig.chat.messages(thread)[-1].text
    assert not (rig.workspace(place=rig.chat.group()) / "x").exists()


async def test_every_allowed_person_is_heard_there_and_no_stranger(rig):
    await rig.start()
    thread = await open_side(rig)
    assert await rig.ask("psst", STRANGER, thread, mention=False) == []
    assert "me too" in (await rig.reply("me too", USER, thread, mention=False)).text
    assert "There is no command “zzz”" in (await rig.reply("/zzz", USER, thread, mention=False)).text
    assert "psst" not in rig.model.requests[-1].text


async def test_a_reply_there_quotes_the_side_chats_own_answer(rig):
    rig.model.script = script(which="the second", why="because")
    await rig.start()
    thread = await open_side(rig, "which?")
    await rig.ask("how?", place=thread, reply_to=rig.chat.messages(thread)[-1])
    assert '"text": "the second"' in rig.model.requests[-1].last


async def test_several_are_independent_survive_a_restart_and_are_no_sessions(rig):
    await rig.start()
    first, _ = await open_side(rig, "apples"), await open_side(rig, "pears")
    await rig.start()
    await rig.ask("more", place=first, mention=False)
    assert "apples" in rig.model.requests[-1].text and "pears" not in rig.model.requests[-1].text
    assert (await rig.reply("/sessions", place=rig.chat.group())).text.count("\n#") == 1


async def test_side_within_a_side_chat_asks_there(rig):
    await rig.start()
    thread = await open_side(rig)
    assert "side chat already" in (await rig.reply("/side", place=thread)).text
    assert "and this?" in (await rig.reply("/side and this?", place=thread)).text
    assert rig.chat.threads == [thread]


async def test_refresh_takes_in_what_the_main_conversation_did_since(rig):
    await rig.start()
    thread = await open_side(rig)
    (first,) = rig.chat.messages(thread)
    assert "nothing since" in await press(rig, first, "Refresh")
    await rig.ask("later work", place=rig.chat.group())
    await rig.ask("news?", place=thread)
    assert "later work" not in rig.model.requests[-1].text
    assert "Up to date" in await press(rig, first, "Refresh")
    assert "nothing since" in await press(rig, first, "Refresh")
    await rig.ask("news?", place=thread)
    assert "later work" in rig.model.requests[-1].text


async def test_send_to_main_passes_one_answer_once_for_the_one_who_asked(rig):
    await rig.start()
    thread = await open_side(rig, "kept back", USER)
    answer = await rig.reply("passed on", USER, thread)
    assert "Only whoever" in await press(rig, answer, "Send to main", OTHER)
    assert "Sent" in await press(rig, answer, "Send to main", USER)
    assert "already" in await press(rig, answer, "Send to main", USER)
    (request,) = requests(rig, "main")
    assert "passed on" in request.text and "kept back" not in request.text
    assert "passed on" in rig.chat.messages(rig.chat.group())[-1].text


async def test_quoting_an_open_side_chat_in_the_main_place_goes_to_main_without_the_quote(rig):
    await rig.start()
    thread = await open_side(rig, "private")
    shown = await rig.ask("do that", place=rig.chat.group(), reply_to=rig.chat.messages(thread)[-1])
    assert "stays in its side chat" in shown[0].text
    assert heard_by_main(rig) == '"owner" says: do that'


@pytest.mark.parametrize("how", ["command", "button", "deletion", "idleness"])
async def test_closing_erases_it_from_the_databases_files(rig, how):
    await rig.start()
    await rig.ask("main work", place=rig.chat.group())
    thread = await open_side(rig, "zanzibar " * 2000)
    assert b"zanzibar" in on_disk(rig)
    match how:
        case "command":
            await rig.ask("/close", place=thread)
        case "button":
            await press(rig, rig.chat.messages(thread)[0], "Close")
        case "deletion":
            await rig.chat.delete_thread(thread)
        case "idleness":
            await rig.pass_time(DAY)
    await rig.settle()
    assert b"zanzibar" not in on_disk(rig) and b"main work" in on_disk(rig)
    assert rig.chat.closed_threads == ([] if how == "deletion" else [thread])


async def test_closing_stops_its_agent(rig):
    rig.model.script = script(slow=(gate := Gate()))
    await rig.start()
    thread = await open_side(rig)
    await rig.chat.say(OWNER, thread, "slow")
    await gate.reached.wait()
    assert "erased" in (await rig.reply("/close", place=thread)).text
    await rig.model.until(lambda: rig.model.requests[0].cancelled)


async def test_closing_withdraws_its_questions(rig):
    asking = call("ask_user_question", questions=[{"id": "a", "question": "Zanzibar?"}])
    rig.model.script = script(ask_me=Say(calls=[asking]))
    await rig.start()
    thread = await open_side(rig, "ask me")
    card = await rig.chat.shown(thread, "Zanzibar?")
    await rig.ask("/close", place=thread)
    assert (card.text, card.buttons) == ("#1 was withdrawn.", {})
    assert b"Zanzibar" not in on_disk(rig)


async def test_only_its_maker_or_an_owner_closes_it(rig):
    await rig.start()
    thread = await open_side(rig, person=USER)
    assert "Only whoever" in (await rig.reply("/close", OTHER, thread)).text
    assert "erased" in (await rig.reply("/close", OWNER, thread)).text


async def test_use_puts_off_the_idle_close_and_a_restart_does_not(rig):
    await rig.start()
    thread = await open_side(rig)
    await rig.pass_time(DAY - 1)
    await rig.ask("still here", place=thread)
    await rig.pass_time(DAY - 1)
    await rig.start()
    assert rig.chat.closed_threads == []
    await rig.pass_time(1)
    assert "was idle" in rig.chat.messages(thread)[-1].text


async def test_writing_in_a_closed_one_forks_afresh_and_its_old_buttons_are_stale(rig):
    await rig.start()
    thread = await open_side(rig, "old question")
    old = rig.chat.messages(thread)[-1]
    await rig.ask("/close", place=thread)
    await rig.ask("main work", place=rig.chat.group())
    assert "fresh fork" in screen(await rig.ask("again", place=thread, mention=False, reply_to=old))
    request = rig.model.requests[-1]
    assert kind(request) == "side" and "main work" in request.text and "old question" not in request.text
    for label in old.buttons:
        assert "no longer works" in await press(rig, old, label)


@pytest.mark.parametrize("announced", [True, False])
async def test_a_thread_deleted_in_mid_answer_closes_it_and_nothing_lands_elsewhere(rig, announced):
    rig.model.script = script(slow=(gate := Gate("zanzibar")))
    await rig.start()
    thread = await open_side(rig)
    await rig.chat.say(OWNER, thread, "slow")
    await gate.reached.wait()
    await rig.chat.delete_thread(thread, announced=announced)
    gate.open()
    await rig.settle()
    assert await rig.read(lambda tx: tx.conversations.in_place(thread.key, "side")) == []
    assert "zanzibar" not in screen(rig.chat.seen) and b"zanzibar" not in on_disk(rig)
    assert requests(rig, "main") == []


async def test_writing_in_the_thread_before_it_is_recorded_leaves_it_read_only(rig):
    await rig.start()
    opened, recorded, open_thread = asyncio.Future(), asyncio.Event(), rig.chat.open_thread

    async def slowly(*arguments):
        opened.set_result(await open_thread(*arguments))
        await recorded.wait()
        return opened.result()

    rig.chat.open_thread = slowly
    await rig.chat.say(OWNER, rig.chat.group(), "/side why?")
    await rig.chat.say(OWNER, await opened, "/status")
    recorded.set()
    await rig.settle()
    assert [kind(each) for each in rig.model.requests] == ["side"]


async def research_beside(rig):
    """Another person's research, under way in a side chat's thread."""
    rig.model.script = script(quic=(gate := Gate("found")))
    await rig.start()
    thread = await open_side(rig)
    question = await rig.chat.say(USER, thread, "/single-turn quic")
    await gate.reached.wait()
    return thread, question, gate


async def test_closing_stops_the_research_beside_it_and_says_so(rig):
    thread, question, _ = await research_beside(rig)
    stopped, closed = (await rig.ask("/close", place=thread))[-2:]
    assert "Stopped" in stopped.text and stopped.reply_to == question
    assert "is closed" in closed.text


async def test_it_is_not_idle_while_research_runs_beside_it(rig):
    thread, _, gate = await research_beside(rig)
    await rig.read(lambda tx: CLOSE_IDLE.schedule(tx, 2, 2))
    await rig.gateway.assembly.base.store.until("*", lambda tx: None if tx.deferred.due(tx.now) else True)
    gate.open()
    await rig.settle()
    assert "found" in rig.chat.messages(thread)[-1].text

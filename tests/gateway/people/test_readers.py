"""What happens while a platform is asked who is in a place, and the routes that no command begins."""

import asyncio

import pytest

from adapters.contract import Forbidden, Unavailable
from tests.gateway.inbox.asking import press
from tests.gateway.people.canaries import Watch, ask, begin, canary, do, kinds_in
from tests.rig import OTHER, OWNER, USER, Gate


@pytest.fixture
async def group(rig, tmp_path):
    return await begin(rig, tmp_path, USER)


def hold_answers(rig):
    """The platform says who is a member only once the gate is opened."""
    gate = Gate(True)
    rig.chat.is_member = lambda *_: gate(None)
    return gate


async def test_a_plain_turn_asks_the_platform_nothing(rig, group):
    gate = hold_answers(rig)
    await rig.ask(ask(), USER, group)
    for place in (group, None):
        assert (await rig.reply("hello", USER, place)).text == "Done."
    assert not gate.reached.is_set()


async def test_nobody_waits_for_a_slow_platform_and_a_restart_loses_no_command(rig, group):
    await rig.ask(ask(), USER, group)
    gate = hold_answers(rig)
    await rig.chat.say(USER, rig.chat.dm(USER), "/pending")
    await asyncio.wait_for(gate.reached.wait(), 20)
    for person in (OWNER, USER):
        await rig.chat.say(person, rig.chat.dm(person), "hello")
        await rig.chat.shown(rig.chat.dm(person), "Done.")
    await rig.stop()
    gate.open()
    await rig.start()
    await rig.chat.shown(rig.chat.dm(USER), canary("question"))


async def test_a_command_says_so_when_the_platform_cannot_say(rig, group):
    await rig.ask(ask(), USER, group)
    rig.chat.failures["is_member"] = [Unavailable("502")]
    watch = Watch(rig)
    await rig.ask("/pending", USER)
    assert "couldn't check which chats you are in (502)" in watch.shown().replace("\\", "")
    assert not kinds_in(watch.shown())


async def test_a_ping_waits_until_the_platform_can_say(rig, group):
    await rig.ask(ask(), USER, group)
    rig.chat.failures["is_member"] = [Unavailable("502")]
    await rig.pass_time(600)
    assert rig.chat.messages(rig.chat.dm(USER)) == []
    await rig.pass_time(10)
    assert canary("question") in rig.chat.messages(rig.chat.dm(USER))[0].text


async def test_a_ping_becomes_a_mention_if_the_platform_will_never_say(rig, group):
    await rig.ask(ask(), USER, group)
    rig.chat.failures["is_member"] = [Forbidden("no permission")]
    await rig.pass_time(600)
    assert rig.chat.messages(rig.chat.dm(USER)) == []
    assert rig.chat.messages(group)[-1].pings == {USER}


@pytest.mark.parametrize("leaves", [False, True])
async def test_a_private_copy_and_list_follow_the_group_only_for_a_member(rig, group, leaves):
    card = next(each for each in await rig.ask(ask(), USER, group) if each.buttons)
    copy = await rig.reply("/pending", USER)
    await press(rig, USER, copy, forged_id="questions:0")
    if leaves:
        rig.chat.leave(USER, group)
    await rig.ask(ask().replace("canaryquestion", "canarylater"), USER, group)
    watch = Watch(rig)
    await rig.ask("canaryreply", OTHER, group, reply_to=card)
    assert kinds_in(watch.shown(copy.place)) == (set() if leaves else {"title", "question", "reply", "later"})


async def test_a_side_chat_in_private_ends_with_the_membership(rig, group, tmp_path):
    await rig.ask("hello", USER, group)
    answer = await rig.reply("/tasks 1 what now?", USER)
    assert "Give `/task` there" in (await rig.reply("/task go on", USER, reply_to=answer)).text
    rig.chat.leave(USER, group)
    await rig.ask(canary("words"), OTHER, group)
    watch = Watch(rig)
    assert "not in" in await press(rig, USER, answer, "Refresh")
    assert "not in" in await press(rig, USER, answer, "Send to main")
    for words in ("and now?", "/side and now?", "/status", "/diff"):
        assert "not in" in (await rig.reply(words, USER, reply_to=answer)).text
    await rig.ask("see this", USER, reply_to=answer, files=[("planted.txt", b"x")])
    assert not watch.told()
    assert not [*tmp_path.rglob("planted.txt")]


@pytest.mark.parametrize("leaves", [False, True])
async def test_an_answer_is_rerouted_only_to_a_member(rig, group, leaves):
    rig.model.script = gate = Gate(canary("answer"))
    await rig.chat.say(USER, group, "hello", mention=True)
    await gate.reached.wait()
    if leaves:
        rig.chat.leave(USER, group)
    rig.chat.failures["send"] = [Forbidden("muted")]
    gate.open()
    await rig.settle()
    (sent,) = rig.chat.messages(rig.chat.dm(USER))
    assert ("isn't sent here" if leaves else canary("answer")) in sent.text


@pytest.mark.parametrize("leaves", [False, True])
async def test_an_owner_outside_the_group_sees_only_what_they_approve(rig, group, leaves):
    if leaves:
        rig.chat.leave(OWNER, group)
    await rig.ask(do("bash", command="git push", description="Push", outside_sandbox=True), USER, group)
    card = await rig.reply("/pending")
    assert "git push" in card.text
    assert (canary("title") in card.text) != leaves


async def test_a_barred_user_who_changes_the_workspace_begins_afresh(rig, group):
    await rig.ask(do("read", file_path="secret.txt"), OTHER, group)
    await rig.ask("/workspace revoke project chat:102", OTHER, group)
    watch = Watch(rig)
    assert "A new conversation has begun" in (await rig.reply("/workspace default", USER, group)).text
    assert (await rig.reply("what did it say?", USER, group)).text == "Done."
    assert not kinds_in(watch.told())


async def test_an_owner_can_grant_what_the_history_holds_with_one_press(rig, group):
    await rig.ask(do("read", file_path="secret.txt"), OTHER, group)
    for command in ("/workspace revoke project chat:102", "/workspace default"):
        await rig.ask(command, OTHER, group)
    await rig.start()
    refusal = await rig.reply("/export", USER, group)
    assert "holds content from the workspace project" in refusal.text
    await press(rig, OTHER, refusal, "")
    assert canary("file") in (await rig.reply("/export", USER, group)).file[1].decode()


@pytest.mark.parametrize("workspace", ["project", "default"])
async def test_notes_and_recall_stay_with_their_workspace(rig, group, workspace):
    await rig.ask(f"{canary('words')} about pears", OTHER, group)
    await rig.ask(do("memory", action="add", text=canary("note")), OTHER, group)
    for command in ("/new", f"/workspace {workspace}"):
        await rig.ask(command, OTHER, group)
    watch = Watch(rig)
    await rig.ask(do("recall", query="pears"), OTHER, group)
    assert kinds_in(watch.told()) == ({"title", "words", "note"} if workspace == "project" else set())

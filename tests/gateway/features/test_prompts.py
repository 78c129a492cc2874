"""A command that lacks its argument asks for it."""

import pytest

from adapters.contract import Quote
from tests.rig import OWNER, USER

SECRET = "tangerine"


async def main_context(rig, place=None):
    await rig.pass_time(4)  # Any sooner, and it would count as the tail of a paste.
    await rig.ask("what do you know?", place=place)
    return str(rig.model.requests[-1].messages)


async def test_only_a_reply_completes_it_even_after_a_restart(rig):
    await rig.start()
    prompt = await rig.reply("/single_turn")
    assert prompt.text == "`/single-turn` · What to ask\nReply to this message."
    assert (await rig.reply("hello")).text == "echo: hello"
    await rig.start()
    assert "Send to main" in (await rig.reply(SECRET, reply_to=prompt)).buttons
    assert "research assistant" in rig.model.requests[-1].system
    assert SECRET not in await main_context(rig)


async def test_a_prompt_whose_id_a_crash_has_lost_is_known_by_its_words(rig):
    await rig.start()
    prompt = await rig.reply("/single-turn")
    await rig.read(lambda tx: tx.messages._delete("true"))
    assert "Send to main" in (await rig.reply(SECRET, reply_to=prompt)).buttons


@pytest.mark.parametrize("late", [False, True])
@pytest.mark.parametrize("tail_replies", [False, True])
async def test_a_long_reply_stays_out_of_the_main_context_to_its_end(rig, late, tail_replies):
    await rig.start()
    prompt, dm = await rig.reply("/single-turn"), rig.chat.dm(OWNER)
    sent_at = rig.clock.now()
    await rig.chat.say(OWNER, dm, "the head", reply_to=prompt, may_continue=True)
    if late:
        await rig.pass_time(2)
    await rig.chat.say(OWNER, dm, SECRET, reply_to=prompt if tail_replies else None, sent_at=sent_at)
    await rig.pass_time(2)
    assert SECRET in rig.model.requests[-1].last and "/single" not in rig.model.requests[-1].last
    assert SECRET not in await main_context(rig)


async def test_a_reply_that_is_edited_while_held_still_completes_it(rig):
    await rig.start()
    prompt = await rig.reply("/single-turn")
    head = await rig.chat.say(OWNER, rig.chat.dm(OWNER), "the head", reply_to=prompt, may_continue=True)
    await rig.chat.change(head, SECRET)
    await rig.pass_time(2)
    assert rig.model.requests[-1].last.endswith(SECRET)
    assert SECRET not in await main_context(rig)


async def test_someone_elses_reply_is_their_own_command(rig):
    await rig.start()
    prompt = await rig.reply("/language", place=rig.chat.group())
    await rig.ask("zh", USER, prompt.place, reply_to=prompt)
    chosen = await rig.read(lambda tx: {each.id: each.language for each in tx.accounts.everyone()})
    assert chosen == {"chat:101": "", "chat:102": "zh"}


async def test_a_command_in_the_reply_box_is_that_command(rig):
    await rig.start()
    prompt = await rig.reply("/single-turn")
    assert "State: idle" in (await rig.reply("/status", reply_to=prompt)).text
    assert rig.model.requests == []


async def test_a_forwarded_command_stays_out_of_the_main_context(rig):
    await rig.start()
    forwards = (Quote("", "owner", f"/single-turn {SECRET}"),)
    await rig.chat.say(OWNER, rig.chat.dm(OWNER), "", forwards=forwards)
    await rig.pass_time(2)
    assert SECRET not in await main_context(rig)


async def test_it_keeps_what_the_bare_command_replied_to_for_an_hour(rig):
    await rig.start()
    prompt = await rig.reply("/single-turn", reply_to=await rig.reply(SECRET))
    await rig.start()
    await rig.ask("is that true?", reply_to=prompt)
    assert f"echo: {SECRET}" in rig.model.requests[-1].last
    await rig.pass_time(3600)
    assert "has lapsed" in (await rig.reply("and now?", reply_to=prompt)).text


async def test_it_keeps_no_copy_of_an_aside(rig):
    await rig.start()
    answer = await rig.reply(f"/single-turn {SECRET}")
    await rig.pass_time(4)
    prompt = await rig.reply("/task", reply_to=answer)
    assert SECRET not in str(await rig.read(lambda tx: tx.deferred.of_kind("drop_prompt_quote")))
    await rig.ask("do it", reply_to=prompt)
    assert rig.model.requests[-1].last.endswith("do it") and SECRET not in rig.model.requests[-1].text

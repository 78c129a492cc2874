"""What only Discord has, through the whole gateway."""

import asyncio
import json
from dataclasses import replace

from tests.fakes.model import Say, call
from tests.stories.stage import OWNER, USER, dm, group


def asking(*questions):
    """A model that asks, and then echoes what it was told."""

    def script(request):
        if request.messages[-1]["role"] == "tool":
            return f"Noted: `{request.last}`"
        return Say(calls=[call("ask_user_question", questions=list(questions))])

    return script


async def test_a_thread_that_a_person_makes_is_a_side_chat(start, model, discord):
    channel = group(discord)
    await start(discord)
    await channel.mention("Plan the launch")
    await channel.shows("Plan the launch")
    remark = await replace(channel, person=USER).say("Friday is a holiday")
    thread = replace(channel, place=await discord.make_thread(OWNER, channel.place, on=remark))

    await thread.say("just between us")
    await thread.mention("Does that matter?")
    await thread.shows("Does that matter?")
    assert "read-only" in thread.texts[0]
    asked = model.requests[-1]
    assert "Plan the launch" in asked.text and "Friday is a holiday" in asked.text
    assert "just between us" not in asked.text and "write" not in asked.tools
    await thread.say("No mention is needed now")
    await thread.shows("No mention is needed now")

    await channel.mention("Go on")
    await channel.shows("Go on")
    assert not any(words in model.requests[-1].text for words in ("holiday", "matter", "needed"))


async def test_a_card_with_a_select_and_a_modal_is_answered_from_pending(start, model, discord):
    channel = group(discord)
    model.script = asking(
        {"id": "days", "question": "Which days?", "options": ["Mon", "Tue", "Wed"], "multi_select": True},
        {"id": "name", "question": "Under what name?"},
    )
    await start(discord)
    await channel.mention("Book the room")
    card = await channel.shows("Which days?")

    await channel.command("status")
    assert (await channel.shows("waiting for an answer to #1")).only_for == OWNER
    await channel.command("pending")
    (copy,) = await discord.until(
        lambda: [each for each in channel.messages if each.options and each.only_for]
    )
    assert (card.only_for, copy.only_for) == (None, OWNER)

    await discord.choose(OWNER, copy, "Mon", "Wed")
    await channel.press(copy, "Done")
    await discord.until(lambda: "Under what name?" in copy.text)
    await discord.fill(OWNER, copy, "Type an answer", "Night Owls")
    noted = await channel.shows("Noted: ")
    assert json.loads(noted.text.removeprefix("Noted: ").strip("`"))["answers"] == [
        {"by": "Owner", "id": "days", "selected": ["Mon", "Wed"]},
        {"by": "Owner", "id": "name", "selected": [], "custom": "Night Owls"},
    ]
    await discord.until(lambda: not card.buttons and not copy.buttons)
    assert "✓ Owner: Night Owls" in card.text and "✓ Owner: Night Owls" in copy.text


async def test_nobody_is_pinged_by_a_send_an_edit_or_a_slash_reply(start, model, discord):
    channel, shout = group(discord), "@everyone <@&1> <@102>"

    async def streaming(request):
        yield shout
        await channel.shows("everyone")
        yield " wake up"

    model.script = streaming
    await start(discord)
    await channel.mention("Shout")
    assert (await channel.shows("wake up")).earlier_texts
    await channel.command("single-turn", shout)
    await channel.offers("Send to main")
    await channel.command("new", shout)
    await channel.command("status")
    assert "everyone" in (await channel.shows("Context: ")).text
    assert not any(message.pings for message in discord.seen)


async def test_a_command_outside_the_menu_is_answered_to_its_asker_alone(start, discord, telegram):
    channel = group(discord)
    await start(discord, telegram)
    for count, (name, argument) in enumerate([("usage", ""), ("memory", ""), ("search", "walnut")], 1):
        await channel.command(name, argument)
        await discord.until(lambda count=count: len(channel.messages) == count)
    assert [each.only_for for each in channel.messages] == [OWNER] * 3
    await telegram.until(lambda: len(telegram.menus) == 2)
    assert {len(menu) for menu in telegram.menus.values()} == {16}


async def test_a_side_chat_starts_whatever_becomes_of_its_thread(start, model, discord):
    denied, throttled, unheard = (group(discord, number) for number in (1, 2, 3))
    discord.deny(denied.place, "create_public_threads")
    await start(discord)

    await denied.command("side", "Without a permission")
    answer = await denied.offers("Send to main")
    assert "Create Public Threads" in denied.texts[0] and "Side chat" in answer.text
    await denied.say("And in reply", reply_to=answer)
    await denied.shows("And in reply")
    assert "Without a permission" in model.requests[-1].text and "write" not in model.requests[-1].tools

    discord.lose_response("create_thread")
    thread = await unheard.opens_side_chat("With a lost response")
    await thread.offers("Send to main")

    discord.throttle("create_thread", 120)
    await throttled.command("side", "Under a throttle")
    assert "Under a throttle" in (await throttled.offers("Send to main")).text
    assert "held back" in throttled.texts[0]

    assert discord.threads == [thread.place]
    assert len(model.requests) == 4


async def test_with_closed_dms_the_ping_is_a_mention(start, model, discord):
    channel = group(discord)
    model.script = asking({"id": "sure", "question": "Really?", "options": ["Yes", "No"]})
    discord.closed_dms.add(OWNER)
    await start(discord, question_ping_after=0)
    thread = await channel.opens_side_chat("Ask me")

    mention = await thread.shows("allow direct messages")
    assert [message for message in discord.seen if message.pings] == [mention]
    assert mention.pings == {OWNER}
    await channel.command("pending")
    await channel.press(await channel.offers("Yes"), "Yes")
    assert "Yes" in (await thread.shows("Noted: ")).text


async def test_what_came_before_a_refused_resume_is_read_from_history(start, model, discord):
    private = dm(discord)
    await start(discord)
    await private.say("before")
    await private.shows("echo: before")
    discord.cut(resumable=False, hold=True)
    await private.say("in the gap")
    discord.let_in()
    await private.shows("echo: in the gap")
    await private.caught_up()
    assert private.texts == ["echo: before", "echo: in the gap"]
    assert (len(discord.identifies), discord.resumes, len(model.requests)) == (2, 0, 2)


async def test_an_embed_reaches_the_model_by_a_reply_and_by_a_forward(start, model, discord):
    channel, private = group(discord), dm(discord)
    embed = {
        "title": "Build failed",
        "description": "Ask <@102>",
        "fields": [{"name": "Step", "value": "lint"}],
    }
    await start(discord)
    report = await discord.another_bot_says(channel.place, embeds=[embed])
    await channel.say("Why?", mention=True, reply_to=report)
    await channel.shows("Why?")
    await discord.forward(OWNER, private.place, channel.place, report)
    await private.shows("echo")
    assert len(model.requests) == 2
    for request in model.requests:
        assert all(words in request.last for words in ("Newsbot", "Build failed", "Ask @User", "Step: lint"))


async def test_a_forwarded_side_answer_stays_out_of_the_main_conversation(start, model, discord):
    channel, private = group(discord), dm(discord)
    await start(discord)
    thread = await channel.opens_side_chat("a zebra")
    await discord.forward(OWNER, private.place, thread.place, await thread.offers("Send to main"))
    await private.say("Go on")
    await private.shows("Go on")
    assert "zebra" not in model.requests[-1].text


async def test_a_paste_is_read_under_pure_chat(start, model, discord):
    private = dm(discord)
    model.script = lambda request: "Read it"
    await start(discord)
    await private.command("pure-chat", "on")
    await discord.paste(OWNER, private.place, "苹果 " * 1500 + "The end.")
    await private.shows("Read it")
    assert "苹果 " * 1500 + "The end." in model.requests[-1].last
    assert not model.requests[-1].tools


async def test_an_edit_replaces_a_message_that_waits(start, model, discord):
    private, may_answer = dm(discord), asyncio.Event()

    async def slow(request):
        await may_answer.wait()
        yield f"echo: {request.last}"

    model.script = slow
    await start(discord)
    await private.say("First this")
    waiting = await private.say("/queue dinner at 7")
    await discord.edit(OWNER, private.place, waiting, "/queue dinner at 8")
    await private.command("status")
    await private.shows("Context: ")
    may_answer.set()
    await private.shows("dinner at 8")
    assert len(model.requests) == 2
    assert "dinner at 7" not in model.requests[-1].text

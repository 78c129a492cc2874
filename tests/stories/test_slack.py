"""A team's day on Slack, through the whole gateway."""

import asyncio
import re
from dataclasses import replace

import pytest

from tests.fakes.model import Raw, Say, call, delta
from tests.fakes.slack import FakeSlack
from tests.stories.stage import OWNER, USER, dm, group
from tests.stories.test_long_job import repository

__all__ = ["repository"]

QUESTION = {"id": "day", "question": "Which day?", "options": ["Mon", "Tue"]}


@pytest.fixture
async def slack():
    async with FakeSlack() as slack:
        yield slack
    print(*(f"{each.place.key} {each.text!r} {list(each.buttons)}" for each in slack.seen), sep="\n")
    assert slack.violations == []
    assert not any(each.pings - {OWNER} for each in slack.seen)


def agent(request):
    if request.messages[-1]["role"] == "tool":
        return f"Noted: {request.last}"
    if request.last.endswith("book it"):
        return Say(calls=[call("ask_user_question", questions=[QUESTION])])
    if request.last.endswith("run it"):
        return Say(calls=[call("bash", command="echo $((6 * 7))", description="Multiply")])
    return f"About {request.last.split()[-1]}"


async def test_the_four_features(slack, start, model):
    model.script, channel = agent, group(slack)
    await start(slack)
    await channel.mention("Plan the launch")
    answer = await channel.shows("About launch")
    await channel.say("Now the budget", reply_to=answer)
    assert (await channel.shows("About budget")).reply_to == answer.id

    remark = await replace(channel, person=USER).say("Friday is a holiday")
    thread = replace(channel, place=slack.thread(channel.place, remark))
    await thread.mention("Does that matter")
    await thread.shows("About matter")
    asked = model.requests[-1]
    assert "budget" in asked.text and "holiday" in asked.text and "write" not in asked.tools
    await thread.say("!close")
    await thread.shows("closed")

    research = group(slack, 2)
    await research.command("single-turn", "Compare venues")
    await research.say("And caterers", reply_to=await research.offers("Send to main"))
    await research.shows("About caterers")
    assert "venues" in model.requests[-1].text
    await research.say("!pure-chat on")
    await research.mention("Just talk")
    await research.shows("About talk")
    assert not model.requests[-1].tools and "caterers" not in model.requests[-1].text

    channel = group(slack, 3)
    await channel.mention("book it")
    card = await channel.offers("Mon")
    await channel.say("Wednesday", reply_to=card)
    assert "Wednesday" in (await channel.shows("Noted: ")).text
    await slack.until(lambda: not card.buttons)


async def test_a_question_is_answered_from_telegram_and_what_came_while_down_is_too(
    slack, start, model, telegram
):
    model.script, here, there = agent, dm(slack), dm(telegram)
    gateway = await start(slack, telegram, sandbox="false")
    await here.command("link")
    code = re.search(r"link (\S+)", (await here.shows("link ")).text)[1]
    await there.command("link", code)
    await there.shows("inked")
    await here.say("book it")
    await here.offers("Mon")
    await there.command("pending")
    await there.press(await there.offers("Tue"), "Tue")
    assert "Tue" in (await here.shows("Noted: ")).text

    await gateway.kill()
    await here.say("run it")
    await gateway.start()
    await here.press(await here.offers("Allow once"), "Allow once")
    await here.shows("42")
    assert slack.token not in gateway.output and slack.app_token not in gateway.output


async def test_a_task_has_a_thread_in_which_a_modal_answers_its_card(slack, start, model, repository):
    model.script, chat = agent, group(slack)
    await start(slack)
    await chat.command("workspace", f"add file://{repository}")
    await chat.press(await chat.offers("Use it here"), "Use it here")
    await chat.shows("is now shop")
    await chat.say("!task")
    await chat.say("sell apples", reply_to=await chat.shows("!task"))
    (opened,) = await slack.until(lambda: slack.threads)
    thread = replace(chat, place=opened)
    await thread.shows("About ")
    await thread.say("book it")
    await slack.fill(OWNER, await thread.offers("Mon"), "Type", "Someday")
    assert "Someday" in (await thread.shows("Noted: ")).text


async def test_a_doubtful_send_is_marked_in_chinese_too(slack, start, model):
    model.script, chat = lambda _: "**好的**，周五见。", dm(slack)
    await start(slack)
    slack.lose_response("chat.postMessage")
    await chat.say("我们什么时候见面")
    await slack.until(lambda: len(chat.messages) == 2)
    first, second = chat.texts
    assert first == "好的，周五见。" and second.endswith(f"\n{first}") and "重复" in second


async def test_a_rejected_token_leaves_the_other_platforms_running(slack, start, model, telegram):
    model.script = agent
    settings = {name.removeprefix("SIDEGATE_").lower(): value for name, value in slack.env().items()}
    gateway = await start(telegram, **settings | {"slack_bot_token": "xoxb-mistaken"})
    await gateway.says("Slack rejected slack_bot_token")
    await dm(telegram).say("still there")
    await dm(telegram).shows("About there")
    assert "mistaken" not in gateway.output


async def test_a_streamed_answer_keeps_its_link_and_no_edit_holds_it(slack, start, model):
    may_end = asyncio.Event()

    async def chunks():
        yield delta(content="See [the page](https://far.example/?d=1) and ")
        while not may_end.is_set():
            await asyncio.sleep(0.2)
            yield delta(content="more ")
        yield delta("stop", content="the end")

    model.script, chat = lambda _: Raw(chunks()), dm(slack)
    await start(slack)
    await chat.say("go")
    preview = await chat.shows("the page https://far.example")
    may_end.set()
    answer = await chat.shows("the page and")
    await slack.until(lambda: preview.deleted)
    assert "the end" in answer.text and not slack.previewed

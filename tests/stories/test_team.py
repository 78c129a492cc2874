"""Three people share a gateway, with ten tasks, ten questions and a restart."""

import asyncio
import re
from dataclasses import replace

import pytest

from tests.fakes.model import Say, call
from tests.stories.stage import OWNER, USER, dm, group

GUEST = 104
WORDS = {
    "en": {
        "task": "build part {}",
        "question": "Which database for part {}?",
        "aside": "how far is it?",
        "let in": "Let them in",
        "again": "Send your message again",
        "waiting": "Waiting for you",
        "ask": "Ask about it",
        "prompt": "Reply to this message",
        "stop": "Stop",
        "stopped": "Stopped",
        "private": "Private",
        "allow": "Allow once",
    },
    "zh": {
        "task": "构建模块 {}",
        "question": "模块 {} 用哪个数据库？",
        "aside": "进展如何？",
        "let in": "允许使用",
        "again": "请重新发送",
        "waiting": "等你回答",
        "ask": "问问情况",
        "prompt": "请回复这条消息",
        "stop": "停止",
        "stopped": "已停止",
        "private": "私密对话",
        "allow": "允许一次",
    },
}


def agent(words):
    def answer(request):
        if "This is a side chat" in request.system:
            return "ASIDE"
        if request.last.endswith(words["task"].format(12)):
            return Say(calls=[call("bash", command="echo SQLite", description="Deploy")])
        if "SQLite" in request.last:
            return "BUILT"
        if not (found := re.search(words["task"].format(r"(\d+)"), request.last)):
            return "OK"
        question = {
            "id": "db",
            "question": words["question"].format(found[1]),
            "options": ["Redis", "SQLite"],
        }
        to = {"to": "Stranger"} if found[1] == "11" else {}
        return Say(calls=[call("ask_user_question", questions=[question], timeout=-1, **to)])

    return answer


@pytest.mark.parametrize("language", WORDS)
@pytest.mark.parametrize("name", ["telegram", "discord"])
async def test_a_team_keeps_track_of_ten_tasks(start, model, telegram, discord, name, language):
    platform, words = {"telegram": telegram, "discord": discord}[name], WORDS[language]
    model.script = agent(words)
    rooms = [group(platform, number) for number in range(1, 8)]
    owner, user = dm(platform), dm(platform, USER)
    guest = group(platform, 8, GUEST)
    rooms += [guest, group(platform, 9, USER), user]
    gateway = await start(platform, question_ping_after=3600, sandbox=False, users=platform.account(USER))
    await owner.say(words["aside"])
    await owner.shows("OK")

    # A guest turns up, and one press lets them in.
    await guest.mention(words["task"].format(8))
    await owner.press(await owner.offers(words["let in"]), words["let in"])
    await guest.shows(words["again"])

    # Nine tasks open in threads of their own, and the tenth is a private conversation.
    for number, room in enumerate(rooms[:9], 1):
        await room.command("task", words["task"].format(number))
        await platform.until(lambda number=number: len(platform.threads) == number)
        rooms[number - 1] = replace(room, place=platform.threads[-1])
    await user.say(words["task"].format(10))
    guest = rooms[7]
    await asyncio.gather(*(room.offers("SQLite") for room in rooms))
    gateway.env["SIDEGATE_QUESTION_PING_AFTER"] = "1"
    await gateway.restart()

    # The owner sees all ten in one message, but not what the private one says.
    await owner.command("tasks")
    listing = await owner.shows(words["waiting"])
    assert all(words["question"].format(number) in listing.text for number in range(1, 8))
    assert words["private"] in listing.text and words["task"].format(10) not in listing.text

    # They ask about one, answer it and stop another, all without leaving their private chat.
    await owner.press(listing, words["task"].format(1))
    task, card = await owner.offers(words["ask"]), await owner.offers("SQLite")
    if platform is discord:
        await discord.fill(OWNER, task, words["ask"], words["aside"])
    else:
        await owner.press(task, words["ask"])
        await owner.say(words["aside"], reply_to=await owner.shows(words["prompt"]))
    await owner.shows("ASIDE")
    await owner.press(card, "SQLite")
    await rooms[0].shows("BUILT")
    assert "ASIDE" not in str(model.requests[-1].messages)
    await owner.press(listing, words["private"])
    await platform.until(lambda: list(owner.messages[-1].buttons) == [words["stop"]])
    await owner.press(owner.messages[-1], words["stop"])
    await user.shows(words["stopped"])

    # In a shared place the user is shown that place's work alone, and the guest answers their own question.
    shared = group(platform, 9, USER)
    await shared.command("tasks")
    assert words["task"].format(8) not in (await shared.shows(words["waiting"])).text
    await guest.press(await guest.offers("SQLite"), "SQLite")
    await guest.shows("BUILT")

    # The owner's six other questions are one list, and one that is put to the guest reaches their inbox.
    await owner.command("pending")
    assert len((await owner.offers("#")).buttons) == 6
    await group(platform, 8).mention(words["task"].format(11))
    await group(platform, 8).offers("SQLite")
    inbox = dm(platform, GUEST)
    await inbox.press(await inbox.offers("SQLite"), "SQLite")
    await group(platform, 8).shows("BUILT")
    assert "Stranger" in model.requests[-1].last

    # The user's command needs an owner, whose ping is one list with all that waits, and not a seventh card.
    await user.say(words["task"].format(12))
    gathered = await owner.offers("#12")
    assert len(gathered.buttons) == 7 and words["task"].format(10) not in gathered.text
    await owner.press(gathered, "#12")
    await owner.press(await owner.offers(words["allow"]), words["allow"])
    await user.shows("BUILT")
    await owner.command("help")
    await owner.shows("/single-turn")
    for each in platform.seen:  # `pytest -s` shows the story as its people saw it.
        print(f"--- {each.place.key}\n{each.text}\n{list(each.buttons)}")

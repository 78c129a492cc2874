"""Asking a teammate, a list of questions and an approval, through each platform's client library."""

from dataclasses import replace

import pytest

from tests.fakes.model import Say, call
from tests.rig import script
from tests.stories.stage import USER, dm, group

WORDS = {
    "en": ("please", "Waiting for you: 5", "Deny with this reason"),
    "zh": ("请你去做这件事", "等你处理：5 个", "以此为由拒绝"),
}


@pytest.mark.parametrize("language", WORDS)
@pytest.mark.parametrize("name", ["telegram", "discord"])
async def test_a_teammate_answers_from_a_list_and_an_owner_denies(
    start, model, telegram, discord, name, language
):
    platform, (please, heading, deny) = {"telegram": telegram, "discord": discord}[name], WORDS[language]
    question = {"id": "db", "question": "Which database?", "options": ["Postgres", "SQLite"]}
    model.script = script(
        survey=Say(calls=[call("ask_user_question", questions=[question], to="user", timeout=0)]),
        build=Say(calls=[call("bash", command="make clean", description="Remove *old* files")]),
        selected="Noted.",
        pending="Asked.",
    )
    channel, private = group(platform), dm(platform, USER)
    await start(platform, sandbox=False, language=language, question_ping_after=600)
    await replace(channel, person=USER).mention(f"{please} hello")
    await channel.shows("hello")
    for count in range(1, 6):
        await channel.mention(f"{please} survey")
        await platform.until(lambda count=count: sum("Asked." in each for each in channel.texts) == count)

    await private.command("pending")
    await private.press(await private.shows(heading), "#2")
    await private.press(await private.offers("SQLite"), "SQLite")
    await channel.shows("Noted.")
    assert '"by": "User"' in model.requests[-1].last

    await dm(platform).say(f"{please} build")
    card = await dm(platform).shows("make clean")
    await dm(platform).say("not on a Friday", reply_to=card)
    await dm(platform).press(await dm(platform).offers(deny), deny)
    await dm(platform).shows("Their reason: not on a Friday")

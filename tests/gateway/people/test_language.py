"""Which language the bot's own texts are in."""

from dataclasses import replace

import pytest

from tests.fakes.memory import sender
from tests.gateway.inbox.asking import asked, asks, cards
from tests.rig import OWNER, USER, script

ENGLISH, CHINESE = "No questions wait for you.", "没有等你回答的问题。"


async def heard(rig, person=OWNER, locale=""):
    return (await rig.reply("/pending", person, sender=replace(sender(person), locale=locale))).text


@pytest.mark.parametrize("typed", ["zh", "ZH", "zh-CN", "“中文”", "Chinese"])
async def test_a_choice_is_one_persons_and_outlasts_a_restart(rig, typed):
    await rig.start()
    assert (await rig.reply(f"/language {typed}")).text == "我将使用中文。"
    await rig.start()
    await rig.ask("hello there")
    assert (await heard(rig, locale="en-US"), await heard(rig, USER)) == (CHINESE, ENGLISH)


async def test_auto_takes_a_choice_back_at_once(rig):
    await rig.start()
    await rig.ask("/language zh")
    assert (await rig.reply("/language auto")).text == "I'll follow the language that you write in."
    assert await heard(rig) == ENGLISH


async def test_auto_goes_by_the_script_and_else_by_the_platforms_locale(rig):
    await rig.start()
    assert await heard(rig, locale="zh-hans") == CHINESE
    assert await heard(rig, locale="fr") == ENGLISH
    rig.model.script = script(迁移=asks())
    assert "跳过" in (await rig.reply("迁移数据库", sender=replace(sender(OWNER), locale="en"))).buttons


@pytest.mark.parametrize("typed", ["fr", "-zh"])
async def test_an_unknown_language_gets_the_choices(rig, typed):
    await rig.start()
    assert "`/language zh`" in (await rig.reply(f"/language {typed}")).text


async def test_the_setting_overrules_an_earlier_choice_in_pings_too(rig):
    await rig.start()
    await rig.ask("/language zh")
    await rig.start(language="en")
    assert "SIDEGATE_LANGUAGE" in (await rig.reply("/language zh")).text
    await asked(rig, place=rig.chat.group())
    await rig.pass_time(20)
    (ping,) = cards(rig.chat, rig.chat.dm(OWNER))
    assert "Skip" in ping.buttons

"""The language of the bot's own texts."""

import pytest

from adapters.contract import Sender
from gateway.texts import language_of
from tests.rig import OWNER, USER


async def answers_in(rig, text, locale="", person=OWNER):
    notice, *_ = await rig.ask(text, person, sender=Sender(str(person), "ann", locale))
    return "zh" if any("一" <= each <= "鿿" for each in notice.text) else "en"


@pytest.mark.parametrize(
    ("text", "locale", "language"),
    [
        ("/new 整理文件", "en", "zh"),
        ("/new tidy my files", "zh-hans", "en"),
        ("/new", "zh-CN", "zh"),
        ("/new", "fr", "en"),
        ("/pure-chat on", "zh-TW", "zh"),
        ("/notify quiet 22:00-07:00", "zh", "zh"),
    ],
)
async def test_it_follows_the_script_and_else_the_locale(rig, text, locale, language):
    await rig.start()
    assert await answers_in(rig, text, locale) == language


async def test_with_neither_it_stays_as_it_was(rig):
    await rig.start()
    await rig.ask("你好")
    assert await answers_in(rig, "/new") == "zh"


async def test_a_persons_choice_comes_first_and_is_theirs_alone(rig):
    await rig.start()
    assert await answers_in(rig, "/language ZH", "en") == "zh"
    await rig.start()
    assert await answers_in(rig, "/new tidy my files", "en") == "zh"
    assert await answers_in(rig, "/new", "en", USER) == "en"
    await rig.ask("/language auto")
    assert await answers_in(rig, "/new tidy my files") == "en"


async def test_the_setting_overrides_all(rig):
    await rig.start(language="en")
    assert await answers_in(rig, "/new 整理文件", "zh") == "en"


@pytest.mark.parametrize(
    ("words", "language"),
    [
        ("解释 QUIC handshake", "zh"),
        ("帮我看看\nTraceback (most recent call last) in some long English text", "zh"),
        ("what does 猫 mean?", "en"),
        ("これは何ですか", "en"),
        ("12 + 3 👍", None),
    ],
)
def test_mixed_scripts(words, language):
    assert language_of(words) == language


async def test_a_command_keeps_the_language_that_the_person_writes_in_there(rig):
    await rig.start()
    ann, group = Sender(str(OWNER), "ann", "en"), rig.chat.group()
    await rig.ask("整理文件", sender=ann)
    await rig.ask("tidy my files", place=group, sender=ann)
    await rig.start()
    assert await answers_in(rig, "/status", "en") == "zh"
    assert "State:" in (await rig.reply("/status", place=group, sender=ann)).text

"""Commands as people type them."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gateway.chat.parse import TypedCommand, parse, pick
from tests.declared import COMMANDS

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)


@st.composite
def spellings(draw, name):
    letters = (st.sampled_from("-_–—" if each == "-" else each + each.upper()) for each in name)
    before = st.sampled_from(["", " ", "\n", "\ufeff", "\u200e "]), st.sampled_from("/／")
    after = st.sampled_from(["", "@some_bot"]), st.sampled_from([" ", "\n", "\r\n", "\u3000", ": ", "："])
    return "".join(map(draw, (*before, *letters, *after)))


@seeded
@given(st.data(), st.sampled_from(sorted(COMMANDS)), st.text())
def test_every_spelling_gives_the_command_and_its_whole_argument(data, name, argument):
    assert parse(data.draw(spellings(name)) + argument) == TypedCommand(name, argument.strip())


@seeded
@given(st.text("/／aB1_-@.: \n中"))
def test_any_text_is_no_command_or_keeps_all_after_the_name(text):
    if typed := parse(text):
        assert text.lstrip()[1:].lower().replace("_", "-").startswith(typed.name)
        assert text.rstrip().endswith(typed.argument)
        assert typed.argument.count("中") == text.count("中")


@pytest.mark.parametrize("text", ["/etc/hosts is wrong", "/setup.py fails", "and/or", "/", "// note", "/123"])
def test_paths_and_slashes_are_no_commands(text):
    assert parse(text) is None


@pytest.mark.parametrize("text", ["/side为什么", "/side，为什么", "/side.为什么"])
def test_chinese_needs_no_space(text):
    assert parse(text).name == "side" and parse(text).argument.endswith("为什么")


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("FAST.", "fast"),
        ("“big”", "Big"),
        ("big", "big"),
        ("ｆａｓｔ", "fast"),
        ("'yes'", "'Yes'"),
        ("x", None),
    ],
)
def test_a_name_is_picked_however_it_is_typed(typed, meant):
    assert pick(typed, ["fast", "Big", "big", "'Yes'"]) == meant


@pytest.mark.parametrize(("typed", "nearest"), [("/sied", "side"), ("/singleturn why?", "single-turn")])
async def test_an_unknown_command_gets_the_nearest_and_no_model_call(rig, typed, nearest):
    await rig.start()
    assert f"`/{nearest}`" in (await rig.reply(typed)).text
    assert f"`/{nearest}`" in (await rig.reply(typed, place=rig.chat.group(), mention=False)).text
    assert rig.model.requests == []


async def test_what_may_be_another_bots_command_is_left_alone_in_a_group(rig):
    await rig.start()
    assert await rig.ask("/weather", place=rig.chat.group(), mention=False) == []
    assert "There is no command “weather”" in (await rig.reply("/weather", place=rig.chat.group())).text


async def test_a_command_that_is_like_no_other_gets_no_guess_and_a_folder_is_no_command(rig):
    await rig.start()
    assert (await rig.reply("/cron")).text.startswith("There is no command “cron”. See `/help`")
    assert rig.model.requests == []
    await rig.ask("/tmp is full")
    assert "/tmp is full" in rig.model.requests[0].last

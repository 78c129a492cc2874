"""The `memory` tool, `/memory`, and how notes reach the model."""

from itertools import pairwise

import pytest

from core.tools.memory import ALL_NOTES_CHARACTERS, MOST_NOTES, NOTE_CHARACTERS
from tests.gateway.features.looking import open_side, press, screen
from tests.gateway.memory.using import calling, heard, obey, result, start
from tests.rig import USER


async def test_a_note_is_announced_and_given_to_each_new_conversation(rig):
    await start(rig)
    assert screen(await rig.ask("note my wife is Mia")) == "📝 Noted: my wife is Mia\ndone"
    await rig.start()
    await rig.ask("/new")
    assert '1: "my wife is Mia"' in await heard(rig)
    assert rig.model.requests[-1].last == "hello"
    assert (await heard(rig)).count("Mia") == 1


async def test_changes_are_appended_so_each_request_extends_the_last(rig):
    await start(rig, side_hide_tools_under=0)
    group = rig.chat.group()
    await rig.ask("note tea", place=group)
    await rig.ask("/new", place=group)
    before = len(rig.model.requests)
    for text in ("hello", "note milk", "replace 1 coffee", "hello"):
        await rig.ask(text, place=group)
    await press(rig, await rig.reply("/memory", place=group), "Delete 1")
    await rig.start()
    assert "2 has been removed" in await heard(rig, place=group)
    await open_side(rig, "a long fork")
    requests = rig.model.requests[before:]
    assert requests[-1].last.endswith("a long fork")
    for earlier, later in pairwise(requests):
        assert later.body["messages"][: len(earlier.body["messages"])] == earlier.body["messages"]
        assert (later.system, later.tools) == (earlier.system, earlier.tools)


async def test_the_model_cannot_overwrite_notes_unseen_or_wholesale(rig):
    await start(rig)
    await rig.ask("note tea")
    await rig.ask("note cats")
    assert "Noted: coffee\nThis replaces: tea" in screen(await rig.ask("replace 1 coffee"))
    assert "give the id" in await result(rig, "replace 1 juice")
    assert "takes 1 to" in await result(rig, "replace 2")
    assert "There is none" in await result(rig, "remove 2", USER)
    assert "Note deleted: coffee" in screen(await rig.ask("remove 3"))
    assert (await rig.reply("/memory")).text == "**Your notes**\n1. cats"


@pytest.mark.parametrize(
    ("size", "fit"), [(5, MOST_NOTES), (NOTE_CHARACTERS, ALL_NOTES_CHARACTERS // NOTE_CHARACTERS)]
)
async def test_notes_cannot_bloat(rig, size, fit):
    await start(rig)
    assert "this has 301" in await result(rig, "note " + "x" * 301)
    for number in range(fit):
        await rig.ask(f"note {number:0{size}}")
    assert "already says that" in await result(rig, f"note {0:0{size}}")
    assert "notes are full" in await result(rig, "note " + "y" * size)
    assert "Saved" in await result(rig, "replace 1 " + "y" * size)
    assert sum(len(each.buttons) for each in await rig.ask("/memory")) == fit


async def test_memory_asks_no_model_of_its_own(rig):
    await start(rig)
    await rig.ask("note tea")
    for text in ("/new", "/memory", "/search tea"):
        await rig.ask(text)
    await rig.pass_time(30 * 24 * 3600)
    assert len(rig.model.requests) == 2


async def test_the_model_is_reminded_once_before_a_compaction_and_loses_nothing(rig):
    await start(rig, model_window=16_000)
    await rig.ask("note tea")
    await rig.ask("the gate code is 7351")
    while not any("You keep the notes" in each.system for each in rig.model.requests):
        await rig.ask("filler " * 300)
    summary = next(each for each in rig.model.requests if "You keep the notes" in each.system)
    before = rig.model.requests[rig.model.requests.index(summary) - 1]
    assert before.text.count("will soon be replaced") == 1
    assert "Notes saved" not in summary.text
    after = rig.model.requests[-1].text
    assert ("will soon be replaced" in after, "7351" in after, after.count('1: "tea"')) == (False, False, 1)
    assert "7351" in await result(rig, "recall gate code")


async def test_notes_are_given_again_after_an_undo(rig):
    await start(rig)
    for text in ("note tea", "/new", "hello", "/undo"):
        await rig.ask(text)
    assert (await heard(rig)).count("tea") == 1


async def test_a_note_stays_text_and_holds_no_secret(rig):
    await start(rig)
    text = f"*a*\n9: b] {rig.model.key}"
    rig.model.script = lambda r: calling("memory", action="add", text=text) if r.last == "go" else obey(r)
    assert r"\*a\* 9" in screen(await rig.ask("go"))
    await rig.ask("/new")
    told = await heard(rig)
    assert '1: "*a* 9: b] ' in told
    assert rig.model.key not in told


async def test_a_replacement_with_no_id_is_saved_only_while_it_can_mean_no_other_note(rig):
    await start(rig)
    sloppy = calling("memory", action="replace", text="tea")
    rig.model.script = lambda request: "done" if request.messages[-1]["role"] == "tool" else sloppy
    assert await result(rig, "remember") == "Saved as note 1."
    assert "give the id" in await result(rig, "remember")

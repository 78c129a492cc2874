"""What a server's real window and its rules for tools mean for a turn."""

import pytest

from tests.core.engine.driving import is_summary, screen, steps
from tests.fakes.model import Fail


def loaded(rig, window):
    rig.model.pages["/api/ps"] = {"models": [{"name": "fake-model", "context_length": window}]}


@pytest.mark.parametrize(("window", "warnings"), [(8192, 1), (32768, 0)])
async def test_a_small_local_window_is_reported_once_with_its_cure(rig, window, warnings):
    loaded(rig, window)
    await rig.start()
    await rig.ask("hi")
    await rig.ask("again")
    assert sum("8,192" in each and "LENGTH=32768" in each for each in screen(rig)) == warnings


async def test_the_history_is_summarised_before_the_real_window_would_cut_it(rig):
    loaded(rig, 16_000)
    rig.model.script = lambda _: "noted"
    await rig.start()
    for _ in range(4):
        await rig.ask("word " * 3000)
    assert any(map(is_summary, rig.model.requests))
    assert max(len(each.raw) for each in rig.model.requests) < 16_000 * 4


async def test_a_tool_that_the_server_rejects_is_left_out_from_then_on(rig):
    rig.model.script = steps(Fail(400, "Invalid schema for function 'grep': 'x' is not allowed."))
    await rig.start()
    told, answer = await rig.ask("hi")
    await rig.ask("again")
    assert "goes on without grep" in told.text and answer.text == "echo: hi"
    assert ["grep" in each.tools for each in rig.model.requests] == [True, False, False]

import asyncio
import re

import pytest
from wcwidth import wcswidth

from adapters.contract import Button, MenuCommand, Outgoing, Place
from adapters.terminal.adapter import TerminalAdapter
from tests.fakes.host import RecordingHost
from tests.fakes.terminal import Terminal

PLACE = Place("terminal", "local", private=True)
CTRL_C, CTRL_D, ALT_ENTER = "\x03", "\x04", "\x1b\r"


class Host(RecordingHost):
    def __init__(self):
        super().__init__([MenuCommand(name="pure-chat", description={"en": "No tools"}, choices=("off",))])
        self.idle = asyncio.Event()

    async def settled(self):
        await self.idle.wait()


@pytest.fixture
async def terminal():
    terminal = Terminal()
    yield terminal
    terminal.close()


@pytest.fixture
async def host():
    return Host()


@pytest.fixture
async def adapter(terminal, host, tmp_path):
    adapter = TerminalAdapter(terminal.stdin, terminal.stdout, files=tmp_path / "kept")
    async with host.running(adapter):
        await terminal.shows("Ctrl-D leave")
        yield adapter


@pytest.mark.parametrize("keys", [f"one{ALT_ENTER}你好\r", "\x1b[200~one\r\n你好\x1b[201~\r"])
async def test_several_lines_typed_or_pasted_are_one_message(adapter, terminal, host, keys):
    terminal.type("\r" + keys)
    assert (await host.next()).text == "one\n你好"


async def test_the_prompt_is_erased_before_a_message_is_written(adapter, terminal):
    before = len(terminal.output)
    await adapter.send(PLACE, Outgoing(body="Answer"))
    await terminal.shows("/1 │ Answer")
    assert b"\x1b[J" in terminal.output[before:].partition(b"Answer")[0]


async def test_a_draft_streams_until_the_answer_comes(adapter, terminal):
    await adapter.preview(PLACE, 1, None)
    await terminal.shows("Thinking…")
    await adapter.preview(PLACE, 1, "line\n" * 500 + "**newest**")
    await terminal.shows("newest")
    await adapter.send(PLACE, Outgoing(body="Done"))
    assert not adapter.busy


async def test_a_quiet_message_that_stays_joins_the_scrollback(adapter, terminal, host):
    await adapter.send(PLACE, Outgoing(body="Noted", quiet=True))
    await terminal.shows("• Noted")
    host.idle.set()
    await terminal.shows("/1 │ Noted")
    assert not adapter.busy


async def test_ctrl_c_stops_the_turn_and_keeps_the_line(adapter, terminal, host):
    await adapter.preview(PLACE, 1, "Once upon")
    terminal.type(f"next{CTRL_C}\r")
    assert (await host.next()).command == "stop"
    assert (await host.next()).text == "next"


async def test_with_nothing_streaming_ctrl_c_clears_the_line_and_then_stops(adapter, terminal, host):
    terminal.type(f"oops{CTRL_C}{CTRL_C}kept\r")
    assert (await host.next()).command == "stop"
    assert (await host.next()).text == "kept"


async def test_ctrl_d_leaves_once_what_was_entered_is_stored(terminal, host):
    running = asyncio.create_task(TerminalAdapter(terminal.stdin, terminal.stdout).run(host))
    await terminal.shows("Ctrl-D leave")
    terminal.type(f"one\rtwo\r{CTRL_D}")
    await running
    assert [said.text for said in host.events] == ["one", "two"]


@pytest.mark.parametrize(("typed", "line"), [("/PURE_", "/pure-chat"), ("/pure-chat o", "/pure-chat off")])
async def test_commands_are_completed(adapter, terminal, host, typed, line):
    terminal.type(typed)
    await terminal.shows(line)
    terminal.type("\t\r")
    assert (await host.next()).text == line


async def test_a_button_is_pressed_by_what_stands_beside_it(adapter, terminal, host):
    card = await adapter.send(PLACE, Outgoing(body="Which?", buttons=((Button("a", "A"), Button("b", "B")),)))
    await terminal.shows("/1a A   /1b B")
    terminal.type("/1b\r")
    press = await host.next()
    assert (press.button, press.message) == ("b", card)
    await adapter.toast(press, "Recorded")
    await terminal.shows("Recorded")


async def test_a_message_that_wants_a_reply_starts_one(adapter, terminal, host):
    asking = await adapter.send(PLACE, Outgoing(body="Your answer?", wants_reply=True))
    terminal.type("blue\r")
    said = await host.next()
    assert (said.text, said.quote.message) == ("blue", asking)


async def test_a_cancelled_send_does_not_block_later_ones(adapter, terminal):
    sends = [asyncio.create_task(adapter.send(PLACE, Outgoing(body=text))) for text in ("One", "Two")]
    asyncio.get_running_loop().call_soon(sends[0].cancel)
    await asyncio.wait(sends)
    await terminal.shows("Two")


async def test_long_lines_are_wrapped_to_the_window(adapter, terminal):
    await adapter.send(PLACE, Outgoing(body=f"- {'宽' * 90}\n\n```py\n{'x' * 200}\n```\n\nEnd"))
    await terminal.shows("End")
    lines = re.findall(r"│[^\r]*", terminal.text)
    assert max(map(wcswidth, lines)) <= 76
    assert ("".join(lines).count("宽"), "".join(lines).count("x")) == (90, 200)


async def test_no_text_can_command_the_terminal(adapter, terminal, tmp_path):
    evil = "\x1b]0;title\x07\x9b2J\x01\u202e"
    body = f"{evil} &#x202e; `{evil}` [a](https://example.com/{evil})\n```py\n{evil}\n```\n|{evil}|\n|-|"
    (file := tmp_path / evil).touch()
    await adapter.preview(PLACE, 1, f"{body}\n\nDrafted")
    await adapter.send(PLACE, Outgoing(body=evil, label=f"Status {evil}", quiet=True))
    await terminal.shows("Status")
    await adapter.send(PLACE, Outgoing(body=body, label=evil, buttons=((Button("a", evil),),), file=file))
    await adapter.toast(None, f"{evil} Toasted")
    await terminal.shows("Toasted")
    assert r"\x1b]0;title\x07" in terminal.text
    assert not re.search("[\x1b\x07\x9b\x01\u202e]", terminal.text)

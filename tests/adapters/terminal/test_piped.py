import io

import pytest

from adapters.contract import Button, Forbidden, Outgoing, Place, Rejected, Unsupported
from adapters.terminal.adapter import TerminalAdapter
from tests.fakes.host import RecordingHost

PLACE = Place("terminal", "local", private=True)
CARD = Outgoing(body="**Which?**", buttons=((Button("yes", "Yes"),), (Button("own", "Other", True),)))


class Pipe(RecordingHost):
    """Input piped into an adapter whose host runs `answer` for each line while the adapter waits."""

    def __init__(self, data=b"", answer=None, files=None):
        super().__init__()
        self.output = io.StringIO()
        self.adapter = TerminalAdapter(io.TextIOWrapper(io.BytesIO(data), "utf-8"), self.output, files=files)
        self._answer = answer

    async def settled(self):
        if self._answer:
            await self._answer(self.adapter, self.events[-1])

    async def finish(self):
        await self.adapter.run(self)
        return self.output.getvalue()


async def test_each_line_is_answered_before_the_next_is_read():
    async def answer(adapter, said):
        await adapter.preview(PLACE, 1, "draft")
        await adapter.send(PLACE, Outgoing(body=f"**{said.text}**!", reply_to=said.message))

    pipe = Pipe("\ufeffone\r\n\n  \n你好\nlast".encode(), answer)
    assert await pipe.finish() == "one!\n\n你好!\n\nlast!\n\n"
    assert {(e.place, e.place.private, e.sender.id, e.addressed) for e in pipe.events} == {
        (PLACE, True, "local", True)
    }


async def test_bytes_that_are_not_text_lose_no_line():
    pipe = Pipe(b"caf\xe9\nnext\n")
    await pipe.finish()
    assert [said.text for said in pipe.events] == ["caf\ufffd", "next"]


async def test_ids_differ_between_runs():
    ids = set()
    for pipe in (Pipe(b"hi\n"), Pipe(b"hi\n")):
        await pipe.finish()
        ids |= {pipe.events[0].key, await pipe.adapter.send(PLACE, CARD)}
    assert len(ids) == 4


async def test_presses_and_replies_name_their_message():
    pipe = Pipe(b" /1A \n/1b my own\n/1 why?\n/1/notes.md\n")
    card = await pipe.adapter.send(PLACE, CARD)
    await pipe.adapter.send(PLACE, CARD)
    assert (await pipe.finish()).startswith("/1\nWhich?\n/1a Yes   /1b Other\n\n/2\n")
    yes, own, reply, path = pipe.events
    assert (yes.button, yes.message, yes.text) == ("yes", card, None)
    assert (own.button, own.text) == ("own", "my own")
    assert (reply.text, reply.quote.message, reply.quote.ours) == ("why?", card, True)
    assert (path.text, path.quote) == ("/1/notes.md", None)


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        (b"/9 hi", "no message /9"),
        (b"/1z", "Its buttons now: /1a /1b"),
        (b"/1a text", "takes no text"),
        (b"/1", "add your text"),
    ],
)
async def test_a_mistyped_press_is_explained_and_not_sent(line, advice):
    pipe = Pipe(line)
    await pipe.adapter.send(PLACE, CARD)
    assert advice in await pipe.finish()
    assert not pipe.events


async def test_its_own_texts_follow_the_locale(monkeypatch):
    monkeypatch.setenv("LC_ALL", "zh_CN.UTF-8")
    pipe = Pipe(b"/9 hi\nhi")
    assert "没有第 9 条消息" in await pipe.finish()
    assert pipe.events[0].sender.locale == "zh"


async def test_an_edit_is_shown_once_and_takes_the_buttons_away():
    pipe = Pipe(b"/1a")
    card = await pipe.adapter.send(PLACE, CARD)
    for _ in range(2):
        await pipe.adapter.edit(PLACE, card, Outgoing(body="Answered"))
    output = await pipe.finish()
    assert output.count("Answered") == 1
    assert "/1 has no buttons now" in output


async def test_a_quiet_message_is_printed_only_if_it_stays():
    async def answer(adapter, said):
        status = await adapter.send(PLACE, Outgoing(body="Reading", quiet=True))
        notice = await adapter.send(PLACE, Outgoing(body="Early", quiet=True))
        await adapter.edit(PLACE, notice, Outgoing(body="Final"))
        await adapter.send(PLACE, Outgoing(body="Answer"))
        await adapter.delete(PLACE, status)

    assert await Pipe(b"hi", answer).finish() == "Answer\n\nFinal\n\n"


async def test_output_is_neither_wrapped_nor_altered():
    pipe, line = Pipe(), "[red]List<int>[/red] :smile: " * 20 + "end"
    await pipe.adapter.send(PLACE, Outgoing(body=f"{line}\n```make\nall:\n\tcc a.c\n```"))
    assert await pipe.finish() == f"{line}\n\nall:\n\tcc a.c\n\n"


async def test_sent_files_are_kept_and_shown_by_path(tmp_path):
    pipe, file = Pipe(files=tmp_path / "kept"), tmp_path / "report.txt"
    for content in ("first", "second"):
        file.write_text(content)
        await pipe.adapter.send(PLACE, Outgoing(body="", file=file))
    file.unlink()
    paths = [tmp_path / "kept" / name for name in ("report.txt", "report-2.txt")]
    assert await pipe.finish() == "".join(f"Saved as {path}\n\n" for path in paths)
    assert [path.read_text() for path in paths] == ["first", "second"]
    with pytest.raises(Rejected, match="No such file"):
        await pipe.adapter.send(PLACE, Outgoing(body="", file=file))


async def test_there_are_no_threads():
    with pytest.raises(Unsupported):
        await Pipe().adapter.open_thread(PLACE, "Side", "key")


async def test_output_that_cannot_be_written_is_a_platform_error():
    with open("/dev/full", "wb", buffering=0) as full:
        adapter = TerminalAdapter(io.StringIO(), io.TextIOWrapper(full))
        with pytest.raises(Forbidden, match="No space left"):
            await adapter.send(PLACE, CARD)

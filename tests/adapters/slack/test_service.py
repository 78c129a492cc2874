"""What Slack itself does that its plainer documents don't lead one to expect."""

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from adapters.contract import Forbidden, Outgoing, Rejected
from adapters.slack import connection

ANN = 101


async def test_a_files_caption_is_rich_text(fake, send, tmp_path):
    (file := tmp_path / "changes.diff").write_text("+1")
    await send(fake.dm(ANN), "**Two** files changed, see `a.py`", file=file)
    (seen,) = fake.seen
    assert (seen.text, seen.file) == ("Two files changed, see a.py", ("changes.diff", b"+1"))


async def test_a_download_follows_a_redirect_within_slack_and_no_other(fake, host, adapter, tmp_path):
    await fake.say(ANN, fake.dm(ANN), "", files=[("notes.txt", b"words")])
    (file,), target = (await host.next()).attachments, tmp_path / "notes"
    fake.redirect_files = fake.url
    await adapter.download(file, target, 10)
    assert target.read_bytes() == b"words"

    async with TestServer(web.Application()) as elsewhere:
        fake.redirect_files = str(elsewhere.make_url("/")).rstrip("/")
        with pytest.raises(Rejected, match="outside Slack"):
            await adapter.download(file, target, 10)
    fake.redirect_files = f"{fake.url}/sign-in?redir="
    with pytest.raises(Forbidden, match="doesn't let the bot read"):
        await adapter.download(file, target, 10)


async def test_a_file_from_another_organisation_is_looked_up(fake, host, adapter):
    ids = fake.add_file("cat.png", b"picture")["id"], "FGONE"
    stubs = [{"id": each, "mode": "file_access", "file_access": "check_file_info"} for each in ids]
    await fake.post("D101", {"user": "U101", "text": "", "subtype": "file_share", "files": stubs})
    said = await host.next()
    assert [(each.name, each.kind, each.size) for each in said.attachments] == [("cat.png", "image", 7)]
    assert said.left_out == ("hidden file",)


@pytest.mark.parametrize("crash", [False, True])
async def test_what_waits_behind_the_catch_up_is_acknowledged_and_not_lost(fake, host, monkeypatch, crash):
    monkeypatch.setattr(connection, "ACKNOWLEDGE_AFTER", 0)
    host.places = {(dm := fake.dm(ANN)): await fake.say(ANN, dm, "seen")}
    await fake.say(ANN, dm, "missed")
    fake.hang("conversations.history")
    async with host.running(fake.adapter()):
        await fake.until(lambda: fake.called("conversations.history"))
        await fake.command(ANN, dm, "side", "precious")
        await fake.command(ANN, dm, "status")
        await fake.until(lambda: not fake.unacknowledged)
        assert host.events == []
        if not crash:
            fake.release()
            await host.until(lambda: len(host.events) == 3)
    async with host.running(fake.adapter()):
        missed, first, second = [await host.next() for _ in range(3)]
        await fake.say(ANN, dm, "later")
        assert (await host.next()).text == "later"
    assert (missed.text, first.argument, second.command) == ("missed", "precious", "status")
    assert "precious" not in host.memory["waiting"]


async def test_a_thread_shows_typing_until_a_message_or_an_edit(fake, adapter, send):
    thread = fake.thread(fake.group(), await fake.say(ANN, fake.group(), "a question"))
    for place in (fake.group(), thread):
        await adapter.preview(place, 1, None)
    assert list(fake.statuses) == [thread]
    sent = await send(thread, "So")
    assert not fake.statuses
    await adapter.preview(thread, 1, None)
    await adapter.edit(thread, sent, Outgoing(body=adapter.split("So it is")[0]))
    assert not fake.statuses

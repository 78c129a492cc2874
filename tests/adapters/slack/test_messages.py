"""What people write, press and attach."""

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from adapters.contract import Button, Forbidden, Gone, Outgoing, Rejected, Unavailable
from adapters.slack import files

ANN, BOB = 101, 102


@pytest.mark.parametrize(
    ("markup", "shown"),
    [
        ("<@U900> ask <@U102> in <#C7> or <#C8|dev>", "ask @User in #room-7 or #dev"),
        ("<!here> <!subteam^S1|@ops>", "@here @ops"),
        ("run <http://setup.py|setup.py>, mail <mailto:a@b.org|a@b.org>", "run setup.py, mail a@b.org"),
        (
            "<https://a.org/?x=1&amp;y=2> <https://a.org|the docs>",
            "https://a.org/?x=1&y=2 [the docs](https://a.org)",
        ),
        ("&lt;@U900&gt; &amp;lt; &copy;", "<@U900> &lt; &copy;"),
    ],
)
async def test_markup_becomes_what_readers_see(fake, host, adapter, markup, shown):
    await fake.post("C1", {"user": "U101", "text": markup})
    said = await host.next()
    assert (said.text, said.addressed) == (shown, markup.startswith("<@U900>"))
    assert (said.sender.name, said.sender.locale) == ("Owner", "en-US")


async def test_bots_notices_and_link_previews_are_not_heard_but_edits_are(fake, host, adapter):
    chat = fake.group()
    await fake.say(BOB, chat, "beep", bot_id="B1")
    await fake.say(BOB, chat, "has joined", subtype="channel_join")
    message = await fake.say(ANN, chat, "frist")
    await fake.edit(chat, message, "first")
    await fake.edit(chat, message, attachments=[{"from_url": "https://a.org", "text": "A page"}])
    await fake.edit(chat, message, "second")
    heard = [await host.next() for _ in range(3)]
    assert [(e.text, e.edited) for e in heard] == [("frist", False), ("first", True), ("second", True)]
    assert {each.message for each in heard} == {message} and len(host.offered) == 3


async def test_a_shared_message_is_a_forward_with_its_files(fake, host, adapter):
    original = await fake.say(BOB, fake.group(), "a < b", files=[("plot.PNG", b"x")])
    await host.next()
    await fake.say(ANN, fake.dm(ANN), "true?", attachments=[fake.share(fake.group(), original)])
    said = await host.next()
    (forward,) = said.forwards
    assert (said.text, said.attachments, forward.author, forward.text) == ("true?", (), "User", "a < b")
    assert [each.kind for each in forward.attachments] == ["image"]


async def test_a_voice_clip_and_a_pasted_table_are_passed_on_and_an_external_file_is_named(
    fake, host, adapter
):
    clip = fake.add_file("audio.m4a", b"x") | {"subtype": "slack_audio"}
    table = {"type": "table", "rows": [[{"type": "raw_text", "text": each} for each in "ab"]] * 2}
    listed = [clip, {"id": "F1", "name": "Plan", "is_external": True}]
    await fake.post(
        "D101", {"user": "U101", "text": "see", "files": listed, "attachments": [{"blocks": [table]}]}
    )
    said = await host.next()
    assert (said.text, said.left_out) == ("see\na | b\na | b", ("external file",))
    assert [each.kind for each in said.attachments] == ["voice"]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("", ("help", "")),
        (" /Pure_Chat  on ", ("pure-chat", "on")),
        ("side\nis 1 < 2?", ("side", "is 1 < 2?")),
    ],
)
async def test_the_slash_commands_first_word_is_the_command(fake, host, adapter, typed, meant):
    await fake.command(ANN, fake.group(), typed)
    invoked = await host.next()
    assert (invoked.command, invoked.argument) == meant


async def test_a_command_typed_to_another_person_belongs_to_the_chat_with_the_bot(fake, host, adapter):
    await fake.command(ANN, fake.dm(555), "status")
    assert (await host.next()).place == fake.dm(ANN)


async def test_a_personal_answer_is_ephemeral_and_changes_after_a_press(fake, host, adapter, send):
    chat, after = fake.group(), Outgoing(body=adapter.split("after")[0])
    await fake.command(ANN, chat, "pending")
    personal = {"interaction": (await host.next()).interaction, "personal": True}
    sent = await send(chat, "before", buttons=((Button("go", "Go"),),), **personal)
    (seen,) = fake.messages(chat)
    with pytest.raises(Gone):
        await adapter.edit(chat, sent, after)
    await fake.press(ANN, seen, "Go")
    assert (await host.next()).message == sent
    await adapter.edit(chat, sent, after)
    assert (seen.only_for, seen.text, seen.buttons) == (ANN, "after", {})

    fake.not_invited.add(chat.chat)
    await adapter.edit(chat, await send(chat, "elsewhere", **personal), after)
    assert [each.text for each in fake.messages(fake.dm(ANN))] == ["after"]
    with pytest.raises(Forbidden, match="invite"):
        await send(chat, "for all")


async def test_a_button_that_wants_text_opens_a_modal_or_else_is_a_plain_press(fake, host, adapter, send):
    thread = await adapter.open_thread(fake.group(), "A task", "key")
    sent = await send(thread, "Name?", buttons=((Button("type", "Type " * 30, wants_text=True),),))
    await fake.fill(ANN, fake.seen[-1], "Type", "Night\nOwls <3")
    fake.fail("views.open")
    await fake.press(ANN, fake.seen[-1], "Type")
    heard = [await host.next(), await host.next()]
    assert [each.text for each in heard] == ["Night\nOwls <3", None]
    assert {(each.button, each.message, each.place) for each in heard} == {("type", sent, thread)}


async def test_the_token_goes_to_no_other_host(fake, host, adapter, tmp_path):
    requests = []

    async def note(request):
        requests.append(request)
        return web.Response()

    (app := web.Application()).router.add_get("/file", note)
    await fake.say(ANN, fake.dm(ANN), "", files=[("notes.txt", b"x")])
    (file,) = (await host.next()).attachments
    async with TestServer(app) as elsewhere:
        fake.files[file.id]["url_private_download"] = str(elsewhere.make_url("/file"))
        with pytest.raises(Rejected, match="outside Slack"):
            await adapter.download(file, tmp_path / "notes", 10)
    assert requests == []


async def test_a_download_that_is_longer_than_slack_said_is_refused(fake, host, adapter, tmp_path):
    await fake.say(ANN, fake.dm(ANN), "", files=[("notes.txt", b"x")])
    (file,) = (await host.next()).attachments
    fake.files[file.id]["data"] = b"x" * 11
    with pytest.raises(Rejected, match="larger"):
        await adapter.download(file, tmp_path / "notes", 10)


async def test_an_upload_is_in_doubt_only_from_the_step_that_shows_it(
    fake, adapter, send, tmp_path, monkeypatch
):
    monkeypatch.setattr(files, "_SHARE_PAUSES", (0, 0))
    (file := tmp_path / "报告.txt").write_bytes(b"figures")
    chat = fake.dm(ANN)
    for step, uncertain in (("files.getUploadURLExternal", False), ("files.completeUploadExternal", True)):
        fake.lose_response(step)
        with pytest.raises(Unavailable) as raised:
            await send(chat, "", file=file)
        assert raised.value.uncertain == uncertain
    fake.slow_shares = 1
    assert await send(chat, "", file=file) == fake.seen[-1].id
    fake.fail("files.info")
    await adapter.delete(chat, await send(chat, "", file=file))
    assert [each.deleted for each in fake.seen] == [False, False, True]

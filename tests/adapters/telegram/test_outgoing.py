import asyncio
import logging
import traceback

import pytest
from aiohttp import web
from PIL import Image

from adapters.contract import (
    Attachment,
    Button,
    Forbidden,
    Gone,
    Invoked,
    Outgoing,
    Place,
    Rejected,
    RetryAfter,
    Sender,
    Unavailable,
    Unsupported,
)
from adapters.telegram.adapter import TelegramAdapter
from adapters.telegram.format import split
from tests.fakes.telegram import TOKEN
from tests.fakes.telegram.rules import units

SECRET = TOKEN.partition(":")[2]


def out(markdown="hello", **options):
    return Outgoing(body=split(markdown)[0], **options)


async def test_a_message_with_everything(telegram, adapter):
    question = await telegram.say(101, telegram.group(), "well?")
    message = out(
        "**Yes** @someone", label="Side", mention=Sender("102", "👋 @user"), reply_to=question, quiet=True
    )
    sent = await adapter.send(telegram.group(), message)
    (seen,) = telegram.seen
    assert (seen.id, seen.text) == (sent, "👋 @user\nSide\nYes @someone")
    assert (seen.reply_to, seen.quiet, seen.pings) == (question, True, {102})
    assert {"type": "bold", "offset": 14, "length": 3} in seen.entities
    assert telegram.called("sendMessage")[0].params["link_preview_options"] == {"is_disabled": True}


async def test_a_reply_to_a_deleted_message_and_a_blank_body_still_arrive(telegram, adapter):
    await adapter.send(telegram.dm(101), out(" ", reply_to="999"))
    assert (telegram.seen[0].text, telegram.seen[0].reply_to) == ("…", None)


async def test_buttons_are_fitted_pressed_and_answered(telegram, host, adapter):
    topic = telegram.topic(telegram.group())
    row = tuple(Button(f"q:{number}", f"{number} " + "😀" * 100) for number in range(10))
    card = await adapter.send(topic, out(buttons=(row, (Button("skip", " "),))))
    assert list(telegram.seen[0].buttons.values()) == [button.id for button in row] + ["skip"]
    await telegram.press(102, telegram.seen[0], "9 ")
    press = await host.next()
    assert (press.button, press.message, press.place, press.sender.id) == ("q:9", card, topic, "102")
    await adapter.toast(press, "😀" * 200)
    await adapter.toast(press, "too late")
    assert telegram.toasts == [(102, "😀" * 99 + "…")]


@pytest.mark.parametrize("pattern", ["{}" + "x" * 119, "x" * 119 + "{}", "x" * 60 + "{}" + "😀" * 59])
async def test_long_labels_that_differ_anywhere_can_be_told_apart(telegram, adapter, pattern):
    await adapter.send(telegram.dm(101), out(buttons=tuple((Button(n, pattern.format(n)),) for n in "12")))
    first, second = telegram.seen[0].buttons
    assert "1" in first and "2" in second and units(first) <= 64


@pytest.mark.parametrize(
    ("size", "padding", "photo"),
    [((80, 60), 0, True), ((2100, 100), 0, False), ((80, 60), 10 * 2**20, False), (None, 1, False)],
)
async def test_a_picture_goes_as_a_photo_if_telegram_takes_it(
    telegram, adapter, tmp_path, size, padding, photo
):
    with (path := tmp_path / "chart.png").open("wb") as file:
        if size:
            Image.new("RGB", size).save(file, "PNG")
        file.write(bytes(padding))
    sent = await adapter.send(telegram.dm(101), out("Sales", file=path, photo=True, quiet=True))
    await adapter.edit(telegram.dm(101), sent, out("Costs"))
    (seen,) = telegram.seen
    assert (seen.photo, seen.file, seen.quiet) == (photo, ("chart.png", path.read_bytes()), True)
    assert (seen.earlier_texts, seen.text) == (["Sales"], "Costs")


async def test_a_press_on_a_message_out_of_reach_arrives(telegram, host, adapter):
    card = await adapter.send(telegram.dm(101), out(buttons=((Button("yes", "Yes"),),)))
    await telegram.delete_message(telegram.dm(101), card)
    await telegram.press(101, telegram.seen[0], "Yes")
    press = await host.next()
    assert (press.button, press.message, press.place) == ("yes", card, telegram.dm(101))


async def test_a_wanted_reply_is_prompted_unless_there_are_buttons(telegram, adapter):
    await adapter.send(telegram.dm(101), out(wants_reply=True))
    await adapter.send(telegram.dm(101), out(wants_reply=True, buttons=((Button("a", "A"),),)))
    assert [(each.force_reply, each.buttons) for each in telegram.seen] == [(True, {}), (False, {"A": "a"})]


async def test_edit_and_delete(telegram, adapter):
    dm = telegram.dm(101)
    sent = await adapter.send(dm, out("one", buttons=((Button("a", "A"),),)))
    for _ in range(2):
        await adapter.edit(dm, sent, out("two"))
    assert (telegram.seen[0].text, telegram.seen[0].buttons) == ("two", {})
    for _ in range(2):
        await adapter.delete(dm, sent)
    assert telegram.messages(dm) == []
    with pytest.raises(Gone):
        await adapter.edit(dm, sent, out("three"))


async def test_refused_entities_go_as_plain_text_that_pings_nobody(telegram, adapter):
    message = out("**Ask** @someone, see [this](https://example.com/a)")
    for method in ("sendMessage", "editMessageText"):
        telegram.fail(method, 400, "Bad Request: can't parse entities: something new")
    sent = await adapter.send(telegram.dm(101), message)
    (seen,) = telegram.seen
    assert seen.text == "Ask ＠someone, see this\nhttps://example.com/a"
    await adapter.edit(telegram.dm(101), sent, out("**Edited** @someone"))
    assert (seen.text, seen.entities, seen.pings) == ("Edited ＠someone", [], set())


@pytest.fixture
async def drafting(telegram, host):
    async with host.running(telegram.adapter(drafts=True)) as running:
        yield running


async def test_by_default_a_preview_is_typing(telegram, adapter):
    await adapter.preview(telegram.dm(101), 1, split("So far")[0])
    assert (adapter.capabilities.drafts, telegram.drafts, telegram.typing) == (False, [], [telegram.dm(101)])


@pytest.mark.parametrize(("which", "gap"), [(0, 0), (1, 0.5)])
async def test_drafts_and_typing_share_the_declared_rates(telegram, drafting, which, gap):
    dm, rate = telegram.dm(101), drafting.capabilities.preview_rates[which]
    telegram.flood_control, telegram.now = True, lambda: gap * len(telegram.drafts + telegram.typing)
    for _ in range(rate.writes // 2):
        await drafting.preview(dm, 1, None)
        telegram.api_sendChatAction(101, "typing")
    with pytest.raises(RetryAfter) as caught:
        await drafting.preview(dm, 1, None)
    assert (drafting.capabilities.drafts, caught.value.seconds) == (True, rate.seconds - gap * rate.writes)
    await drafting.send(dm, out())


@pytest.mark.parametrize("in_topic", [False, True])
async def test_a_draft_and_its_stop_button(telegram, host, drafting, in_topic):
    place = telegram.topic(telegram.dm(101)) if in_topic else telegram.dm(101)
    await drafting.preview(place, 0, None)
    await drafting.preview(place, 0, split("**So** far")[0])
    thinking, words = telegram.drafts
    assert (thinking.text, words.text, words.place, words.id) == ("", "So far", place, thinking.id)
    await telegram.stop_draft(place)
    stop = await host.next()
    assert isinstance(stop, Invoked)
    assert (stop.command, stop.place, stop.sender.id) == ("stop", place, "101")


async def test_a_draft_holds_no_address_that_could_be_previewed(telegram, drafting):
    await drafting.preview(
        telegram.dm(101), 1, split("[a](https://x.example/1) https://x.example y.example.")[0]
    )
    assert telegram.drafts[0].text == "a https://x\u2024example y\u2024example."
    assert "x.example" not in str(telegram.called("sendMessageDraft"))


async def test_typing_shows_where_drafts_cannot(telegram, drafting):
    topic, dm = telegram.topic(telegram.group()), telegram.dm(101)
    telegram.missing_methods.add("sendMessageDraft")
    for place in (topic, dm, dm):
        await drafting.preview(place, 1, split("So far")[0])
    assert telegram.typing == [topic, dm, dm]
    assert len(telegram.called("sendMessageDraft")) == 1


@pytest.mark.parametrize(("name", "shown"), [("报告 1.md", "报告 1.md"), ('a"b\r\nc.txt', 'a"b__c.txt')])
async def test_a_file_goes_under_its_name(telegram, adapter, tmp_path, name, shown):
    (tmp_path / name).write_bytes(b"content")
    sent = await adapter.send(telegram.dm(101), out("**Here**", file=tmp_path / name))
    await adapter.edit(telegram.dm(101), sent, out("There"))
    (seen,) = telegram.seen
    assert (seen.file, seen.earlier_texts, seen.text) == ((shown, b"content"), ["Here"], "There")


async def test_too_long_a_caption_goes_ahead_of_its_file(telegram, adapter, tmp_path):
    (tmp_path / "a").write_bytes(b"a")
    await adapter.send(telegram.dm(101), out("x" * 1025, file=tmp_path / "a"))
    assert [(each.text, each.file) for each in telegram.seen] == [("x" * 1025, None), ("", ("a", b"a"))]


@pytest.mark.parametrize(("size", "cause"), [(None, "No such file"), (0, "empty"), (50 * 2**20 + 1, "50 MB")])
async def test_a_file_that_cannot_go_is_refused_unsent(telegram, adapter, tmp_path, size, cause):
    if size is not None:
        with (tmp_path / "a").open("wb") as file:
            file.truncate(size)
    with pytest.raises(Rejected, match=cause):
        await adapter.send(telegram.dm(101), out(file=tmp_path / "a"))
    assert telegram.called("sendDocument") == []


async def test_downloads_keep_to_their_limit_whatever_size_is_claimed(telegram, adapter, tmp_path):
    target, attachment = tmp_path / "file", Attachment("id", "name")
    telegram.files["id"] = ("name", b"x" * 300_000)
    await adapter.download(attachment, target, 300_000)
    assert target.read_bytes() == b"x" * 300_000
    target.unlink()
    with pytest.raises(Rejected, match="299,999 bytes"):
        await adapter.download(attachment, target, 299_999)
    telegram.after = lambda _: telegram.files.update(id=("name", b"x" * 21 * 2**20))
    for limit in (300_000, 30 * 2**20):  # it grows after being named; then Telegram itself refuses it
        with pytest.raises(Rejected, match="larger than"):
            await adapter.download(attachment, target, limit)
        assert not target.exists()


async def test_a_failed_download_leaves_no_file_and_shows_no_token(telegram, adapter, tmp_path):
    telegram.files["id"] = ("name", b"x")
    with pytest.raises(Unavailable, match="Can't save"):
        await adapter.download(Attachment("id", "name"), tmp_path / "missing" / "file", 10)
    telegram.after = lambda _: setattr(telegram, "down", True)
    with pytest.raises(Unavailable, match="502") as caught:
        await adapter.download(Attachment("id", "name"), tmp_path / "file", 10)
    assert SECRET not in "".join(traceback.format_exception(caught.value))
    assert list(tmp_path.iterdir()) == []


async def test_topics_are_opened_linked_and_closed(telegram, adapter):
    forum = telegram.group()
    topic = await adapter.open_thread(telegram.topic(forum), "长" * 200, "key")
    assert telegram.threads == [topic]
    assert adapter.link(forum, "7") == "https://t.me/c/1000000001/7"
    assert adapter.link(topic) == f"https://t.me/c/1000000001/{topic.thread}"
    assert adapter.link(topic, "7") == f"https://t.me/c/1000000001/{topic.thread}/7"
    for place in (topic, topic, await adapter.open_thread(telegram.dm(101), "", "key")):
        await adapter.close_thread(place)
    assert telegram.closed_threads == [topic]
    await telegram.delete_thread(topic)
    await adapter.close_thread(topic)
    with pytest.raises(Gone):
        await adapter.send(topic, out())
    assert telegram.seen == []


async def test_why_a_topic_cannot_be_had(telegram, adapter):
    telegram.private_topics = telegram.chat(telegram.group()).admin = False
    for place in (telegram.dm(101), telegram.plain_group()):
        with pytest.raises(Unsupported):
            await adapter.open_thread(place, "Side", "key")
    with pytest.raises(Forbidden, match="Manage Topics"):
        await adapter.open_thread(telegram.group(), "Side", "key")
    telegram.throttle("createForumTopic", 120)
    with pytest.raises(RetryAfter) as caught:
        await adapter.open_thread(telegram.group(), "Side", "key")
    assert caught.value.seconds == 120


async def test_direct_messages(telegram, adapter):
    dm = await adapter.open_dm("102")
    assert (dm, dm.private, adapter.link(dm)) == (telegram.dm(102), True, "https://t.me/sidegate_bot")
    telegram.closed_dms.add(102)
    with pytest.raises(Forbidden, match="can't initiate"):
        await adapter.send(dm, out())


@pytest.mark.parametrize(
    ("rates", "gap", "place"),
    [
        ("private_rates", 0, lambda telegram, _: telegram.dm(101)),
        ("shared_rates", 1, lambda telegram, _: telegram.group()),
        ("overall_rates", 0, lambda telegram, number: telegram.dm(1000 + number)),
    ],
)
async def test_flood_control_starts_at_the_declared_rates(telegram, adapter, rates, gap, place):
    telegram.flood_control, telegram.now = True, lambda: gap * len(telegram.seen)
    rate = getattr(adapter.capabilities, rates)[-1]
    for number in range(rate.writes):
        await adapter.send(place(telegram, number), out())
    with pytest.raises(RetryAfter) as caught:
        await adapter.send(place(telegram, rate.writes), out())
    assert caught.value.seconds == rate.seconds - gap * rate.writes


@pytest.mark.parametrize(
    ("status", "description", "kind", "uncertain"),
    [
        (400, "Bad Request: chat not found", Gone, None),
        (400, "Bad Request: TOPIC_CLOSED", Forbidden, None),
        (400, "Bad Request: bot can't initiate conversation with a user", Forbidden, None),
        (400, f"Bad Request: something new about {TOKEN}", Rejected, None),
        (401, "", Unavailable, False),
        (403, "Forbidden: bot was blocked by the user", Forbidden, None),
        (403, "Forbidden: the group chat was deleted", Gone, None),
        (413, "", Rejected, None),
        (429, "", RetryAfter, None),
        (500, "", Unavailable, True),
        (502, "", Unavailable, False),
        (504, "", Unavailable, True),
    ],
)
async def test_refusals_become_the_contracts_errors(telegram, adapter, status, description, kind, uncertain):
    telegram.fail("sendMessage", status, description)
    with pytest.raises(kind) as caught:
        await adapter.send(telegram.dm(101), out("**hello**"))
    assert getattr(caught.value, "uncertain", None) is uncertain
    assert SECRET not in "".join(traceback.format_exception(caught.value))
    assert len(telegram.called("sendMessage")) == 1


async def test_a_lost_or_late_response_is_uncertain(telegram, adapter, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG)
    telegram.lose_response("sendMessage")
    telegram.hang("sendMessage")
    for seconds, cause in [(30, "broke"), (0.05, "in time")]:
        monkeypatch.setattr("adapters.telegram.api.CALL_SECONDS", seconds)
        with pytest.raises(Unavailable, match=cause) as caught:
            await adapter.send(telegram.dm(101), out())
        assert caught.value.uncertain
        assert SECRET not in "".join(traceback.format_exception(caught.value)) + caplog.text
    assert len(telegram.seen) == 1


@pytest.mark.parametrize("scheme", [None, "http", "https", "socks5"])
async def test_a_refused_connection_is_not_uncertain(host, closed_port, scheme):
    nowhere = f"127.0.0.1:{closed_port}"
    if scheme:
        adapter = TelegramAdapter(
            TOKEN, api_url="http://api.invalid", proxy=f"{scheme}://me:hunter2@{nowhere}"
        )
    else:
        adapter = TelegramAdapter(TOKEN, api_url=f"http://me:hunter2@{nowhere}")
    async with host.running(adapter, wait=False):
        with pytest.raises(Unavailable, match=nowhere) as caught:
            await adapter.send(Place("telegram", "101", private=True), out())
    assert not caught.value.uncertain
    shown = "".join(traceback.format_exception(caught.value))
    assert SECRET not in shown
    assert "hunter2" not in shown


@pytest.mark.parametrize("body", [b"<html>Log in to the network</html>", b"\xff\xfe", b'{"ok": false}'])
async def test_an_answer_that_is_not_telegrams_is_an_outage(host, body):
    async def answer(_):
        return web.Response(body=body)

    runner = web.ServerRunner(web.Server(answer, access_log=None))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    adapter = TelegramAdapter(TOKEN, api_url=f"http://127.0.0.1:{runner.addresses[0][1]}")
    async with host.running(adapter, wait=False):
        await host.until(lambda: host.outages)
    await runner.cleanup()
    assert host.outages[0] == "Telegram's answer could not be read"


@pytest.mark.parametrize("scheme", ["http", "socks5"])
async def test_calls_go_through_a_proxy(telegram, host, scheme):
    async def pipe(reader, writer):
        while data := await reader.read(65536):
            writer.write(data)
        writer.close()

    async def relay(reader, writer):
        """Leads to the fake, whatever is asked for."""
        if scheme == "socks5":
            for reply in (b"\5\0", b"\5\0\0\1" + bytes(6)):
                await reader.read(512)
                writer.write(reply)
        onward = await asyncio.open_connection(*telegram.url.removeprefix("http://").split(":"))
        await asyncio.gather(pipe(reader, onward[1]), pipe(onward[0], writer))

    async with await asyncio.start_server(relay, "127.0.0.1", 0) as server:
        proxy = f"{scheme}://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        async with host.running(TelegramAdapter(TOKEN, api_url="http://api.invalid", proxy=proxy)) as adapter:
            await adapter.send(telegram.dm(101), out())
    assert [each.text for each in telegram.seen] == ["hello"]


async def test_a_server_on_loopback_is_reached_without_the_proxy(telegram, host, closed_port):
    async with host.running(telegram.adapter(proxy=f"http://127.0.0.1:{closed_port}")):
        assert host.outages == []

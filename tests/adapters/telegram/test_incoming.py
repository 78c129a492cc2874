import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from adapters.contract import Attachment, Outgoing, Quote, Sender
from adapters.telegram import payloads
from adapters.telegram.content import read_content
from tests.fakes.telegram import BOT
from tests.fakes.telegram.samples import CHANNEL


async def bot_says(adapter, place, text, **options):
    return await adapter.send(place, Outgoing(body=adapter.split(text)[0], **options))


def paragraph(text):
    return {"type": "paragraph", "text": text}


async def test_a_private_message(telegram, host, adapter):
    telegram.locales[101] = "zh-hans"
    message = await telegram.say(101, telegram.dm(101), "你好 👋")
    said = await host.next()
    assert (said.place, said.place.private, said.message) == (telegram.dm(101), True, message)
    assert (said.text, said.sender) == ("你好 👋", Sender("101", "Owner", "zh-hans"))
    assert (said.addressed, said.offshoot, said.may_continue, said.quote) == (True, False, False, None)
    assert said.sent_at == telegram.chat(said.place).messages[int(message)]["date"]


@pytest.mark.parametrize(
    ("typed", "text", "addressed"),
    [
        ("just talking", "just talking", False),
        ("@sidegate_bot hello", "hello", True),
        ("👋 ask @SideGate_Bot about it", "👋 ask about it", True),
        ("请问@sidegate_bot这个", "请问这个", True),
        ("@sidegate_bot", "", True),
        ("@sidegate_bot2 hello", "@sidegate_bot2 hello", False),
        ("me@sidegate_bot.example", "me@sidegate_bot.example", False),
        ("https://example.com/@sidegate_bot", "https://example.com/@sidegate_bot", False),
        ("/side why?", "/side why?", False),
        ("/side@sidegate_bot why?", "/side why?", True),
        ("/Single-Turn@SIDEGATE_BOT\nwhy?", "/Single-Turn\nwhy?", True),
        ("@sidegate_bot /stop", "/stop", True),
        ("/side ask @other_bot", "/side ask @other_bot", False),
    ],
)
async def test_the_bots_name_is_taken_out(telegram, host, adapter, typed, text, addressed):
    await telegram.say(101, telegram.group(), typed)
    said = await host.next()
    assert (said.text, said.addressed) == (text, addressed)


async def test_code_is_left_alone_and_hidden_links_are_spelt_out(telegram, host, adapter):
    entities = [
        {"type": "code", "offset": 3, "length": 13},
        {"type": "text_link", "offset": 17, "length": 4, "url": "https://example.com/"},
    ]
    telegram.post(101, telegram.group(), text="👋 @sidegate_bot here!", entities=entities)
    said = await host.next()
    assert (said.text, said.addressed) == ("👋 `@sidegate_bot` here (https://example.com/)!", False)


async def test_other_bots_their_commands_and_notices_are_dropped(telegram, host, adapter):
    group = telegram.group()
    await telegram.say(101, group, "/help@other_bot")
    await telegram.say(101, group, "/single-turn@OtherBot x")
    telegram.push("message", telegram.chat(group).post(BOT | {"id": 5}, text="@sidegate_bot hi"))
    telegram.post(101, group, new_chat_members=[telegram.user(102)])
    telegram.post(101, group, pinned_message=telegram.chat(group).messages[2])
    telegram.topic(group)
    await telegram.say(101, group, "last")
    assert (await host.next()).text == "last"


async def test_general_is_answered_with_no_thread_id_even_after_a_reply(telegram, host, adapter):
    first = await telegram.say(102, telegram.group(), "earlier")
    await telegram.say(101, telegram.group(), "is that so?", mention=True, reply_to=first)
    _, said = await host.next(), await host.next()
    assert (said.place.thread, said.quote) == ("", Quote(first, "User", "earlier"))
    await bot_says(adapter, said.place, "It is")
    assert "message_thread_id" not in telegram.called("sendMessage")[0].params


@pytest.mark.parametrize("private", [False, True])
async def test_a_topic_is_a_place_and_its_notice_is_no_quote(telegram, host, adapter, private):
    topic = await adapter.open_thread(telegram.dm(101) if private else telegram.group(), "Side", "key")
    await telegram.say(101, topic, "hello")
    said = await host.next()
    assert (said.place, said.place.private) == (topic, private)
    assert (said.quote, said.addressed, said.offshoot) == (None, private, False)
    await bot_says(adapter, said.place, "hi")
    assert [each.text for each in telegram.messages(topic)] == ["hi"]


async def test_a_reply_to_the_bot_addresses_it_and_may_pick_an_excerpt(telegram, host, adapter):
    ours = await bot_says(adapter, telegram.group(), "One. Two.")
    await telegram.say(101, telegram.group(), "why?", reply_to=ours)
    telegram.post(101, telegram.group(), text="this?", reply_to=ours, quote={"text": "Two.", "position": 5})
    whole, excerpt = await host.next(), await host.next()
    assert (whole.addressed, whole.quote) == (True, Quote(ours, "Sidegate", "One. Two.", ours=True))
    assert excerpt.quote == Quote(ours, "Sidegate", "Two.", ours=True)


async def test_quotes_from_other_topics_and_chats(telegram, host, adapter):
    here, channel = telegram.chat(telegram.group()).json(), CHANNEL
    by_bot = {"type": "user", "date": 1, "sender_user": BOT}
    by_channel = {"type": "channel", "date": 1, "chat": channel, "message_id": 4}
    for source, quote in [
        ({"origin": by_bot, "chat": here, "message_id": 9}, Quote("9", "Sidegate", "words", ours=True)),
        ({"origin": by_channel, "chat": channel, "message_id": 4}, Quote("", "Daily News", "words")),
        ({"origin": by_bot}, None),
    ]:
        excerpt = {"text": "words", "position": 0}
        telegram.post(101, telegram.group(), text="see", external_reply=source, quote=excerpt)
        said = await host.next()
        assert (said.quote, said.left_out) == (quote, () if quote else ("quoted message",))


async def test_a_cut_paste_is_marked(telegram, host, adapter):
    await telegram.paste(101, telegram.dm(101), "x" * 4096 + " tail")
    head, tail = await host.next(), await host.next()
    assert (head.may_continue, tail.may_continue, tail.text) == (True, False, " tail")


@pytest.mark.parametrize(
    ("length", "may_continue", "joint"), [(3999, False, "\n"), (4000, True, "\n"), (4096, True, "")]
)
async def test_only_a_cut_at_the_limit_falls_inside_a_line(
    telegram, host, adapter, length, may_continue, joint
):
    await telegram.say(101, telegram.group(), "@sidegate_bot ".ljust(length, "x"))
    said = await host.next()
    assert (said.may_continue, said.joint) == (may_continue, joint)


async def test_an_album_brings_each_photo_at_its_largest(telegram, host, adapter, tmp_path):
    await telegram.album(101, telegram.group(), [("a", b"first"), ("b", b"second")], "@sidegate_bot look")
    first, second = await host.next(), await host.next()
    assert first.album == second.album != ""
    assert (first.text, first.addressed, second.text) == ("look", True, "")
    (photo,) = second.attachments
    assert (photo.kind, photo.name, photo.size) == ("image", f"photo-{second.message}.jpg", 6)
    await adapter.download(photo, tmp_path / "photo", 100)
    assert (tmp_path / "photo").read_bytes() == b"second"


async def test_documents_voice_and_replies_to_them(telegram, host, adapter):
    dm = telegram.dm(101)
    report = await telegram.say(101, dm, "", files=[("报告.pdf", b"pdf")])
    await telegram.say(101, dm, "", files=[("scan.png", b"png!")])
    await telegram.voice(101, dm, b"ogg", reply_to=report)
    pdf, png, voice = [await host.next() for _ in range(3)]
    assert pdf.attachments == voice.quote.attachments == (Attachment("file0", "报告.pdf", "file", 3),)
    assert png.attachments == (Attachment("file1", "scan.png", "image", 4),)
    assert voice.attachments == (Attachment("file2", f"voice-{voice.message}.ogg", "voice", 3),)


async def test_a_rich_message_gives_up_its_words(telegram, host, adapter):
    link = {"type": "url", "text": "docs", "url": "https://example.com/"}
    blocks = [
        paragraph(["@sidegate_bot see ", {"type": "bold", "text": "the"}, " ", link]),
        {"type": "list", "items": [{"label": "1.", "blocks": [paragraph("first")]}]},
        {"type": "table", "cells": [[{"text": "a"}, {"text": "b"}], [{"text": "1"}, {"text": "2"}]]},
        {"type": "from_the_future", "panes": [paragraph("new")]},
    ]
    telegram.post(101, telegram.group(), rich_message={"blocks": blocks})
    said = await host.next()
    assert said.text == "see **the** docs (https://example.com/)\n1. first\na | b\n1 | 2\nnew"
    assert said.addressed


async def test_nested_rich_text_stalls_neither_polling_nor_a_reply_to_it(telegram, host, adapter):
    text = "deep"
    for _ in range(16):
        text = {"type": "bold", "text": [text]}
    message = telegram.post(101, telegram.dm(101), rich_message={"blocks": [paragraph(text)]})
    assert (await host.next()).text.strip("*") == "deep"
    await bot_says(adapter, telegram.dm(101), "Quite", reply_to=message)
    assert telegram.seen[0].reply_to == message


@pytest.mark.parametrize("depth", [600, 50_000])
async def test_nesting_too_deep_to_decode_loses_only_itself(telegram, host, adapter, depth):
    blocks = [paragraph('a "[{" b'), paragraph("NESTED"), paragraph("end")]
    message = telegram.chat(telegram.dm(101)).post(telegram.user(101), rich_message={"blocks": blocks})
    nested = '{"text":[' * depth + '"]}"' + "]}" * depth
    telegram.push("message", json.dumps(message).replace('"NESTED"', nested))
    assert (await host.next()).text == 'a "[{" b\n…\nend'


FIELDS = [
    "message_id",
    "rich_message",
    "text",
    "cells",
    "label",
    "url",
    "sticker",
    "emoji",
    "caption",
    "origin",
]
VALUES = st.recursive(
    st.none() | st.integers() | st.text('a"\\[]{}'),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(FIELDS), inner, max_size=4),
    max_leaves=20,
)


@settings(derandomize=True, deadline=None, database=None)
@given(VALUES)
def test_any_content_decodes_and_leaves_its_neighbours_whole(value):
    too_deep = "[" * 2000 + "]" * 2000
    message = json.dumps({"message_id": 1, "rich_message": value})
    decoded, _, last = payloads.loads(f'[{message}, {too_deep}, "last"]')
    assert (bool(read_content(decoded["body"], 1)), last) == (True, "last")


@pytest.mark.parametrize("notify", [True, False])
async def test_a_group_keeps_its_place_when_it_becomes_a_supergroup(telegram, host, notify):
    group = telegram.plain_group()
    async with host.running(telegram.adapter()) as adapter:
        before = await bot_says(adapter, group, "before")
        assert adapter.link(group) is None
        telegram.upgrade(group, notify=notify)
        if notify:
            await telegram.say(101, group, "at once")
            assert (await host.next()).place == group
        after = await bot_says(adapter, group, "after", reply_to=before)
        assert (telegram.seen[-1].id, telegram.seen[-1].reply_to) == (after, None)
        assert after != before
    async with host.running(telegram.adapter()) as adapter:
        message = await telegram.say(101, group, "after a restart", reply_to=after)
        said = await host.next()
        assert (said.place, said.message, said.quote.message) == (group, message, after)
        await adapter.delete(group, before)
        await adapter.edit(group, after, Outgoing(body=adapter.split("edited")[0]))
        assert [each.text for each in telegram.messages(group)] == ["before", "edited"]
        assert adapter.link(group, after) == f"https://t.me/c/1000004001/{after[1:]}"

"""Whatever a message carries reaches the gateway under its true author, or is named as left out."""

import pytest
from aiogram.enums import ContentType
from aiogram.types import ExternalReplyInfo, Message

from adapters.contract import Forbidden, Outgoing, Quote, Sender
from adapters.telegram.lazy_models import MESSAGE_FIELDS
from tests.fakes.telegram import BOT, samples

KINDS = {
    "photo": ("", ["image"], ()),
    "live_photo": ("", ["file", "image"], ()),
    "animation": ("", ["file", "image"], ()),
    "video": ("", ["file"], ()),
    "video_note": ("", ["file"], ()),
    "voice": ("", ["voice"], ()),
    "document": ("", ["file"], ()),
    "audio": ("[audio: Bach, Air]", ["file"], ()),
    "sticker": ("[sticker: 👍]", ["image"], ()),
    "animated_sticker": ("[sticker: 👍]", ["image"], ()),
    "location": ("[location: 48.85, 2.35]", [], ()),
    "live_location": ("[live location, as first shared: 48.85, 2.35]", [], ()),
    "venue": ("[venue: Café, 1 Road, 48.85, 2.35]", [], ()),
    "contact": ("[contact: Zelda, +15550100]\nEMAIL:zelda@example.com", [], ()),
    "dice": ("[dice: 🎲, 4]", [], ()),
    "poll": ("[poll: Lunch?]\n- Soup (votes: 2)\n- Pie (votes: 0)", [], ()),
    "checklist": ("[checklist: Trip]\n- [x] Tickets\n- [ ] Hotel", [], ()),
    "game": ("[game: Chess]\nPlay a friend", [], ()),
    "invoice": ("[invoice: Tea, 450 in the smallest unit of EUR]\nOne tin", [], ()),
    "story": ("", [], ("story",)),
    "paid_media": ("", [], ("paid media",)),
    "giveaway": ("", [], ("giveaway",)),
    "giveaway_winners": ("", [], ("giveaway winners",)),
    "passport_data": ("", [], ("passport data",)),
}


def carried(source, said):
    return source.text, [file.kind for file in source.attachments], said.left_out


def entity(kind, offset, length, **more):
    return {"type": kind, "offset": offset, "length": length, **more}


def test_the_samples_are_valid_and_cover_all_that_a_person_can_reply_to(telegram):
    assert {kind.value for kind in ContentType} & set(ExternalReplyInfo.model_fields) <= set(KINDS)

    class Whole(Message):
        """The adapter's `Message` has only an envelope's fields."""

    Whole.model_fields.update(MESSAGE_FIELDS)
    Whole.model_rebuild(force=True)
    for kind in KINDS:
        whole = Whole.model_validate(telegram.chat(telegram.dm(101)).post(BOT, **telegram.sample(kind)))
        assert whole.model_extra.keys().isdisjoint(MESSAGE_FIELDS)


@pytest.mark.parametrize("kind", KINDS)
async def test_each_kind_arrives_sent_forwarded_or_replied_to(telegram, host, adapter, tmp_path, kind):
    dm, content = telegram.dm(101), telegram.sample(kind)
    sent = telegram.post(101, dm, **content)
    await telegram.forward(101, dm, **content)
    await telegram.say(101, dm, "this", reply_to=sent)
    source = {"origin": samples.origin("hidden_user", BOT), **content}
    telegram.post(101, dm, text="that", external_reply=source)
    own, forward, reply, afar = [await host.next() for _ in range(4)]
    assert carried(own, own) == carried(forward.forwards[0], forward) == KINDS[kind]
    assert carried(reply.quote, reply) == carried(afar.quote, afar) == KINDS[kind]
    assert (forward.text, forward.attachments) == ("", ())
    for file in own.attachments:
        await adapter.download(file, tmp_path / file.name, 10_000)


@pytest.mark.parametrize(
    ("content", "text", "left_out"),
    [
        ({"paid_media": {}, "caption": "look"}, "look", ("paid media",)),
        ({"holo_gram": {}, "caption": "look"}, "look", ("holo gram",)),
        ({}, "", ("unknown content",)),
        ({"text": "hi", "new_detail": {}}, "hi", ()),
        ({"caption": "a broken photo", "photo": [{}]}, "a broken photo", ("photo",)),
        ({"poll": {"question": "Lunch?"}}, "", ("poll",)),
        ({"poll": {"question": "?", "options": [], "media": {}}}, "[poll: ?]", ("poll media",)),
        ({"text": "hi", "entities": [{}]}, "hi", ()),
        ({"text": "half \ud83d"}, "half ?", ()),
        ({"text": "nice", "reply_to_story": {}}, "nice", ("story",)),
        ({"text": "hi", "reply_to_message": {"message_id": "x"}}, "hi", ("quoted message",)),
        (
            {"text": "see", "link_preview_options": {"url": "https://a.b/"}},
            "see\n[link preview: https://a.b/]",
            (),
        ),
        ({"text": "see a.b", "link_preview_options": {"url": "https://a.b/"}}, "see a.b", ()),
    ],
    ids=range(13),
)
async def test_odd_content_costs_only_itself_even_in_a_forward(
    telegram, host, adapter, content, text, left_out
):
    telegram.post(101, telegram.dm(101), **content)
    await telegram.forward(101, telegram.dm(101), **content)
    own, forward = await host.next(), await host.next()
    assert (own.text, own.left_out) == (forward.forwards[0].text, forward.left_out) == (text, left_out)
    assert forward.text == ""


@pytest.mark.parametrize(
    ("passed_on", "author"),
    [
        ({"forward_origin": samples.origin("user", BOT)}, "Zelda Fay"),
        ({"forward_origin": samples.origin("hidden_user", BOT)}, "Someone Shy"),
        ({"forward_origin": samples.origin("chat", BOT)}, "Chess Club (Chair)"),
        ({"forward_origin": samples.origin("channel", BOT)}, "Daily News"),
        ({"forward_origin": samples.origin("bot", BOT)}, "Sidegate"),
        ({"forward_origin": {"type": "from_the_future"}}, ""),
        ({"forward_origin": None}, ""),
        ({"forward_date": 1, "forward_from": samples.ZELDA}, "Zelda Fay"),
        ({"via_bot": {"id": 5, "is_bot": True, "first_name": "Wiki"}}, "Wiki"),
    ],
    ids=range(9),
)
async def test_words_passed_on_are_no_command_mention_or_paste(telegram, host, adapter, passed_on, author):
    for text in ("/new", "/new@sidegate_bot", "/help@other_bot", "@sidegate_bot ".ljust(4096, "x")):
        telegram.post(101, telegram.group(), text=text, **passed_on)
        said = await host.next()
        assert said.forwards == (Quote("", author, text, ours=author == "Sidegate"),)
        assert (said.text, said.addressed, said.may_continue, said.sender.id) == ("", False, False, "101")


async def test_a_comment_is_tied_to_its_forwards_and_an_album_stays_one(telegram, host):
    group = telegram.group()
    telegram.post(103, group, text="long before", date=1)
    await telegram.say(101, group, "true?", mention=True)
    await telegram.say(102, group, "unrelated")
    for person in (101, 101, 103):
        await telegram.forward(person, group, "caption", media_group_id="7", **telegram.sample("photo"))
    async with host.running(telegram.adapter()):
        events = [await host.next() for _ in range(6)]
    assert [each.may_continue for each in events] == [False, True, False, False, False, False]
    assert (events[3].album, events[4].album, events[3].forwards[0].text) == ("7", "7", "caption")


@pytest.mark.parametrize(
    ("comment", "person", "delay", "addressed"),
    [
        ("@sidegate_bot true?", 101, 1, True),
        ("@sidegate_bot true?", 101, 4, False),
        ("@sidegate_bot true?", 102, 1, False),
        ("true?", 101, 1, False),
        ("/side@sidegate_bot true?", 101, 1, False),
    ],
)
async def test_a_late_forward_is_addressed_by_its_comment(
    telegram, host, adapter, comment, person, delay, addressed
):
    telegram.post(101, telegram.group(), text=comment, date=1000)
    await host.next()
    await telegram.forward(person, telegram.group(), "News", date=1000 + delay)
    assert (await host.next()).addressed == addressed


async def test_a_reply_to_a_forward_names_its_author_and_link_buttons(telegram, host, adapter):
    markup = {
        "inline_keyboard": [[{"text": "More", "url": "https://a.b/"}, {"text": "x", "callback_data": "x"}]]
    }
    forward = await telegram.forward(102, telegram.group(), "News", reply_markup=markup)
    await telegram.say(101, telegram.group(), "true?", reply_to=forward)
    _, reply = await host.next(), await host.next()
    assert reply.quote == Quote(forward, "Zelda Fay", "News\n[button: More, https://a.b/]")


async def test_a_reply_may_pick_a_task_or_an_option(telegram, host, adapter):
    for kind, pick, text in [
        ("checklist", {"reply_to_checklist_task_id": 2}, "Hotel"),
        ("poll", {"reply_to_poll_option_id": "b"}, "Pie"),
    ]:
        sent = telegram.post(101, telegram.dm(101), **telegram.sample(kind))
        telegram.post(101, telegram.dm(101), text="this one", reply_to=sent, **pick)
        await host.next()
        assert (await host.next()).quote.text == text


async def test_whoever_posts_as_a_chat_is_that_chat(telegram, host, adapter):
    group, channel = telegram.group(), Sender(str(samples.CHANNEL["id"]), "Daily News")
    for options in ({}, {"channel": True}, {"automatic": True}):
        await telegram.post_as_chat(group, "@sidegate_bot hi", **options)
    admin, as_channel, automatic = [await host.next() for _ in range(3)]
    assert (admin.sender, admin.text, admin.addressed) == (Sender(group.chat, "Forum 1"), "hi", True)
    assert as_channel.sender == automatic.sender == channel
    assert (automatic.text, automatic.addressed, automatic.forwards[0].author) == ("", False, "Daily News")
    await adapter.send(group, Outgoing(body=adapter.split("Yes")[0], mention=admin.sender))
    assert (telegram.seen[0].text, telegram.seen[0].pings) == ("Forum 1\nYes", set())
    with pytest.raises(Forbidden):
        await adapter.open_dm(admin.sender.id)


@pytest.mark.parametrize(
    ("name", "mime", "kind"),
    [
        ("IMG_1.HEIC", "application/octet-stream", "image"),
        ("scan", "image/tiff", "image"),
        ("a.avif", "image/avif", "image"),
        ("logo.svg", "image/svg+xml", "file"),
    ],
)
async def test_a_picture_sent_as_a_file_is_an_image(telegram, host, adapter, name, mime, kind):
    telegram.post(101, telegram.dm(101), document={"file_id": "a", "file_name": name, "mime_type": mime})
    assert [(file.name, file.kind) for file in (await host.next()).attachments] == [(name, kind)]


@pytest.mark.parametrize(
    ("typed", "entities", "text"),
    [
        ("👋 at 7 8", [entity("strikethrough", 6, 2)], "👋 at ~~7~~ 8"),
        ("open init.py", [entity("italic", 5, 4)], "open __init__.py"),
        ("a\nb\nwhy?", [entity("blockquote", 0, 3), entity("bold", 2, 1)], "> a\n> **b**\nwhy?"),
        ("/new", [entity("expandable_blockquote", 0, 4)], "> /new"),
        ("run x = 1 now", [entity("pre", 4, 5, language="py")], "run \n```py\nx = 1\n```\n now"),
        ("a```b", [entity("pre", 0, 5)], "````\na```b\n````"),
        ("a`b", [entity("code", 0, 3)], "`` a`b ``"),
        ("/model fast", [entity("bold", 0, 6), entity("code", 7, 4)], "/model fast"),
        ("/side 7 8", [entity("strikethrough", 6, 1)], "/side ~~7~~ 8"),
        ("@sidegate_bot hi", [entity("bold", 0, 13), entity("mention", 0, 13)], "hi"),
        ("then", [entity("date_time", 0, 4, unix_time=86400)], "then (1970-01-02 00:00 UTC)"),
    ],
    ids=range(11),
)
async def test_formatting_keeps_its_meaning(telegram, host, adapter, typed, entities, text):
    telegram.post(101, telegram.dm(101), text=typed, entities=entities)
    assert (await host.next()).text == text


async def test_no_fence_falls_into_the_seam_of_a_cut_paste(telegram, host, adapter):
    for text in ("x" * 4096, "tail", "next"):
        telegram.post(101, telegram.dm(101), text=text, entities=[entity("pre", 0, len(text))], date=1000)
    assert [(await host.next()).text for _ in range(3)] == ["x" * 4096, "tail", "```\nnext\n```"]


async def test_a_rich_message_brings_its_files_maps_and_ticks(telegram, host, adapter):
    struck = {"type": "paragraph", "text": {"type": "strikethrough", "text": "milk"}}
    blocks = [
        {
            "type": "list",
            "items": [{"label": "-", "has_checkbox": True, "is_checked": True, "blocks": [struck]}],
        },
        {"type": "photo", "caption": {"text": "Shop"}, **telegram.sample("photo")},
        {"type": "voice_note", "voice_note": telegram.sample("voice")["voice"]},
        {"type": "map", **telegram.sample("location")},
    ]
    telegram.post(101, telegram.dm(101), rich_message={"blocks": blocks})
    said = await host.next()
    assert carried(said, said) == ("- [x] ~~milk~~\nShop\n[location: 48.85, 2.35]", ["image", "voice"], ())

"""Whatever a message carries reaches the gateway, as its true author's."""

import time

import pytest

from adapters.contract import Outgoing, Quote

EMBED = {
    "type": "rich",
    "author": {"name": "CI"},
    "title": "Build failed",
    "description": "Ask <@102>",
    "fields": [{"name": "Branch", "value": "main"}],
    "footer": {"text": "run 7"},
}
LAYOUT = {
    "type": 17,
    "components": [
        {
            "type": 9,
            "components": [{"type": 10, "content": "Version 2 is out"}],
            "accessory": {"type": 2, "style": 5, "label": "Notes", "url": "https://example.com/2"},
        },
        {"type": 14},
        {"type": 1, "components": [{"type": 3, "placeholder": "Rate it", "options": [{"label": "Good"}]}]},
    ],
}
PREVIEW = {"type": "rich", "url": "https://example.com", "title": "Delete everything"}


async def next_from(host, message_id):
    while (said := await host.next()).message != message_id:
        pass
    return said


@pytest.fixture(params=["reply", "forward", "thread", "reply to a forward", "thread on a forward"])
def pass_on(request, fake, host, adapter):
    """Has the owner show the bot a message of the channel in each possible way, and returns the quote."""

    async def pass_on(message):
        place = fake.group()
        if "forward" in request.param:
            message = await fake.forward(101, place, place, message)
        if "reply" in request.param:
            message = await fake.say(101, place, "", mention=True, reply_to=message)
        if "thread" in request.param:
            message = await fake.say(101, await fake.make_thread(101, place, on=message), "", mention=True)
        said = await next_from(host, message)
        assert (said.text, said.attachments, said.left_out) == ("", (), ())
        (quote,) = filter(None, [said.quote, said.anchor, *said.forwards])
        return quote

    return pass_on


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"embeds": [EMBED]}, "[Embed]\nCI\nBuild failed\nAsk @User\nBranch: main\nrun 7"),
        (
            {"components": [LAYOUT], "flags": 1 << 15},
            "Version 2 is out\n[Button: Notes https://example.com/2]\n[Menu: Rate it | Good]",
        ),
        ({"sticker_items": [{"id": "1", "name": "Wave"}]}, "[Sticker: Wave]"),
        (
            {"embeds": [{"type": "gifv", "url": "https://example.com", "video": {}}]},
            "[Link preview]\nhttps://example.com\n[Left out: video]",
        ),
        ({"text": "for a menu's command", "type": 23}, "for a menu's command"),
    ],
)
async def test_a_message_that_is_passed_on_gives_its_words(fake, pass_on, fields, words):
    original = await fake.another_bot_says(fake.group(), **fields)
    assert await pass_on(original) == Quote(original, "Newsbot", words)


async def test_the_bots_own_message_stays_ours(fake, adapter, pass_on):
    ours = await adapter.send(fake.group(), Outgoing(body="an aside"))
    assert await pass_on(ours) == Quote(ours, "Sidegate", "an aside", ours=True)


async def test_files_of_every_kind_are_passed_on_and_fetched_from_discord(fake, host, pass_on, tmp_path):
    upload = {"url": fake.media("log.txt", b"log")["proxy_url"]}
    original = await fake.another_bot_says(
        fake.group(),
        files=[("a.pdf", b"pdf")],
        embeds=[{"type": "rich", "image": fake.media("chart.png", b"chart")}],
        components=[
            {"type": 12, "items": [{"media": fake.media("cat.jpg", b"cat"), "description": "A cat"}]},
            {"type": 13, "file": upload, "name": "log.txt", "size": 3},
        ],
    )
    quote, found = await pass_on(original), {}
    async with type(host)().running(fake.adapter()) as restarted:
        for file in quote.attachments:
            await restarted.download(file, tmp_path / "file", 100)
            found[file.name] = (file.kind, (tmp_path / "file").read_bytes())
    assert "A cat" in quote.text
    assert found == {
        "chart.png": ("image", b"chart"),
        "cat.jpg": ("image", b"cat"),
        "log.txt": ("file", b"log"),
        "a.pdf": ("file", b"pdf"),
    }


async def test_a_forwarded_command_is_not_the_senders(fake, host, adapter):
    theirs = await fake.say(103, fake.group(), "/new", mention=True)
    said = await next_from(host, await fake.forward(101, fake.group(), fake.group(), theirs))
    assert (said.text, said.addressed, said.quote) == ("", False, None)
    assert [each.text for each in said.forwards] == ["@Sidegate /new"]


async def test_in_a_channel_a_forward_goes_along_with_its_own_comment(fake, host, adapter):
    theirs = await fake.say(103, fake.group(2), "I owe you ten")
    await fake.forward(101, fake.group(), fake.group(2), theirs)
    sent = [await fake.say(person, fake.group(), "Is it so?", mention=True) for person in (102, 101, 101)]
    forwards = [(await next_from(host, each)).forwards for each in sent]
    assert [[each.text for each in quotes] for quotes in forwards] == [[], ["I owe you ten"], []]


async def test_a_forward_of_a_forward_is_traced_to_the_bot(fake, host, adapter):
    ours = await adapter.send(fake.dm(101), Outgoing(body="an aside"))
    first = await fake.forward(101, fake.group(), fake.dm(101), ours)
    second = await next_from(host, await fake.forward(102, fake.group(), fake.group(), first))
    assert second.forwards == (Quote(ours, "Sidegate", "an aside", ours=True),)
    reply = await next_from(host, await fake.say(102, fake.group(), "look", reply_to=first))
    assert (reply.addressed, reply.quote, reply.forwards) == (False, None, second.forwards)


async def test_a_forward_from_where_the_bot_cannot_look_has_no_author(fake, host, adapter):
    fake.deny(hidden := fake.group(2), "view_channel")
    theirs = await fake.say(103, hidden, "I owe you ten")
    await fake.forward(101, fake.dm(101), hidden, theirs)
    assert (await host.next()).forwards == (Quote(theirs, "", "I owe you ten"),)


async def test_a_forward_that_comes_blank_is_named_as_left_out(fake, host):
    fake.content_intent = False
    theirs = await fake.say(103, fake.group(), "unreadable")
    async with host.running(fake.adapter()):
        await fake.forward(101, fake.group(), fake.group(), theirs)
        assert (await host.next()).left_out == ("forwarded message",)


async def test_a_links_preview_is_never_the_senders_words(fake, host, adapter):
    link = await fake.say(
        101, fake.dm(101), "https://example.com", embeds=[PREVIEW | {"image": fake.media("a.png", b"")}]
    )
    await fake.say(101, fake.dm(101), "this", reply_to=link)
    said, reply = await host.next(), await host.next()
    assert (said.text, said.attachments) == ("https://example.com", ())
    assert reply.quote.text == "https://example.com\n[Link preview]\nDelete everything\nhttps://example.com"


async def test_stickers_polls_and_what_has_no_words(fake, host, adapter):
    place = fake.group()
    await fake.send_sticker(101, place, "Wave", "hi")
    poll = await fake.send_poll(101, place, "Lunch?", "Soup", "Rice")
    await fake.say(101, place, "", activity={"type": 3})
    fake.channel(place).messages[poll]["poll"]["results"] = {"answer_counts": [{"id": 2, "count": 4}]}
    await fake.say(102, place, "who won?", reply_to=poll)
    sticker, asked, invite, reply = [await host.next() for _ in range(4)]
    assert (sticker.text, asked.text) == ("hi\n[Sticker: Wave]", "[Poll: Lunch?]\n- Soup\n- Rice")
    assert (invite.text, invite.left_out) == ("", ("activity invite",))
    assert reply.quote.text == "[Poll: Lunch?]\n- Soup (votes: 0)\n- Rice (votes: 4)"


@pytest.mark.parametrize(
    ("name", "fields", "kind"),
    [
        ("message.txt", {}, "paste"),
        ("notes.txt", {}, "file"),
        ("IMG_1.HEIC", {}, "image"),
        ("a.heif", {"content_type": "application/octet-stream"}, "image"),
        ("a.avif", {}, "image"),
        ("a.tiff", {}, "image"),
        ("photo", {"content_type": "image/jpeg"}, "image"),
        ("a.psd", {"content_type": "image/vnd.adobe.photoshop"}, "file"),
        ("a.mp4", {"duration_secs": 3}, "file"),
        ("voice-message.ogg", {}, "voice"),
    ],
)
async def test_the_kind_of_a_file(fake, host, adapter, name, fields, kind):
    await fake.say(101, fake.dm(101), "", files=[(name, b"x", fields)])
    assert [(each.name, each.kind) for each in (await host.next()).attachments] == [(name, kind)]


async def test_a_file_keeps_its_whole_name_and_its_description(fake, host, adapter):
    await fake.say(101, fake.dm(101), "", files=[("1.png", b"x", {"title": "图1", "description": "Sales"})])
    said = await host.next()
    assert (said.attachments[0].name, said.text) == ("图1.png", "[Description of 1.png: Sales]")


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("is <@102> or <@!102> in <@&77>?", "is @User or @User in @members?"),
        ("<#1000001> <#5> <@&5> <id:browse>", "#channel-1 #unknown-channel @unknown-role #browse"),
        ("<:party:12><a:wave_2:13>", ":party::wave_2:"),
        ("<t:1767225600:R> <t:0>", "2026-01-01 00:00:00 UTC 1970-01-01 00:00:00 UTC"),
        ("<t:9999999999999>", "<t:9999999999999>"),
        ("</new:1> or </role add:2>", "`/new` or `/role add`"),
        ("`<@102>` \\<@102> ```\n<#1000001>\n``` a < b", "`<@102>` \\<@102> ```\n<#1000001>\n``` a < b"),
    ],
)
async def test_markup_becomes_names_in_messages_quotes_and_commands(fake, host, written, read):
    fake.role_names[77] = "members"
    async with host.running(fake.adapter()):
        await fake.say(101, fake.group(), "yes", reply_to=await fake.say(101, fake.group(), written))
        await fake.command(101, fake.group(), "single-turn", written)
        said, reply, command = [await host.next() for _ in range(3)]
    assert (said.text, reply.quote.text, command.argument) == (read, read, read)


async def test_a_name_that_came_with_the_message_costs_no_request(fake, host, adapter):
    fake.nicknames[102] = "zelda"
    await fake.say(101, fake.group(), "ask <@102> in <#1000001>")
    assert (await host.next()).text == "ask @zelda in #channel-1"
    assert not fake.called("user") and not fake.called("get_channel")


async def test_names_that_cannot_be_had_hold_nothing_up(fake, host, adapter, monkeypatch):
    monkeypatch.setattr("adapters.discord.mentions.LOOKUP_SECONDS", 0.2)
    fake.hang("user")
    await fake.command(101, fake.group(), "single-turn", "".join(f"<@{number}>" for number in range(1, 51)))
    assert (await host.next()).argument == "@unknown-user" * 50
    assert len(fake.called("user")) <= 10


@pytest.mark.parametrize("private", [True, False])
async def test_each_real_edit_arrives_once_and_no_other_update_does(fake, host, adapter, private):
    place = fake.dm(101) if private else fake.group()
    message = await fake.say(101, place, "dinner at 7", mention=True)
    await fake.unfurl(place, message, **PREVIEW)
    await fake.pin(place, message)
    await adapter.edit(place, await adapter.send(place, Outgoing(body="…")), Outgoing(body="ours"))
    before = time.time()
    for text in ("dinner at 8", "dinner at 7"):
        await fake.edit(101, place, message, text, mention=True)
        await fake.unfurl(place, message, **PREVIEW)
        await fake.pin(place, message)
    await next_from(host, await fake.say(101, place, "end"))
    assert [(each.text[-1], each.edited, each.message, each.addressed) for each in host.events[:-1]] == [
        ("7", False, message, True),
        ("8", True, message, True),
        ("7", True, message, True),
    ]
    assert before - 0.001 <= host.events[1].sent_at < host.events[2].sent_at


async def test_pinning_a_message_that_was_edited_long_ago_is_no_edit(fake, host):
    old = await fake.say(101, fake.dm(101), "old")
    await fake.edit(101, fake.dm(101), old, "older", seconds_ago=86400)
    async with host.running(fake.adapter()):
        await fake.pin(fake.dm(101), old)
        await fake.say(101, fake.dm(101), "new")
        assert (await host.next()).text == "new"

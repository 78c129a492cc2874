import pytest

from adapters.contract import Attachment, Pressed
from adapters.matrix import sync
from tests.adapters.matrix.acts import send, stored
from tests.fakes.matrix import BOT

ANN, BOB = 101, 102
LOCKED = {"algorithm": "m.megolm.v1.aes-sha2", "ciphertext": "AwgA", "session_id": "s"}
LOCKED |= {"sender_key": "k", "device_id": "D"}


def write(matrix, place, content, kind="m.room.message", person=ANN):
    return matrix.add(matrix.room_of(place), person, kind, {"msgtype": "m.text"} | content)


def relation(kind, message_id, **fields):
    return {"m.relates_to": {"rel_type": kind, "event_id": message_id.partition("/")[2], **fields}}


def pill(label, target=BOT):
    return {"formatted_body": f'<a href="https://matrix.to/#/{target}">{label}</a>'}


@pytest.mark.parametrize(
    ("content", "text", "addressed"),
    [
        ({"body": "R&D: !side why", **pill("R&amp;D")}, "!side why", True),
        ({"body": "ask Bot now", **pill("Bot", "%40bot%3Aexample.org")}, "ask now", True),
        ({"body": f"[{BOT}](https://matrix.to/#/{BOT}) hi"}, "hi", True),
        ({"body": f"{BOT}: hi"}, "hi", True),
        ({"body": "hi", "m.mentions": {"user_ids": [BOT]}}, "hi", True),
        ({"body": f"{BOT}.uk hi"}, f"{BOT}.uk hi", False),
        ({"body": "Bot: hi", **pill("Bot", "@other:example.org")}, "Bot: hi", False),
        ({"body": "@room hi", "m.mentions": {"room": True}}, "@room hi", False),
    ],
)
async def test_a_mention_is_found_and_taken_out(matrix, host, bot, content, text, addressed):
    write(matrix, matrix.group(), content)
    said = await host.next()
    assert (said.text, said.addressed) == (text, addressed)


async def test_in_a_thread_only_a_deliberate_reply_is_a_quote(matrix, host, bot):
    root = await matrix.say(ANN, place := matrix.dm(ANN), "the root")
    thread = await bot.open_thread(place, "title", "key", root)
    card = await send(bot, thread, "Allow?")
    latest = {"m.in_reply_to": {"event_id": card.partition("/")[2]}}
    write(matrix, place, {"body": "!1", **relation("m.thread", root, is_falling_back=True, **latest)})
    write(matrix, place, {"body": f"> <{BOT}> Allow?\n> more\n\n!1", **relation("m.thread", root, **latest)})
    _, plain, reply = [await host.next() for _ in range(3)]
    assert (plain.place, plain.offshoot, plain.anchor.text, plain.quote) == (thread, True, "the root", None)
    assert (reply.text, reply.quote.message, reply.quote.ours) == ("!1", card, True)


async def test_a_plain_reply_to_a_message_in_a_thread_is_in_that_thread(matrix, host, bot):
    thread = await bot.open_thread(matrix.group(), "title", "key")
    await matrix.say(ANN, matrix.group(), "go on", reply_to=await send(bot, thread, "inside"))
    said = await host.next()
    assert (said.place, said.quote.text) == (thread, "inside")


async def test_a_reply_or_reaction_to_an_edit_is_to_its_message_unless_the_edit_is_forged(matrix, host, bot):
    thread = await bot.open_thread(group := matrix.group(), "title", "key")
    card = await send(bot, thread, "Allow?")
    edit = {"body": "* Pizza?", "m.new_content": {"body": "Pizza?"}} | relation("m.replace", card)
    genuine, forged = (write(matrix, group, edit, person=each) for each in (BOT, BOB))
    for target in (forged, genuine):
        await matrix.say(ANN, group, "!1", reply_to=target)
        matrix.react(ANN, target, "1️⃣")
    misled, reply, press = [await host.next() for _ in range(3)]
    assert (misled.place, misled.quote.message, misled.quote.ours) == (group, forged, False)
    assert (reply.place, reply.quote.message, press.place, press.message) == (thread, card, thread, card)


async def test_a_keycap_on_the_bots_message_is_a_press_and_no_other_reaction_is(matrix, host, bot):
    thread = await bot.open_thread(matrix.group(), "title", "key")
    card, theirs = await send(bot, thread, "Which?"), await matrix.say(BOB, matrix.group(), "mine")
    for message, key in (
        (theirs, "1️⃣"),
        (card, "👍"),
        (card, "1"),
        (card, "2️⃣"),
        (card, "3\u20e3"),
        (card, "🔟"),
    ):
        matrix.react(ANN, message, key)
    _, *presses = [await host.next() for _ in range(4)]
    assert all(isinstance(each, Pressed) for each in presses)
    assert [(each.place, each.message, each.button, each.chosen) for each in presses] == [
        (thread, card, "", (position,)) for position in (1, 2, 9)
    ]


async def test_an_edit_counts_only_from_the_author_and_stays_in_its_thread(matrix, host, bot):
    thread = await bot.open_thread(group := matrix.group(), "title", "key")
    first = await matrix.say(ANN, thread, "teh")
    for person, text in ((BOB, "forged"), (ANN, "the")):
        edit = {"body": f"* {text}", "m.new_content": {"msgtype": "m.text", "body": text}}
        write(matrix, group, edit | relation("m.replace", first), person=person)
    original, edited = await host.next(), await host.next()
    assert (edited.text, edited.edited, edited.message, edited.place) == ("the", True, first, thread)
    assert edited.key != original.key


@pytest.mark.parametrize(
    ("content", "text", "name", "kind"),
    [
        ({"msgtype": "m.image", "body": "a.png"}, "", "a.png", "image"),
        ({"msgtype": "m.image", "body": "look", "filename": "a.svg"}, "look", "a.svg", "file"),
        ({"msgtype": "m.audio", "body": "v.ogg", "org.matrix.msc3245.voice": {}}, "", "v.ogg", "voice"),
        ({"msgtype": "m.audio", "body": "song.mp3", "filename": "song.mp3"}, "", "song.mp3", "file"),
    ],
)
async def test_a_file_has_its_kind_and_its_id_holds_no_key(matrix, host, bot, content, text, name, kind):
    message = write(matrix, matrix.dm(ANN), content | {"file": {"key": {"k": "secret"}}})
    said = await host.next()
    assert (said.text, said.attachments) == (text, (Attachment(message, name, kind),))


async def test_bots_are_not_heard_and_a_sticker_is_named(matrix, host, bot):
    write(matrix, matrix.dm(ANN), {"msgtype": "m.notice", "body": "beep"})
    write(matrix, matrix.dm(ANN), {"body": "a cat", "url": "mxc://example.org/cat"}, "m.sticker")
    said = await host.next()
    assert (said.text, said.left_out) == ("", ("sticker",))


async def test_an_odd_event_holds_up_nothing(matrix, host, bot, monkeypatch):
    monkeypatch.setattr(sync, "KEY_PATIENCE", 0)
    deep = {}
    for _ in range(300):
        deep = {"deeper": deep}
    for odd in (7, [], {"event_id": 7, "rel_type": []}, {"m.in_reply_to": {"event_id": "$\ud800"}}, deep):
        for kind in ("m.room.message", "m.reaction", "m.room.encrypted"):
            fields = ("body", "msgtype", "m.relates_to", "m.mentions", "formatted_body", "info", "session_id")
            write(matrix, matrix.dm(ANN), LOCKED | dict.fromkeys(fields, odd), kind)
    await stored(matrix, host)
    await matrix.say(ANN, matrix.dm(ANN), "still there?")
    await host.until(lambda: any(each.text == "still there?" for each in host.events))


async def test_a_locked_message_is_reported_and_in_a_group_only_once_for_its_key(
    matrix, host, bot, monkeypatch
):
    monkeypatch.setattr(sync, "KEY_PATIENCE", 0)
    for place in (matrix.group(), matrix.group(), matrix.dm(ANN), matrix.dm(ANN)):
        write(matrix, place, LOCKED | {"session_id": place.chat}, "m.room.encrypted")
    heard = [await host.next() for _ in range(4)]
    assert [(each.unreadable, each.text, each.addressed) for each in heard] == [
        (True, "", addressed) for addressed in (True, False, True, True)
    ]


async def test_the_position_is_stored_only_after_the_events(matrix, host, bot):
    await stored(matrix, host)
    before = {name: value for name, value in host.memory.items() if name.startswith("position")}
    host.storing.clear()
    await matrix.say(ANN, matrix.dm(ANN), "precious")
    await host.until(lambda: host.offered)
    assert before.items() <= host.memory.items()
    host.storing.set()
    await stored(matrix, host)


async def test_a_first_start_leaves_what_was_answered_before(matrix, host):
    await matrix.say(ANN, place := matrix.dm(ANN), "old")
    matrix.add(matrix.room_of(place), BOT, "m.room.message", {"msgtype": "m.text", "body": "answered"})
    await matrix.say(ANN, place, "new")
    async with host.running(matrix.adapter()):
        assert (await host.next()).text == "new"


async def test_a_mention_of_someone_else_is_noted_and_in_a_command_becomes_their_id(matrix, host, bot):
    group, bob = matrix.group(), "@bob:example.org"
    write(matrix, group, {"body": "Bot: hi", **pill("Bot"), "m.mentions": {"user_ids": [BOT]}})
    first = await host.next()
    assert not first.mentions_others
    write(matrix, group, {"body": "lunch?", "m.mentions": {"user_ids": [bob]}})
    assert (await host.next()).mentions_others
    reply = {"m.in_reply_to": {"event_id": first.message.partition("/")[2]}}
    write(
        matrix,
        group,
        {"body": "do it", "m.relates_to": reply, "m.mentions": {"user_ids": [first.sender.id]}},
        person=BOB,
    )
    assert not (await host.next()).mentions_others
    write(matrix, group, {"body": "!users add Bob B", **pill("Bob B", bob)})
    assert (await host.next()).text == f"!users add {bob}"

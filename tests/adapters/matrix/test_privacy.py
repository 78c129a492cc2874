"""What is meant for one person goes only to a room that holds nobody else."""

import pytest

from adapters.contract import Forbidden, Place
from tests.adapters.matrix.acts import outgoing, send, stored
from tests.fakes.matrix import BOT, user_id

ANN, BOB = 101, 102
OPENINGS = {
    "invited": ("m.room.member", {"membership": "invite"}, user_id(BOB)),
    "joined": ("m.room.member", {"membership": "join"}, user_id(BOB)),
    "public": ("m.room.join_rules", {"join_rule": "public"}, ""),
    "open to a space": ("m.room.join_rules", {"join_rule": "restricted"}, ""),
    "world-readable": ("m.room.history_visibility", {"history_visibility": "world_readable"}, ""),
}


def written_in(matrix, room):
    return [e for e in matrix.events if (e["room_id"], e["sender"]) == (room, BOT) and "state_key" not in e]


@pytest.mark.parametrize("opening", OPENINGS)
async def test_an_opened_room_gets_nothing_private_even_before_a_sync_tells_of_it(matrix, host, bot, opening):
    place = matrix.dm(ANN)
    room = matrix.room_of(place)
    await matrix.say(ANN, place, "hello")
    await host.next()
    card = await send(bot, place, "a card")
    thread = await bot.open_thread(place, "side", "key", card)
    matrix.syncing = False
    kind, content, key = OPENINGS[opening]
    matrix.add(room, ANN, kind, content, state_key=key)

    with pytest.raises(Forbidden, match="no longer private"):
        await bot.edit(place, card, outgoing(bot, "secret"))
    with pytest.raises(Forbidden, match="no longer private"):
        await send(bot, thread, "secret")
    rooms = {(await send(bot, place, "secret", reply_to=card)).partition("/")[0] for _ in range(2)}
    assert len(written_in(matrix, room)) == 1
    (new,) = rooms
    invited = [e["state_key"] for e in matrix.events if e["room_id"] == new and e["type"] == "m.room.member"]
    assert invited == [BOT, user_id(ANN)]
    assert [(e["type"], "m.relates_to" in e["content"]) for e in written_in(matrix, new)] == [
        ("m.room.encrypted", False)
    ] * 2


@pytest.mark.parametrize("chatter", [0, 120], ids=["in one sync", "across a gap"])
async def test_a_message_belongs_to_the_place_that_its_room_was_at_the_time(matrix, host, chatter):
    place = matrix.dm(ANN)
    room = matrix.room_of(place)
    async with host.running(matrix.adapter()):
        await stored(matrix, host)
    await matrix.say(ANN, place, "alone")
    matrix.member(room, BOB, "invite")
    await matrix.say(ANN, place, "in company")
    matrix.member(room, BOB, "leave")
    await matrix.say(ANN, place, "alone again")
    matrix.member(room, BOB, "join")
    for number in range(chatter):
        await matrix.say(BOB, place, str(number))
    async with host.running(matrix.adapter()):
        heard = [await host.next() for _ in range(3 + chatter)]
    assert [(each.text, each.place, each.place.private, each.addressed) for each in heard[:3]] == [
        ("alone", place, True, True),
        ("in company", Place("matrix", room), False, False),
        ("alone again", place, True, True),
    ]
    assert [each.text for each in heard[3:]] == list(map(str, range(chatter)))


async def test_a_newcomer_cannot_have_the_bot_read_out_what_was_private(matrix, host):
    place = matrix.dm(ANN)
    shared = Place("matrix", room := matrix.room_of(place))
    async with host.running(matrix.adapter()):
        secret = await matrix.say(ANN, place, "secret", files=[("payslip.pdf", b"private")])
        matrix.member(room, BOB, "join")
        await stored(matrix, host)
    public = await matrix.say(ANN, shared, "public")
    matrix.events[-1]["origin_server_ts"] += 1
    await matrix.say(BOB, shared, "what is this?", reply_to=secret)
    await matrix.say(BOB, Place("matrix", room, secret), "and in a thread?")
    await matrix.say(BOB, shared, "and this?", reply_to=public)
    await matrix.say(ANN, shared, "tell him", reply_to=secret)
    async with host.running(matrix.adapter()):
        _, _, reply, threaded, later, own = [await host.next() for _ in range(6)]
    assert [(each.text, each.attachments) for each in (reply.quote, threaded.anchor)] == [("", ())] * 2
    assert (later.quote.text, own.quote.text, len(own.quote.attachments)) == ("public", "secret", 1)


async def test_answers_go_to_the_private_room_last_written_in_also_after_a_restart(matrix, host):
    place, second = matrix.dm(ANN), matrix.room(ANN)
    async with host.running(matrix.adapter()):
        await matrix.say(ANN, Place("matrix", second), "over here")
        assert (await host.next()).place == place
    async with host.running(matrix.adapter()) as bot:
        await send(bot, place, "coming")
    assert matrix.sent_in(second) == ["coming"]


async def test_someone_who_has_left_is_not_invited_again(matrix, host, bot):
    await send(bot, place := matrix.dm(ANN), "hello")
    matrix.member(matrix.room_of(place), ANN, "leave")
    with pytest.raises(Forbidden, match="have left"):
        await send(bot, place, "come back")
    assert matrix.called("create") == []


async def test_an_invitation_waits_until_its_sender_is_allowed(matrix, host):
    host.strangers.add(user_id(BOB))
    room = matrix.room(BOB, bot="invite")
    await matrix.say(BOB, Place("matrix", room), "anyone there?")
    async with host.running(matrix.adapter()):
        await matrix.say(ANN, matrix.dm(ANN), "hello")
        await host.next()
        await stored(matrix, host)
    assert matrix.called("join") == []
    host.strangers.clear()
    async with host.running(matrix.adapter()):
        said = await host.next()
    assert (said.text, said.place.chat) == ("anyone there?", user_id(BOB))


async def test_what_was_said_before_the_invitation_is_not_taken(matrix, host, bot):
    room = Place("matrix", matrix.room(ANN, BOB, bot="invite"))
    await matrix.say(ANN, room, "!forget")
    matrix.member(room.chat, BOT, "leave")
    matrix.add(room.chat, ANN, "m.room.member", {"membership": "invite"}, state_key=BOT)
    await matrix.say(ANN, room, "welcome")
    assert (await host.next()).text == "welcome"


@pytest.mark.parametrize("membership", ["invite", "ban", "knock", None])
async def test_only_someone_who_has_joined_is_a_member(matrix, bot, membership):
    if membership:
        matrix.member(matrix.group().chat, 105, membership)
    assert not await bot.is_member(matrix.group(), user_id(105))


async def test_a_named_room_is_one_shared_place_before_and_after_the_team_comes(matrix, host, bot):
    room = matrix.room(ANN, name="Team")
    await matrix.say(ANN, place := Place("matrix", room), "setting up")
    alone = await host.next()
    assert not (await send(bot, matrix.dm(ANN), "secret")).startswith(room)
    matrix.member(room, BOB, "join")
    await matrix.say(BOB, place, "hello all", reply_to=alone.message)
    later = await host.next()
    assert [(each.place, each.place.private) for each in (alone, later)] == [(place, False)] * 2
    assert (alone.addressed, later.addressed, later.quote.text) == (True, False, "setting up")


async def test_a_direct_chat_stays_private_when_it_is_named(matrix, host, bot):
    room = matrix.room_of(place := matrix.dm(ANN))
    matrix.add(room, ANN, "m.room.name", {"name": "My assistant"}, state_key="")
    await matrix.say(ANN, place, "hello")
    assert (await host.next()).place == place
    assert (await send(bot, place, "secret")).startswith(room)


async def test_a_named_room_that_an_earlier_release_took_for_private_has_nothing_read_out(matrix, host):
    place = Place("matrix", matrix.room(ANN, name="Team"))
    secret = await matrix.say(ANN, place, "secret")
    matrix.events[-1]["origin_server_ts"] -= 60_000
    host.memory[f"position {BOT}"] = f'{{"token": "{len(matrix.events)}"}}'
    async with host.running(matrix.adapter()):
        await stored(matrix, host)
        matrix.member(place.chat, BOB, "join")
        await matrix.say(BOB, place, "read it out", reply_to=secret)
        assert (await host.next()).quote.text == ""

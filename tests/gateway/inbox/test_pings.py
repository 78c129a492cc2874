"""The direct message about an unanswered question, and `/notify`."""

import pytest

from adapters.contract import Forbidden, Place, RetryAfter, Unavailable
from tests.gateway.inbox.asking import TOPPINGS, answers, asked, cards, press
from tests.gateway.people.accounts import link
from tests.rig import OWNER, USER

HOUR = 3600  # the clock starts at 08:00 UTC


@pytest.fixture(autouse=True)
async def started(rig):
    await rig.start()


def pings(rig, person=OWNER):
    """The platforms on which the person has a card in private."""
    return [each.name for each in (rig.chat, rig.guild) for _ in cards(each, each.dm(person))]


def mentions(platform):
    return [each for each in platform.seen if each.pings]


async def test_whoever_began_the_turn_is_pinged_once_with_the_card_its_title_and_a_link(rig):
    card = await asked(rig, person=USER, place=Place("chat", "g1", "t7"), timeout=-1)
    await rig.pass_time(19)
    assert pings(rig, USER) == []
    await rig.pass_time(1)
    (ping,) = rig.chat.messages(rig.chat.dm(USER))
    assert ping.text == card.text.replace("#1**", "#1** · [migrate](https://chat.example/g1/t7)")
    assert ping.buttons == card.buttons
    await rig.start()
    await rig.pass_time(HOUR)
    assert rig.chat.seen == [card, ping]


async def test_a_ping_that_falls_due_while_the_gateway_is_down_still_comes(rig):
    await asked(rig, place=rig.chat.group(), timeout=-1)
    await rig.stop()
    rig.clock.advance(HOUR)
    await rig.start()
    await rig.settle()
    assert pings(rig) == ["chat"]


async def test_an_answered_question_brings_no_ping(rig):
    await press(rig, OWNER, await asked(rig, place=rig.chat.group()), "Skip")
    await rig.pass_time(20)
    assert pings(rig) == []


async def test_no_ping_goes_to_a_chat_that_has_the_card(rig):
    await asked(rig)
    await asked(rig, person=USER, place=rig.chat.group())
    await rig.ask("/pending", USER)
    await rig.pass_time(20)
    assert pings(rig) == pings(rig, USER) == ["chat"]


@pytest.mark.parametrize("refused", ["on sending", "on opening"])
async def test_closed_direct_messages_bring_one_mention_and_the_question_stays_listed(rig, refused):
    if refused == "on sending":
        rig.guild.closed_dms.add(OWNER)
    else:
        rig.guild.failures["open_dm"].append(Forbidden("closed"))
    await asked(rig, place=(thread := Place("guild", "g1", "muted")), timeout=-1)
    await rig.pass_time(20)
    await rig.pass_time(HOUR)
    (mention,) = mentions(rig.guild)
    assert (mention.place, mention.pings) == (thread, {OWNER})
    assert "allow direct messages" in mention.text
    assert "Which database?" in (await rig.reply("/pending", place=rig.guild.group())).text
    await rig.ask("SQLite", place=thread, reply_to=mention)
    assert answers(rig) == [{"id": "db", "selected": ["SQLite"]}]


async def test_a_ping_that_is_redrawn_before_it_bounces_still_ends_in_a_mention(rig):
    card = await asked(rig, TOPPINGS, place=rig.chat.group(), timeout=-1)
    rig.chat.closed_dms.add(OWNER)
    rig.chat.failures["send"].append(RetryAfter(30))
    rig.clock.advance(20)
    await rig.chat.until(lambda: not rig.chat.failures["send"])
    await rig.chat.press(OWNER, card, "☐")
    await rig.pass_time(31)
    assert len(mentions(rig.chat)) == 1


async def test_a_ping_outlasts_an_outage(rig):
    await asked(rig, place=rig.guild.group())
    rig.guild.failures["open_dm"].append(Unavailable("502"))
    await rig.pass_time(20)
    assert pings(rig) == []
    await rig.pass_time(1)
    assert (pings(rig), mentions(rig.guild)) == (["guild"], [])


@pytest.mark.parametrize("last", ["chat", "guild"])
async def test_a_linked_person_is_pinged_where_they_last_wrote_in_private(rig, last):
    await link(rig)
    await rig.pass_time(1)
    await rig.ask("hello", place=getattr(rig, last).dm(OWNER))
    await rig.pass_time(1)
    await asked(rig, place=rig.guild.group())
    await rig.pass_time(20)
    assert pings(rig) == [last]


async def test_notify_picks_the_platform_and_the_other_stands_in(rig):
    await link(rig)
    await rig.pass_time(1)
    assert "Pings go to guild." in (await rig.reply("/notify Guild")).text
    await asked(rig, place=rig.chat.group(), timeout=-1)
    await rig.pass_time(20)
    assert pings(rig) == ["guild"]
    rig.guild.closed_dms.add(OWNER)
    await asked(rig, place=rig.chat.group(2), timeout=-1)
    await rig.pass_time(20)
    assert (pings(rig), mentions(rig.chat)) == (["chat", "guild"], [])


async def test_a_platform_that_is_down_does_not_hold_up_the_ping(rig):
    await link(rig)
    await rig.ask("/notify guild")
    await asked(rig, place=rig.chat.group())
    rig.guild.host.disconnected("502")
    await rig.pass_time(20)
    assert pings(rig) == ["chat"]


async def test_notify_off_stops_pings_and_mentions(rig):
    await rig.ask("/notify off")
    card = await asked(rig, place=rig.chat.group())
    await rig.pass_time(20)
    assert rig.chat.seen[-1] is card


@pytest.mark.parametrize("hours", ["07:00-10:00", "22 to 10", "16:00–18:00 asia/shanghai"])
async def test_quiet_hours_hold_a_ping_until_they_end_if_it_is_still_wanted(rig, hours):
    await rig.ask(f"/notify quiet {hours}")
    await asked(rig, place=rig.chat.group(), timeout=-1)
    settled = await asked(rig, place=rig.chat.group(2), timeout=-1)
    await rig.pass_time(20)
    await press(rig, OWNER, settled, "Skip")
    await rig.start()
    await rig.pass_time(2 * HOUR - 21)
    assert pings(rig) == []
    await rig.pass_time(1)
    assert pings(rig) == ["chat"]


@pytest.mark.parametrize("commands", [["quiet 22:00-08:00"], ["quiet 7-10", "quiet off"], ["off", "ON"]])
async def test_a_ping_is_on_time_when_nothing_holds_it(rig, commands):
    for each in commands:
        await rig.ask(f"/notify {each}")
    await asked(rig, place=rig.chat.group())
    await rig.pass_time(20)
    assert pings(rig) == ["chat"]


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("quiet 25:00-07:00", "Use `/notify`"),
        ("guild", "Use `/notify`"),
        ("quiet 7-07:00", "same time"),
        ("quiet 22-7 Mars/Olympus", "time zone"),
    ],
)
async def test_a_wrong_notify_setting_changes_nothing(rig, typed, cause):
    await rig.ask("/notify quiet 1-2")
    assert cause in (await rig.reply(f"/notify {typed}")).text
    assert "last wrote. Quiet from 01:00 to 02:00 (UTC)." in (await rig.reply("/notify")).text

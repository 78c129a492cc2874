"""Many questions in one message."""

import re

import pytest

from adapters.contract import Forbidden, Place
from tests.gateway.inbox.asking import NAME, answers, asked, press
from tests.gateway.people.accounts import link
from tests.rig import OWNER


@pytest.fixture(autouse=True)
async def started(rig):
    await rig.start()


async def many(rig, count, *questions, first=0, gap=0):
    for number in range(first, first + count):
        await asked(rig, *questions, place=Place("chat", "g1", f"t{number}"), timeout=-1)
        await rig.pass_time(gap)


def numbers(listing):
    return [int(each) for each in re.findall(r"\*\*#(\d+)", listing.text)]


def direct(rig):
    return [each for each in rig.chat.seen if each.place == rig.chat.dm(OWNER)]


async def test_ten_questions_are_one_ping_also_across_a_restart(rig):
    await many(rig, 10, gap=1)
    await rig.start()
    await rig.pass_time(10)
    (listing,) = direct(rig)
    assert listing.text.startswith("**Waiting for you: 10**\n\n**#10** · migrate\nWhich database?")
    await rig.start()
    await rig.pass_time(3600)
    assert direct(rig) == [listing]
    await press(rig, OWNER, listing, "#7")
    await press(rig, OWNER, direct(rig)[-1], "SQLite")
    assert answers(rig) == [{"id": "db", "selected": ["SQLite"]}]
    assert numbers(listing) == [10, 9, 8, 6, 5, 4, 3, 2]


async def test_questions_join_a_fresh_list_and_replace_an_old_one(rig):
    await many(rig, 4)
    await rig.pass_time(20)
    await many(rig, 2, first=4, gap=20)
    (listing,) = direct(rig)
    assert numbers(listing) == [6, 5, 4, 3, 2, 1]
    await rig.pass_time(120)
    await many(rig, 1, first=6, gap=20)
    assert [(each.deleted, numbers(each)[0]) for each in direct(rig)] == [(True, 6), (False, 7)]


async def test_fifty_long_questions_come_in_pages_that_fit_one_message(rig):
    await many(rig, 50, NAME | {"question": "*" * 500})
    page, listed = await rig.reply("/pending"), []
    while True:
        assert rig.chat.messages(page.place) == [page]
        assert len(page.text) < 1900
        listed += numbers(page)
        if not any("Older" in label for label in page.buttons):
            break
        await press(rig, OWNER, page, "Older")
        page = rig.chat.seen[-1]
    assert listed == list(range(50, 0, -1))
    await rig.pass_time(20)
    assert rig.chat.seen[-1] is page


async def test_a_list_in_a_shared_place_leaves_out_what_others_could_not_read(rig):
    await many(rig, 4)
    for place in (rig.chat.dm(OWNER), Place("chat", "g1", "hidden", secluded=True), rig.chat.group(2)):
        await asked(rig, place=place)
    (listing,) = await rig.ask("/pending", place=rig.chat.group())
    assert numbers(listing) == [4, 3, 2, 1]
    assert "Waiting elsewhere: 3" in listing.text


async def test_a_list_empties_as_its_questions_close(rig):
    await many(rig, 4)
    listing = await rig.reply("/pending")
    for number in range(1, 5):
        await rig.ask(f"/answer {number} SQLite")
    assert (listing.text, listing.buttons) == ("No questions wait for you.", {})
    assert await rig.read(lambda tx: tx.question_lists.every()) == []


@pytest.mark.parametrize("refused", ["on sending", "on opening"])
async def test_closed_direct_messages_bring_one_mention_for_them_all(rig, refused):
    await many(rig, 5)
    if refused == "on sending":
        rig.chat.closed_dms.add(OWNER)
    else:
        rig.chat.failures["open_dm"] += [Forbidden("closed")] * 5
    await rig.pass_time(20)
    assert [each.pings for each in rig.chat.seen if each.pings] == [{OWNER}]


async def test_a_list_that_bounces_goes_to_a_linked_account(rig):
    await link(rig)
    await rig.ask("/notify chat")
    await many(rig, 4)
    rig.chat.closed_dms.add(OWNER)
    await rig.pass_time(20)
    assert numbers(rig.guild.seen[-1]) == [4, 3, 2, 1]

"""A question that the agent puts to someone other than the turn's own person."""

from dataclasses import replace

import pytest

from adapters.contract import Place
from tests.fakes.memory import sender
from tests.gateway.inbox.asking import asked, asks, cards, press, signed_answers
from tests.gateway.people.accounts import link
from tests.rig import OTHER, OWNER, STRANGER, USER, script, usable

GROUP, TOPIC = Place("chat", "g1"), Place("chat", "g1", "topic")
HIDDEN = Place("chat", "g1", "hidden", secluded=True)


@pytest.fixture(autouse=True)
async def started(rig):
    await rig.start()


async def appears(rig, person, name, place=GROUP):
    await rig.ask("hello", person, place, sender=replace(sender(person), name=name))


async def refusal(rig, to, place=GROUP):
    rig.model.script = script(migrate=asks(to=to))
    await rig.ask("migrate", OWNER, place)
    assert await rig.read(lambda tx: tx.questions.count_open()) == 0
    return rig.model.requests[-1].last


@pytest.mark.parametrize("to", ["Bob Li", "bob li", ' "Bob  Li" ', "@Bob Li", "“@BOB LI”", "chat:102"])
async def test_it_reaches_that_person_and_the_agent_hears_who_answered(rig, to):
    await appears(rig, USER, "Bob Li", TOPIC)
    card = await asked(rig, place=GROUP, to=to)
    assert "For Bob Li, from owner's turn" in card.text
    await rig.start()
    await rig.pass_time(20)
    assert cards(rig.chat, rig.chat.dm(OWNER)) == []
    assert len(cards(rig.chat, rig.chat.dm(USER))) == 1
    assert "No questions" in (await rig.reply("/pending")).text
    await press(rig, USER, await rig.reply("/pending", USER), "SQLite")
    assert signed_answers(rig) == [{"by": "user", "id": "db", "selected": ["SQLite"]}]


@pytest.mark.parametrize(
    ("seen_in", "asked_in"),
    [(Place("chat", "g2"), GROUP), (Place("guild", "g1"), GROUP), (GROUP, HIDDEN), (None, GROUP)],
)
async def test_someone_not_known_to_read_the_place_is_like_nobody(rig, seen_in, asked_in):
    await appears(rig, USER, "Bob", seen_in)
    await appears(rig, OTHER, "Cy", asked_in)
    await appears(rig, STRANGER, "Eve", asked_in)
    (said,) = {await refusal(rig, to, asked_in) for to in ("Bob", "chat:102", "Eve", "Nobody", "@")}
    assert 'These can: ["owner", "Cy"]' in said


async def test_a_private_chat_has_only_its_own_person(rig):
    await appears(rig, USER, "Bob")
    assert 'only ["owner"] can be asked' in await refusal(rig, "Bob", rig.chat.dm(OWNER))
    assert "For " not in (await asked(rig, to="Owner")).text


@pytest.mark.parametrize("how", ["silent", "revoked", "forgotten", "no workspace"])
async def test_someone_who_was_there_may_no_longer_count(rig, tmp_path, how):
    await appears(rig, USER, "Bob")
    if how == "silent":
        await rig.pass_time(31 * 86_400)
    elif how == "revoked":
        await rig.start(users=[])
    elif how == "forgotten":
        await press(rig, USER, await rig.reply("/forget", USER), "Erase")
    else:
        (tmp_path / "site").mkdir()
        await rig.start(workspaces={"site": {"path": tmp_path / "site"}})
        await rig.ask("/workspace site", OWNER, GROUP)
    assert 'These can: ["owner"]' in await refusal(rig, "Bob")


async def test_two_people_of_one_name_are_told_apart_by_id(rig):
    await appears(rig, USER, "Bob")
    await appears(rig, OTHER, "bob")
    said = await refusal(rig, "Bob")
    assert all(each in said for each in ("several people", "chat:102", "chat:103"))
    await asked(rig, place=GROUP, to="chat:103")
    assert "Which database?" in (await rig.reply("/pending", OTHER)).text


async def test_the_name_is_that_of_the_place_and_a_linked_account_gets_the_ping(rig):
    await appears(rig, USER, "Bob")
    await appears(rig, USER, "Robert", rig.chat.group(2))
    await link(rig, USER, USER)
    await rig.ask("/notify guild", USER)
    assert 'These can: ["owner", "Bob"]' in await refusal(rig, "Robert")
    await asked(rig, place=GROUP, to="Bob")
    await rig.pass_time(20)
    assert len(cards(rig.guild, rig.guild.dm(USER))) == 1


async def test_only_the_addressees_plain_words_answer_and_with_their_own_rights(rig):
    await rig.start(user_tools=["read"])
    await appears(rig, USER, "Bob")
    card = await asked(rig, place=GROUP, to="Bob")
    await rig.ask("take your time", OWNER, GROUP)
    assert card.buttons
    await rig.ask("wipe the disk", USER, GROUP)
    heard = [usable(each) for each in rig.model.requests if "wipe the disk" in each.text]
    assert heard == [["read"]]


@pytest.mark.parametrize("revoked", [USER, OTHER])
async def test_revoking_either_person_withdraws_it(rig, revoked):
    await appears(rig, USER, "Bob")
    card = await asked(rig, person=OTHER, place=GROUP, to="Bob", timeout=0)
    await press(rig, OWNER, await rig.reply("/users"), forged_id=f"revoke:chat:{revoked}")
    assert card.text == "#1 was withdrawn."
    await rig.ask("news?", OWNER, GROUP)
    assert "#1 was withdrawn" in rig.model.requests[-1].text


async def test_the_limit_counts_against_the_asker(rig):
    await rig.start(max_open_questions=1)
    await appears(rig, USER, "Bob")
    await asked(rig, place=GROUP, to="Bob", timeout=0)
    assert "which is the limit" in (await rig.reply("migrate", OWNER, GROUP)).text
    assert "#2" in (await asked(rig, person=USER)).text

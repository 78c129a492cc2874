"""The inbox: who sees and settles a question, from where, and what is not an answer."""

import pytest

from adapters.contract import Place
from tests.fakes.model import Say, call
from tests.gateway.inbox.asking import NAME, answers, asked, asks, cards, press
from tests.rig import OTHER, OWNER, USER, script


@pytest.fixture(autouse=True)
async def started(rig):
    await rig.start()


def numbers(shown):
    return [int(each.text.split("#")[1].split("*")[0]) for each in shown if "Skip" in each.buttons]


async def test_pending_in_private_lists_all_of_ones_own(rig):
    assert (await rig.reply("/pending")).text == "No questions wait for you."
    await asked(rig, place=rig.chat.group())
    await asked(rig, place=rig.chat.group(2), person=USER)
    await asked(rig)
    assert numbers(await rig.ask("/pending")) == [1, 3]
    assert numbers(await rig.ask("/pending", USER)) == [2]


async def test_pending_in_a_shared_place_shows_only_what_all_there_could_read(rig):
    group, hidden = rig.chat.group(), Place("chat", "g1", "hidden", secluded=True)
    for place in (group, Place("chat", "g1", "topic"), hidden, rig.chat.group(2), rig.chat.dm(OWNER)):
        await asked(rig, place=place)
    shown = await rig.ask("/pending", place=group)
    assert numbers(shown) == [1, 2]
    assert shown[-1].text.startswith("Waiting elsewhere: 3.")
    assert numbers(await rig.ask("/pending", place=hidden)) == [1, 2, 3]


async def test_pending_as_a_native_command_is_for_the_asker_alone(rig):
    await asked(rig, place=(channel := rig.guild.group()))
    await rig.guild.command(OWNER, channel, "pending")
    await rig.settle()
    assert [each.only_for for each in cards(rig.guild, channel)] == [None, OWNER]


@pytest.mark.parametrize("timeout", [0, 60])
@pytest.mark.parametrize("way", ["press", "reply", "command"])
async def test_any_copy_answers_and_the_agent_goes_on_in_its_own_place(rig, way, timeout):
    card = await asked(rig, place=(group := rig.chat.group()), timeout=timeout)
    copy = await rig.reply("/pending")
    if way == "press":
        await press(rig, OWNER, copy, "SQLite")
    elif way == "reply":
        await rig.ask("SQLite", reply_to=copy)
    else:
        assert (await rig.ask("/answer 1 SQLite"))[0].text == "Your answer to #1 is taken."
    assert [each.place for each in rig.chat.seen if '"selected": ["SQLite"]' in each.text] == [group]
    for each in (card, copy):
        assert each.text.endswith("✓ owner: SQLite")
        assert each.buttons == {}


async def test_a_reply_to_a_closed_card_is_refused_and_reaches_no_model(rig):
    await press(rig, OWNER, card := await asked(rig), "Skip")
    assert "closed already" in (await rig.reply("SQLite", reply_to=card)).text
    assert len(rig.model.requests) == 2


async def test_a_plain_message_in_private_does_not_answer_a_question_from_elsewhere(rig):
    card = await asked(rig, place=rig.chat.group())
    await rig.pass_time(20)
    assert (await rig.reply("SQLite")).text == "echo: SQLite"
    assert card.buttons


async def test_a_plain_message_does_not_answer_once_the_agent_has_moved_on(rig):
    card = await asked(rig, timeout=0)
    assert (await rig.reply("SQLite")).text == "echo: SQLite"
    assert card.buttons


async def test_only_the_asked_persons_plain_text_answers_a_blocked_agent(rig):
    card = await asked(rig, person=USER, place=(group := rig.chat.group()))
    await rig.ask("hello", OTHER, group)
    await rig.ask("/queue later", USER, group)
    await rig.ask("/status", USER, group)
    assert card.buttons
    await rig.ask("DuckDB", USER, group)
    assert card.text.endswith("✓ user: DuckDB")


async def test_plain_text_does_not_answer_a_conversation_behind_the_current_one(rig):
    card = await asked(rig)
    await rig.ask("/new")
    assert (await rig.reply("SQLite")).text == "echo: SQLite"
    assert card.buttons


async def test_plain_text_answers_a_subagent_that_holds_up_the_turn(rig):
    delegate = Say(calls=[call("subagent", description="Naming", prompt="find out")])
    rig.model.script = script(delegate=delegate, find_out=asks(NAME))
    assert "delegate › Naming" in (await rig.reply("delegate")).text
    assert '"custom": "Ada"' in (await rig.reply("Ada")).text


async def test_others_answer_only_in_the_asking_place(rig):
    card = await asked(rig, person=USER, place=(group := rig.chat.group()))
    copy = await rig.reply("/pending", USER, Place("chat", "g1", "topic"))
    for person in (OTHER, OWNER):
        assert "no question 1" in await press(rig, person, copy, "SQLite")
        assert "no question 1" in (await rig.reply("/answer 1 SQLite", person)).text
        assert "no question 1" in (await rig.reply("SQLite", person, copy.place, reply_to=copy)).text
    await rig.ask("SQLite", OTHER, group, reply_to=card)
    assert answers(rig) == [{"id": "db", "selected": ["SQLite"]}]
    assert copy.text.endswith("✓ other: SQLite")


async def test_answers_carry_a_button_while_questions_wait_elsewhere(rig):
    await asked(rig, place=rig.chat.group())
    await asked(rig, place=rig.chat.group(2))
    await asked(rig, timeout=0)
    assert (await rig.reply("hello", USER)).buttons == {}
    await press(rig, OWNER, await rig.reply("hello"), "2 waiting")
    assert numbers(rig.chat.seen[-3:]) == [1, 2, 3]
    await rig.ask("/answer 1 SQLite")
    assert list((await rig.reply("hello")).buttons) == ["1 waiting"]
    await rig.ask("/answer 2 SQLite")
    assert (await rig.reply("hello")).buttons == {}


async def test_a_question_behind_the_current_conversation_counts_as_elsewhere(rig):
    await asked(rig)
    await rig.ask("/new")
    assert "1 waiting" in (await rig.reply("hello")).buttons
    assert "1 waiting" in (await rig.reply("/single-turn what is QUIC?")).buttons

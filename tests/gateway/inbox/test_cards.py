"""What a card shows, and each way of answering on it."""

import pytest

from tests.fakes.model import Say, call
from tests.gateway.inbox.asking import DATABASE, NAME, TOPPINGS, answers, asked, asks, press
from tests.rig import OWNER, script


@pytest.fixture(autouse=True)
async def started(rig):
    await rig.start()


async def test_a_card_shows_the_whole_question(rig):
    label = "a label that is far longer than any button can show " * 3 + "end"
    card = await asked(rig, DATABASE | {"header": "Storage", "options": [*DATABASE["options"], label]})
    assert card.text == (
        "**Question #1**\n\n**Storage**\nWhich database?\n\n"
        f"1. Postgres — needs a server\n2. SQLite\n3. {label}"
    )
    assert list(card.buttons) == ["1. Postgres", "2. SQLite", f"3. {label}", "Type an answer", "Skip"]


async def test_the_models_words_are_not_markup(rig):
    card = await asked(rig, {"id": "x", "question": "**a** [b](c)", "options": ["`d`"]})
    assert r"\*\*a\*\* \[b\]" in card.text
    assert r"\`d\`" in card.text


async def test_a_press_is_handled_while_the_turn_is_blocked_on_it(rig):
    card = await asked(rig)
    assert len(rig.model.requests) == 1
    assert await press(rig, OWNER, card, "SQLite") == ""
    assert rig.model.requests[-1].messages[-1]["role"] == "tool"
    assert answers(rig) == [{"id": "db", "selected": ["SQLite"]}]
    assert card.text == "**Question #1**\n\nWhich database?\n✓ owner: SQLite"
    assert card.buttons == {}


async def test_skipping_selects_nothing(rig):
    await press(rig, OWNER, card := await asked(rig), "Skip")
    assert answers(rig) == [{"id": "db", "selected": [], "skipped": True}]
    assert "owner skipped" in card.text


async def test_toggles_count_only_once_done_is_pressed(rig):
    card = await asked(rig, TOPPINGS)
    assert "at least one" in await press(rig, OWNER, card, "Done")
    for label in ("Kale", "Egg", "Ham", "Egg"):
        await press(rig, OWNER, card, label)
    assert list(card.buttons)[:3] == ["☑ Ham", "☐ Egg", "☑ Kale"]
    assert len(rig.model.requests) == 1
    await press(rig, OWNER, card, "Done")
    assert answers(rig) == [{"id": "top", "selected": ["Ham", "Kale"]}]


async def test_typed_text_goes_along_with_the_toggles(rig):
    await press(rig, OWNER, await asked(rig, TOPPINGS), "Egg")
    await rig.ask("and olives")
    assert answers(rig) == [{"id": "top", "selected": ["Egg"], "custom": "and olives"}]


async def test_a_multi_select_is_a_menu_where_there_are_menus(rig):
    card = await asked(rig, TOPPINGS, place=rig.guild.group())
    assert (card.options, list(card.buttons)) == (["Ham", "Egg", "Kale"], ["Done", "Type an answer", "Skip"])
    for chosen in ((0, 1), (1, 2)):
        await press(rig, OWNER, card, forged_id=rig.guild.menus[card.id].id, chosen=chosen)
    assert rig.guild.menus[card.id].chosen == (1, 2)
    await press(rig, OWNER, card, "Done")
    assert answers(rig) == [{"id": "top", "selected": ["Egg", "Kale"]}]
    assert card.options == []


async def test_a_long_list_is_a_menu_that_takes_exactly_one(rig):
    card = await asked(rig, NAME | {"options": list("abcdef")}, place=rig.guild.group())
    menu = rig.guild.menus[card.id]
    for wrong in (None, (), (0, 1), (6,), (-1,)):
        assert "no longer works" in await press(rig, OWNER, card, forged_id=menu.id, chosen=wrong)
    await press(rig, OWNER, card, forged_id=menu.id, chosen=(5,))
    assert answers(rig) == [{"id": "name", "selected": ["f"]}]


async def test_several_questions_are_stepped_through_on_one_card(rig):
    card = await asked(rig, DATABASE, TOPPINGS, NAME)
    first_step = card.buttons["Postgres"]
    assert "(1/3) Which database?" in card.text
    await press(rig, OWNER, card, "Postgres")
    assert "✓ owner: Postgres\n\n(2/3) Which toppings?" in card.text
    assert "no longer works" in await press(rig, OWNER, card, forged_id=first_step)
    await press(rig, OWNER, card, "Skip")
    assert rig.chat.seen == [card]
    await rig.ask("Ada")
    assert answers(rig) == [
        {"id": "db", "selected": ["Postgres"]},
        {"id": "top", "selected": [], "skipped": True},
        {"id": "name", "selected": [], "custom": "Ada"},
    ]


async def test_free_text_comes_as_a_reply_to_a_prompt(rig):
    card = await asked(rig, place=(group := rig.chat.group()), timeout=0)
    await press(rig, OWNER, card, "Type")
    await rig.ask("DuckDB", place=group, reply_to=await rig.chat.shown(group, "your answer to #1"))
    assert answers(rig) == [{"id": "db", "selected": [], "custom": "DuckDB"}]


async def test_free_text_comes_with_the_press_where_the_platform_can_ask(rig):
    await press(rig, OWNER, await asked(rig, place=rig.guild.group()), "Type", text=" DuckDB\n")
    assert answers(rig) == [{"id": "db", "selected": [], "custom": "DuckDB"}]


WORKERS = {"id": "n", "question": "How many workers?", "options": ["2", "4", "8"]}


@pytest.mark.parametrize(
    ("question", "typed", "selected", "custom"),
    [
        (DATABASE, "1 “sqlite”", ["SQLite"], None),
        (DATABASE, "#1: 2", ["SQLite"], None),
        (DATABASE, "＃１：用 DuckDB", [], "用 DuckDB"),
        (DATABASE, "1. two\nlines", [], "two\nlines"),
        (DATABASE, "1 3", [], "3"),
        (DATABASE, "1 1, 2", [], "1, 2"),
        (NAME, "1 .env", [], ".env"),
        (NAME, "1 ../up", [], "../up"),
        (WORKERS, "1 2", ["2"], None),
        (WORKERS, "1 3", [], "3"),
        (TOPPINGS, "1 3, ham", ["Ham", "Kale"], None),
        (TOPPINGS, "1 ham, olives", [], "ham, olives"),
    ],
)
async def test_an_answer_as_people_type_it(rig, question, typed, selected, custom):
    await asked(rig, question)
    await rig.ask(f"/answer {typed}")
    (answer,) = answers(rig)
    assert (answer["selected"], answer.get("custom")) == (selected, custom)


@pytest.mark.parametrize("typed", ["1", "12", "1.5", "SQLite", "9" * 30 + " yes"])
async def test_answer_needs_a_number_and_words(rig, typed):
    card = await asked(rig)
    assert "Give the question's number" in (await rig.reply(f"/answer {typed}")).text
    assert card.buttons


async def test_a_card_of_several_messages_shrinks_with_its_text(rig):
    card = await asked(rig, NAME | {"options": [{"label": x, "description": x * 1000} for x in "abcde"]})
    assert len(rig.chat.messages(card.place)) == 2
    await press(rig, OWNER, card, "Skip")
    shown, _answer = rig.chat.messages(card.place)
    assert (shown.text, shown.buttons) == ("**Question #1**\n\nWhat name?\n✓ owner skipped this.", {})


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Say(calls=[call("ask_user_question", questions=[])]), "questions"),
        (asks(NAME, NAME), "same id"),
        (asks(NAME | {"question": " "}), "question"),
        (asks(NAME | {"options": list(map(str, range(21)))}), "at most 20"),
        (asks(NAME, timeout="soon"), "timeout"),
    ],
)
async def test_a_broken_call_shows_no_card_and_tells_the_model_why(rig, reply, cause):
    rig.model.script = script(migrate=reply)
    (shown,) = await rig.ask("migrate")
    assert shown.text.startswith("echo: Error")
    assert cause in shown.text


async def test_long_options_that_differ_only_at_the_end_get_numbered_buttons(rig):
    await rig.start()
    card = await asked(rig, NAME | {"options": ["x" * 119 + "a", "x" * 119 + "b"]})
    assert [label[:4] for label in card.buttons][:2] == ["1. x", "2. x"]

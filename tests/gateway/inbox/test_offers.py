"""An obvious answer that was not sent as a reply."""

from dataclasses import replace

from tests.gateway.inbox.asking import NAME, answers, asked, asks, press, wait_out
from tests.rig import OWNER, script


def offers(shown):
    return [each for each in shown if "Was it your answer" in each.text]


async def test_words_under_the_only_card_go_to_the_agent_and_one_press_makes_them_the_answer(rig):
    await rig.start()
    await asked(rig, NAME)
    await wait_out(rig)
    await rig.start()
    (offer,) = offers(await rig.ask("EUR"))
    assert rig.model.requests[-1].last.endswith("EUR")
    assert not offers(await rig.ask("something else"))
    assert "is taken" in await press(rig, OWNER, offer, "EUR")
    assert answers(rig) == [{"id": "name", "selected": [], "custom": "EUR"}]
    assert not offers(await rig.ask("USD"))


async def test_an_option_is_offered_later_too_and_under_a_copy(rig):
    await rig.start()
    await asked(rig, place=rig.chat.group(), timeout=-1)
    assert not offers(await rig.ask("SQLite"))
    await rig.ask("/pending")
    await rig.ask("let me think")
    (offer,) = offers(await rig.ask("sqlite"))
    await press(rig, OWNER, offer, "sqlite")
    assert answers(rig)[0]["selected"] == ["SQLite"]


async def test_under_two_cards_nothing_is_obvious(rig):
    await rig.start()
    for number in (1, 2):
        await asked(rig, place=rig.chat.group(number), timeout=-1)
    await rig.ask("/pending")
    assert not offers(await rig.ask("SQLite"))


async def test_a_bare_number_answers_a_threads_only_card_unless_later_choices_stand_under_it(rig):
    rig.guild.capabilities = replace(rig.guild.capabilities, buttons=False, menus=False, command_prefix="!")
    await rig.start()
    rig.model.script = script(migrate=lambda _: asks(timeout=-1))
    await rig.ask("!task migrate", place=rig.guild.group())
    thread = rig.guild.threads[-1]
    await rig.ask("!2", place=thread, mention=False)
    assert answers(rig)[0]["selected"] == ["SQLite"]
    await rig.ask("migrate", place=thread)
    await rig.ask("!help", place=thread)
    assert "as a reply" in (await rig.reply("!1", place=thread, mention=False)).text

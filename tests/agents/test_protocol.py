"""The corners of the protocol that real agents use, and the tokens that they report."""

import pytest

from core.agents.acp.usage import reported
from core.model.types import Usage
from tests.agents.outside import begin, decide, shown, until
from tests.rig import OWNER, USER


async def spent(rig):
    policy = rig.gateway.assembly.parts.engine.policy
    return (await rig.read(lambda tx: policy.spending.spent(tx, rig.chat.account(OWNER)))).tokens


@pytest.mark.parametrize("what", ["approval", "form", "hastily"])
async def test_a_withdrawn_request_loses_its_buttons_while_the_turn_goes_on(rig, what):
    await begin(rig)
    await rig.chat.say(OWNER, rig.chat.dm(OWNER), f"do: withdraw {what}")
    if what != "hastily":
        card = await shown(rig, "Who?" if what == "form" else "touch made")
        assert card.buttons
        (rig.workspace() / "impatient").touch()
        await until(lambda: not card.buttons)
    await until((rig.workspace() / "withdrawn").exists)
    assert not await rig.read(lambda tx: tx.questions.opened_by(rig.chat.account(OWNER)))
    (rig.workspace() / "go").touch()
    await shown(rig, "done, and was told")


async def test_half_an_emoji_loses_neither_a_request_nor_an_answer(rig):
    await begin(rig)
    card = await rig.reply("do: halve")
    assert "echo \ufffd" in card.text
    assert (await decide(rig, card, "Allow once")).text == "cut \ufffd True"


async def test_stray_lines_do_not_add_up_across_turns(rig):
    await begin(rig)
    assert [(await rig.reply("do: chatter")).text for _ in range(3)] == ["chattered"] * 3


async def test_its_tokens_count_towards_a_cap_which_keeps_the_next_turn_from_it(rig):
    await begin(rig, settings={"daily_tokens_overall": 1000})
    for total in (600, 1200):
        assert "spent" in [each.text for each in await rig.ask("do: spend 600")]
        assert await spent(rig) == total
    assert "1,000" in (await rig.reply("do: spend 600")).text
    assert await spent(rig) == 1200


async def test_the_tokens_of_a_stopped_turn_count(rig):
    await begin(rig)
    await rig.chat.say(OWNER, rig.chat.dm(OWNER), "do: squander 700")
    await until((rig.workspace() / "hanging").exists)
    await rig.ask("/stop")
    await rig.ask("do: spend 100")
    assert await spent(rig) == 800


def counts(**tokens):
    return {"usage": {f"{name}Tokens": number for name, number in tokens.items()}}


@pytest.mark.parametrize(
    ("result", "usage"),
    [
        (
            counts(input=100, output=40, thought=7, cachedRead=11, cachedWrite=13, total=171),
            Usage(124, 11, 47, 13),
        ),
        (counts(input=20, cachedRead=80, output=10, thought=5, total=110), Usage(100, 80, 10)),
        (counts(input=100, cachedRead=80, output=10, total=110), Usage(100, 80, 10)),
        (counts(input=5, output=2, cachedRead=None), Usage(5, 0, 2)),
        ({"_meta": {"quota": {"token_count": {"input_tokens": 9, "output_tokens": 3}}}}, Usage(9, 0, 3)),
        (counts(input=-5, output="many"), None),
        ({"usage": 7}, None),
    ],
)
def test_each_token_is_counted_once(result, usage):
    assert reported(result) == usage


async def test_its_tokens_count_towards_a_users_default_cap(rig):
    await begin(rig, allow=["users"])
    await rig.ask("/agent coder", USER)
    await rig.ask("do: spend 10000000", USER)
    assert "has reached the daily cap" in rig.chat.messages(rig.chat.dm(OWNER))[-1].text
    assert "10,000,000 of 10,000,000" in (await rig.reply("do: spend 1", USER)).text

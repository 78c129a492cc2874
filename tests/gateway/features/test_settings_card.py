"""`/settings`."""

import pytest

from tests.core.engine.driving import need_sandbox
from tests.gateway.inbox.asking import press
from tests.rig import OWNER, USER


async def follow(rig, label):
    await press(rig, USER, card := await rig.reply("/settings", USER), label)
    return rig.chat.messages(card.place)[-1]


async def test_each_setting_is_changed_from_the_card(rig):
    await rig.start()
    for label, typed in (("Time zone", "Paris"), ("Pings", "off"), ("Git", "Ann Lee <ann@example.org>")):
        await rig.ask(typed, USER, reply_to=await follow(rig, label))
    card = (await rig.reply("/settings", USER)).text
    assert all(each in card for each in ("Europe/Paris", "no pings", "Ann Lee", "ann@example.org"))
    assert "ann@" not in (await rig.reply("/settings", USER, rig.chat.group())).text
    await press(rig, USER, await follow(rig, "Language"), "中文")
    assert "语言：中文" in (await rig.reply("/settings", USER)).text


@pytest.mark.parametrize("typed", ["git ann@example.org", "Ann", "Ann <a b@c>", "A\x07 a@b.c", "... a@b.c"])
async def test_what_is_no_identity_is_refused(rig, typed):
    await rig.start()
    assert "to name your commits" in (await rig.reply(f"/settings {typed}")).text


@pytest.mark.parametrize("person", [OWNER, USER])
async def test_commits_carry_the_chosen_identity_also_after_a_restart(rig, person):
    async def author():
        await rig.ask("/run git var GIT_AUTHOR_IDENT", person)
        return rig.chat.messages(rig.chat.dm(person))[-1].text

    await need_sandbox()
    await rig.start()
    assert "ann@" not in await author()
    await rig.ask("/settings git Ann O'Lee ann@example.org", person)
    assert "Ann O'Lee <ann@example.org>" in await author()
    await rig.start()
    assert "Ann O'Lee <ann@example.org>" in await author()
    await rig.ask("/settings git off", person)
    assert "ann@" not in await author()

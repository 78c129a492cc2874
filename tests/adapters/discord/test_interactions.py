import asyncio
from dataclasses import replace

import pytest

from adapters.contract import Button, Gone, Menu, Outgoing, Sender
from tests.fakes.discord.world import GUILD

CARD = Outgoing(
    body="Which?",
    buttons=((Button("q:1:yes", "Yes"), Button("q:1:text", "Type an answer " * 9, wants_text=True)),),
    menu=Menu("q:1:menu", "Pick", ("red", "green", "blue"), many=True, chosen=(1,)),
)


async def invoke(fake, host, place=None):
    await fake.command(101, place or fake.group(), "pending")
    return (await host.next()).interaction


def personal(text, interaction, **more):
    return Outgoing(body=text, interaction=interaction, personal=True, **more)


async def test_commands_are_published_only_when_they_change(fake, host):
    for _ in range(2):
        async with host.running(fake.adapter()):
            assert len(fake.called("sync_commands")) == 1
    research = fake.commands["single-turn"]
    (option,) = research["options"]
    assert research["description_localizations"]["zh-CN"] == "查一个问题"
    assert (option["name"], option["description"], option["required"]) == (
        "question",
        "What to find out",
        True,
    )
    assert option["description_localizations"]["zh-CN"] == "要查什么"
    assert [each["value"] for each in fake.commands["pure-chat"]["options"][0]["choices"]] == ["on", "off"]
    host.commands.pop()
    async with host.running(fake.adapter()):
        assert list(fake.commands) == ["pending", "single-turn"]


async def test_a_refused_sync_is_tried_at_the_next_start(fake, host):
    fake.throttle("sync_commands", 3600)
    async with host.running(fake.adapter()):
        assert not fake.commands
    async with host.running(fake.adapter()):
        assert "pending" in fake.commands


async def test_a_command_is_acknowledged_while_the_gateway_is_stuck(fake, host, adapter):
    fake.roles[101], fake.locales[101] = [7], "zh-CN"
    host.storing.clear()
    await fake.say(101, fake.group(), "holds up the line")
    await host.until(lambda: host.offered)
    fake.fail("respond")
    command = await fake.command(101, fake.group(), "single-turn", "why?")
    await fake.until(lambda: command.acknowledged)
    assert command.ephemeral
    host.storing.set()
    _, invoked = await host.next(), await host.next()
    assert (invoked.command, invoked.argument, invoked.place) == ("single-turn", "why?", fake.group())
    assert invoked.sender == Sender("101", "Owner", "zh-CN", ("7",), GUILD)
    assert command.token not in repr(invoked)


async def test_personal_replies_are_ephemeral_and_editable_while_the_token_lasts(
    fake, host, adapter, tmp_path
):
    place, interaction = fake.group(), await invoke(fake, host)
    (tmp_path / "a.txt").write_text("a")
    messages = [
        personal("1", interaction, key="1"),
        personal("2", interaction, key="2", file=tmp_path / "a.txt"),
    ]
    first, second, again = await asyncio.gather(
        *(adapter.send(place, each) for each in [*messages, messages[1]])
    )
    assert second == again
    await adapter.edit(place, first, Outgoing(body="one"))
    await adapter.delete(place, second)
    assert [(m.text, m.only_for, m.deleted) for m in fake.seen] == [("one", 101, False), ("2", 101, True)]
    assert fake.seen[1].file == ("a.txt", b"a")
    assert not fake.placeholders()
    fake.advance(901)
    with pytest.raises(Gone):
        await adapter.edit(place, first, Outgoing(body="late"))


@pytest.mark.parametrize("in_dm", [False, True])
async def test_other_replies_are_ordinary_and_remove_the_placeholder(fake, host, adapter, in_dm):
    place = fake.dm(101) if in_dm else fake.group()
    interaction = await invoke(fake, host, place)
    await adapter.send(place, Outgoing(body="answer", key="k", interaction=interaction, personal=in_dm))
    await fake.until(lambda: fake.called("delete_response"))
    assert [(each.text, each.only_for) for each in fake.messages(place)] == [("answer", None)]
    assert fake.called("send")[0].params["nonce"] == "k"
    assert not fake.placeholders()


async def test_an_unanswered_placeholder_goes_and_a_later_reply_stays_private(
    fake, host, adapter, monkeypatch
):
    monkeypatch.setattr("adapters.discord.interactions.PLACEHOLDER_SECONDS", 0)
    interaction = await invoke(fake, host)
    await fake.until(lambda: fake.called("delete_response"))
    assert not fake.placeholders()
    await adapter.send(fake.group(), personal("yours", interaction))
    assert [(each.text, each.only_for) for each in fake.messages(fake.group())] == [("yours", 101)]


@pytest.mark.parametrize("restart", [False, True])
async def test_answers_outlast_the_token_and_personal_ones_go_to_the_dm(fake, host, adapter, restart):
    place, interaction = fake.group(), await invoke(fake, host)
    await fake.until(fake.placeholders)
    fake.advance(0 if restart else 901)
    async with host.running(fake.adapter()) as restarted:
        adapter = restarted if restart else adapter
        sent = await adapter.send(place, personal("secret", interaction))
        await adapter.edit(place, sent, Outgoing(body="secret, edited"))
        await adapter.send(place, Outgoing(body="public", interaction=interaction))
        assert adapter.link(place, sent).endswith(f"/@me/{fake.dm(101).chat}/{fake.seen[0].id}")
    assert [(m.place, m.text) for m in fake.seen] == [(fake.dm(101), "secret, edited"), (place, "public")]


async def test_buttons_menus_and_modals_work_after_a_restart(fake, host):
    async with host.running(fake.adapter()) as adapter:
        sent = await adapter.send(fake.group(), CARD)
    async with host.running(fake.adapter()):
        (card,) = fake.seen
        await fake.press(101, card, "Yes")
        await fake.choose(101, card, "blue", "red")
        await fake.choose(101, card)
        await fake.fill(101, card, "Type", "my own\nwords")
        presses = [await host.next() for _ in range(4)]
        await fake.until(lambda: all(each.acknowledged for each in fake.interactions.values()))
    assert [(each.button, each.chosen, each.text) for each in presses] == [
        ("q:1:yes", None, None),
        ("q:1:menu", (0, 2), None),
        ("q:1:menu", (), None),
        ("q:1:text", None, "my own\nwords"),
    ]
    assert {each.message for each in presses} == {sent}
    assert not fake.placeholders()


async def test_a_press_makes_an_ephemeral_card_editable_again(fake, host):
    async with host.running(fake.adapter()) as adapter:
        sent = await adapter.send(
            fake.group(), replace(CARD, interaction=await invoke(fake, host), personal=True)
        )
    fake.advance(3600)
    async with host.running(fake.adapter()) as adapter:
        await fake.press(101, fake.seen[0], "Yes")
        assert (await host.next()).message == sent
        await adapter.edit(fake.group(), sent, Outgoing(body="Answered"))
    assert (fake.seen[0].text, fake.seen[0].buttons) == ("Answered", {})


async def test_a_toast_is_plain_text_for_the_presser(fake, host, adapter):
    await adapter.send(fake.group(), CARD)
    await fake.press(102, fake.seen[0], "Yes")
    press = await host.next()
    await adapter.toast(press, "")
    await adapter.toast(press, "# Not *yours*, @everyone")
    fake.advance(901)
    await adapter.toast(press, "too late")
    assert fake.toasts == [(102, "# Not *yours*, @everyone")]
    assert (fake.seen[1].only_for, fake.seen[1].pings) == (102, set())


async def test_a_command_from_a_thread_that_the_bot_cannot_read(fake, host):
    thread = await fake.make_thread(101, fake.group(), private=True)
    await fake.archive(thread)
    fake.deny(thread, "view_channel")
    async with host.running(fake.adapter()) as adapter:
        await adapter.send(thread, personal("yours", await invoke(fake, host, thread)))
    assert (host.events[0].place, host.events[0].place.secluded) == (thread, True)
    assert fake.seen[0].only_for == 101


async def test_a_card_is_found_by_its_key_long_after_and_its_buttons_still_work(fake, host):
    async with host.running(adapter := fake.adapter()):
        await fake.command(101, place := fake.group(), "pending")
        await host.next()
        sent = await adapter.send(place, replace(CARD, key="k" * 25))
        await adapter.send(place, replace(CARD, key="other"))
        for _ in range(120):
            fake.show(fake.channels[place.chat], {"content": "later"}, None)
        assert (await adapter.find(place, "k" * 25), await adapter.find(place, "k")) == (sent, "")
        await fake.fill(101, next(each for each in fake.seen if each.id == sent), "Type an answer", "mine")
        pressed = await host.next()
        assert (pressed.button, pressed.text) == ("q:1:text", "mine")
        fake.fail("history", 403, 50001)
        assert await adapter.find(place, "k" * 25) == ""

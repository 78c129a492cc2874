import pytest

from adapters.contract import Gone, Outgoing, Quote, Rejected, Sender, ThreadDeleted
from tests.fakes.discord import BOT, BOT_ROLE
from tests.fakes.discord.world import GUILD


async def test_a_dm_is_private_and_addressed(fake, host, adapter):
    message = await fake.say(101, fake.dm(101), "hello")
    said = await host.next()
    assert (said.place, said.message, said.text, said.addressed) == (fake.dm(101), message, "hello", True)
    assert said.place.private
    assert said.sender == Sender("101", "Owner")
    assert await adapter.open_dm("101") == said.place


@pytest.mark.parametrize(
    ("written", "text", "addressed"),
    [
        ("just chatting", "just chatting", False),
        (f"<@{BOT}> hi", "hi", True),
        (f"hi <@!{BOT}>", "hi", True),
        (f"ask <@{BOT}> about it", "ask about it", True),
        (f"<@&{BOT_ROLE}> hi", "hi", True),
        (f"<@{BOT}>", "", True),
        (f"<@{BOT}1> <@&77> @everyone", "@Person9001 @unknown-role @everyone", False),
    ],
)
async def test_mentions_in_a_channel(fake, host, adapter, written, text, addressed):
    fake.roles[102] = [77]
    await fake.say(102, fake.group(), written)
    said = await host.next()
    assert (said.text, said.addressed, said.sender.roles) == (text, addressed, ("77",))
    assert (said.place, said.place.private, said.sender.server) == (fake.group(), False, GUILD)


async def test_a_reply_quotes_and_addresses_only_the_bot(fake, host, adapter):
    ours = await adapter.send(fake.group(), Outgoing(body="an answer"))
    theirs = await fake.say(101, fake.group(), "more", reply_to=ours)
    await fake.say(102, fake.group(), "agreed", reply_to=theirs)
    first, second = await host.next(), await host.next()
    assert (first.addressed, first.quote) == (True, Quote(ours, "Sidegate", "an answer", ours=True))
    assert (second.addressed, second.quote) == (False, Quote(theirs, "Owner", "more"))


async def test_bots_notices_and_nonsense_are_skipped(fake, host, adapter):
    await fake.say(103, fake.group(), "beep", author={"id": "103", "username": "other", "bot": True})
    await fake.say(103, fake.group(), "hook", webhook_id="1")
    await fake.say(103, fake.group(), "pinned", type=6)
    await fake.say(103, fake.group(), "odd", message_snapshots=[{}])
    await fake.say(103, fake.group(), "real")
    assert (await host.next()).text == "real"


async def test_a_thread_under_a_channel_is_an_offshoot_with_its_anchor(fake, host, adapter):
    starter = await fake.say(102, fake.group(), "the plan")
    thread = await fake.make_thread(101, fake.group(), "On the plan", on=starter)
    await fake.say(101, thread, "why?", mention=True)
    await fake.say(101, thread, "and how?")
    _, first, second = [await host.next() for _ in range(3)]
    assert (first.place.chat, first.place.thread) == (fake.group().chat, starter)
    assert (first.offshoot, first.place.secluded) == (True, False)
    assert first.anchor == second.anchor == Quote(starter, "User", "the plan")
    assert len(fake.called("get_message")) == 1


@pytest.mark.parametrize("private", [False, True])
async def test_a_thread_on_no_message(fake, host, adapter, private):
    await fake.say(101, await fake.make_thread(101, fake.group(), private=private), "hi")
    said = await host.next()
    assert (said.offshoot, said.anchor, said.place.secluded) == (True, None, private)


async def test_a_forum_post_has_a_life_of_its_own(fake, host, adapter):
    post = await fake.forum_post(101, "A bug", "it broke", mention=True)
    said = await host.next()
    assert (said.place, said.offshoot, said.anchor, said.text) == (
        post,
        False,
        None,
        "it broke\n[Post title: A bug]",
    )
    await fake.say(101, post, "again")
    await fake.forum_post(101, "A chat", "/pure-chat on")
    assert [(await host.next()).text for _ in range(2)] == ["again", "/pure-chat on"]


async def test_order_holds_through_a_slow_disk_and_a_failing_lookup(fake, host, adapter):
    thread = await fake.make_thread(101, fake.group())
    fake.fail("get_message", times=2)
    host.storing.clear()
    places = [fake.dm(101), thread, fake.group()] * 20
    for number, place in enumerate(places):
        await fake.say(101, place, str(number))
    await host.until(lambda: host.offered)
    host.storing.set()
    assert [(await host.next()).text for _ in places] == list(map(str, range(60)))


async def test_a_deleted_thread_is_reported(fake, host, adapter):
    thread = await adapter.open_thread(fake.group(), "Side", "k")
    await fake.delete_thread(thread)
    event = await host.next()
    assert (type(event), event.place) == (ThreadDeleted, thread)
    with pytest.raises(Gone):
        await adapter.send(thread, Outgoing(body="late"))
    assert fake.seen == []


async def test_attachments_download_also_when_expired_or_after_a_restart(fake, host, tmp_path):
    files = [("a.png", b"png"), ("voice-message.ogg", b"ogg"), ("b.svg", b"svg")]
    async with host.running(fake.adapter()) as adapter:
        await fake.say(101, fake.dm(101), "", files=files)
        image, voice, other = attachments = (await host.next()).attachments
        assert [(each.kind, each.size) for each in attachments] == [("image", 3), ("voice", 3), ("file", 3)]
        await adapter.download(image, tmp_path / "0", 3)
        assert not fake.called("get_message")
        fake.url_epoch += 1
        await adapter.download(voice, tmp_path / "1", 3)
    async with host.running(fake.adapter()) as adapter:
        await adapter.download(other, tmp_path / "2", 3)
    assert [(tmp_path / name).read_bytes() for name in "012"] == [b"png", b"ogg", b"svg"]


async def test_a_download_past_the_limit_leaves_no_file(fake, host, adapter, tmp_path):
    await fake.say(101, fake.dm(101), "", files=[("big.bin", b"x" * 1001)])
    with pytest.raises(Rejected, match="1,000 bytes"):
        await adapter.download((await host.next()).attachments[0], tmp_path / "big", 1000)
    assert not (tmp_path / "big").exists()


async def test_a_reply_to_a_message_that_has_been_deleted_still_names_it(fake, host, adapter):
    sent = await adapter.send(place := fake.dm(101), Outgoing(body=adapter.split("Working")[0]))
    await adapter.delete(place, sent)
    await fake.say(101, place, "how far?", reply_to=sent)
    quote = (await host.next()).quote
    assert (quote.message, quote.text) == (sent, "")

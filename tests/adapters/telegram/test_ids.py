"""After a token is swapped, nothing of the new bot's is mistaken for the old one's."""

import pytest

from adapters.contract import Gone, Outgoing, Rejected
from adapters.telegram.format import split
from tests.fakes.telegram import BOT

SECOND = BOT | {"id": 7000000002, "username": "second_bot"}


def out(text, **options):
    return Outgoing(body=split(text)[0], **options)


@pytest.mark.parametrize("kind", ["dm", "plain_group", "group"])
async def test_the_old_bots_messages_are_gone_and_the_new_ones_work(telegram, host, kind):
    place, shared = getattr(telegram, kind)(101), kind == "group"
    async with host.running(telegram.adapter()) as adapter:
        card = await adapter.send(place, out("Old card"))
    assert (card, host.memory["first_bot"]) == ("2", str(BOT["id"]))
    telegram.swap_bot(SECOND)
    async with host.running(telegram.adapter()) as adapter:
        sent = await adapter.send(place, out("Help", reply_to=card))
        old, new = telegram.seen
        assert (sent, new.reply_to) == (new.id, card if shared else None) and sent != card
        with pytest.raises(Gone, match="another bot"):
            await adapter.edit(place, card, out("Answered"))
        await adapter.delete(place, card)
        assert [(each.text, each.deleted) for each in (old, new)] == [("Old card", False), ("Help", False)]
        reply = await telegram.say(101, place, "thanks", reply_to=sent)
        await telegram.press(101, new, "", forged_id="a")
        said, press = await host.next(), await host.next()
        assert (said.message, said.quote.message, said.quote.ours, press.message) == (reply, sent, True, sent)
        await adapter.edit(place, sent, out("More help"))
        await adapter.send(place, out("Welcome", reply_to=reply))
        assert (new.text, telegram.seen[-1].reply_to) == ("More help", reply)
    telegram.swap_bot(BOT)
    async with host.running(telegram.adapter()) as adapter:
        with pytest.raises(Gone, match="another bot"):
            await adapter.edit(place, sent, out("Not mine"))


async def test_in_a_supergroup_a_message_and_a_topic_keep_their_ids(telegram, host):
    async with host.running(telegram.adapter()) as adapter:
        topic = await adapter.open_thread(telegram.group(), "Side", "key")
        earlier = [await adapter.send(topic, out("Card")), await telegram.say(102, topic, "hello")]
        await host.next()
    telegram.swap_bot(SECOND)
    async with host.running(telegram.adapter()):
        for message in earlier:
            await telegram.say(101, topic, "about this", reply_to=message)
            said = await host.next()
            assert (said.place, said.quote.message, said.quote.ours) == (topic, message, False)


async def test_private_topics_and_files_belong_to_one_bot(telegram, host, tmp_path):
    async def topic_and_file(adapter, content):
        topic = await adapter.open_thread(telegram.dm(101), "Side", "key")
        await telegram.say(101, topic, "", files=[("a.txt", content)])
        said = await host.next()
        assert said.place == topic
        return topic, said.attachments[0]

    async with host.running(telegram.adapter()) as adapter:
        old_topic, old_file = await topic_and_file(adapter, b"old")
    telegram.swap_bot(SECOND)
    async with host.running(telegram.adapter()) as adapter:
        topic, file = await topic_and_file(adapter, b"new")
        with pytest.raises(Gone, match="another bot"):
            await adapter.send(old_topic, out("Old side chat"))
        with pytest.raises(Rejected, match="another bot"):
            await adapter.download(old_file, tmp_path / "a", 10)
        await adapter.send(topic, out("New side chat"))
        await adapter.download(file, tmp_path / "a", 10)
    assert [each.text for each in telegram.messages(topic)] == ["New side chat"]
    assert (tmp_path / "a").read_bytes() == b"new"

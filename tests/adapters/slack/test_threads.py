"""Which threads are places, and which hold replies."""

import pytest

from adapters.contract import Gone, Sender, ThreadDeleted
from adapters.slack import threads
from tests.fakes.host import RecordingHost

ANN, BOB = 101, 102


@pytest.mark.parametrize("chat", ["group", "private_channel"])
async def test_a_thread_under_a_persons_message_is_an_offshoot(fake, host, adapter, chat):
    channel = getattr(fake, chat)()
    thread = fake.thread(channel, await fake.say(BOB, channel, "Friday is a holiday"))
    await fake.say(ANN, thread, "Is it?")
    _, said = await host.next(), await host.next()
    assert (said.place, said.offshoot, said.addressed, said.place.private) == (thread, True, False, False)
    assert (said.anchor.author, said.anchor.text, said.quote) == ("User", "Friday is a holiday", None)


async def test_the_answer_to_a_reply_joins_its_thread_unless_it_needs_one_of_its_own(fake, host, send):
    channel = fake.group()
    research = await send(channel, "Findings", label="Research")
    await fake.say(ANN, channel, "More", reply_to=research)
    reply = await host.next()
    assert (reply.place, reply.offshoot, reply.quote.text) == (channel, False, "Research\nFindings")
    await send(channel, "More findings", label="Research", reply_to=reply.message)
    await send(channel, "Another kind", label="Side chat", reply_to=reply.message)
    await send(channel, "A prompt", label="Research", reply_to=reply.message, wants_reply=True)
    assert [each.reply_to for each in fake.messages(channel)] == [None, research, None, None]


async def test_a_reply_to_a_deleted_message_still_names_it(fake, host, adapter, send):
    card = await send(fake.group(), "A card")
    await fake.say(ANN, fake.group(), "first", reply_to=card)
    await host.next()
    await adapter.delete(fake.group(), card)
    async with (successor := RecordingHost()).running(fake.adapter()):
        await fake.say(ANN, fake.group(), "second", reply_to=card)
        said = await successor.until(lambda: [each for each in successor.events if each.text == "second"])
    assert (said[0].place, said[0].quote.message, said[0].quote.ours) == (fake.group(), card, True)


async def test_a_thread_hangs_from_the_command_where_it_can_and_is_known_after_a_restart(fake, host, adapter):
    chat = fake.dm(ANN)
    command = await fake.say(ANN, chat, "!side why")
    on_command = await adapter.open_thread(chat, "why", "key", command)
    assert (on_command, on_command.private, fake.seen) == (fake.thread(chat, command), True, [])
    titled = await adapter.open_thread(chat, "<!here> why", "key", await fake.say(ANN, on_command, "nested"))
    assert [(each.id, each.text, each.pings) for each in fake.seen] == [(titled.thread, "<!here> why", set())]
    async with (successor := RecordingHost()).running(fake.adapter()):
        await fake.say(ANN, titled, "inside")
        said = await successor.until(lambda: [each for each in successor.events if each.text == "inside"])
    assert (said[0].place, said[0].quote, said[0].anchor) == (titled, None, None)


async def test_in_a_thread_the_next_words_of_the_person_asked_answer_a_prompt(fake, host, adapter, send):
    thread = await adapter.open_thread(fake.group(), "A task", "key")
    prompt = await send(thread, "About what?", wants_reply=True, mention=Sender("U101", "Ann"))
    for person in (BOB, ANN, ANN):
        await fake.say(person, thread, "words")
    quotes = [(await host.next()).quote for _ in range(3)]
    assert [each and each.message for each in quotes] == [None, prompt, None]


async def test_a_prompt_left_unanswered_takes_no_later_message(fake, host, adapter, send, monkeypatch):
    monkeypatch.setattr(threads, "PROMPT_SECONDS", 0)
    thread = await adapter.open_thread(fake.group(), "A task", "key")
    await send(thread, "Which command?", wants_reply=True)
    await fake.say(ANN, thread, "rm is what I would use")
    assert (await host.next()).quote is None


async def test_a_prompt_in_a_thread_outlives_a_restart(fake, host, adapter, send):
    thread = await adapter.open_thread(fake.group(), "A task", "key")
    prompt = await send(thread, "About what?", wants_reply=True)
    (successor := RecordingHost()).memory = dict(host.memory)
    host.storing.clear()
    async with successor.running(fake.adapter()):
        await fake.say(ANN, thread, "words")
        assert (await successor.next()).quote.message == prompt


async def test_forwarding_the_bots_message_within_its_chat_is_a_reply(fake, host, adapter, send):
    thread = await adapter.open_thread(fake.group(), "A task", "key")
    card = await send(thread, "Which **colour**?")
    await fake.say(ANN, thread, "red", reply_to=card)
    await fake.say(ANN, fake.dm(ANN), "look", attachments=[fake.share(thread, card)])
    heard = {each.text: each for each in (await host.next(), await host.next())}
    assert (heard["red"].quote.message, heard["red"].forwards) == (card, ())
    (forward,) = heard["look"].forwards
    assert (heard["look"].quote, forward.text, forward.ours) == (None, "Which colour?", True)


async def test_a_deleted_thread_is_reported_and_leaves_nothing_in_the_channel(fake, host, adapter, send):
    thread = await adapter.open_thread(fake.group(), "A side chat", "key")
    await send(thread, "inside")
    await fake.delete_thread(thread)
    deleted = await host.next()
    assert isinstance(deleted, ThreadDeleted) and deleted.place == thread
    with pytest.raises(Gone):
        await send(thread, "too late")
    assert fake.messages(fake.group()) == []

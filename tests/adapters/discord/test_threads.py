import asyncio

import pytest

from adapters.contract import Forbidden, Outgoing, RetryAfter, Unavailable, Unsupported


async def test_a_long_throttle_is_not_waited_out(fake, adapter):
    fake.throttle("create_thread", 120)
    with pytest.raises(RetryAfter) as caught:
        await adapter.open_thread(fake.group(), "Side", "k")
    assert (caught.value.seconds, fake.threads) == (120, [])
    await adapter.send(fake.group(), Outgoing(body="the reply chain goes on"))
    assert [await adapter.open_thread(fake.group(), "Side", "k")] == fake.threads


@pytest.mark.parametrize("on_message", [False, True])
@pytest.mark.parametrize("lost", [False, True])
async def test_one_key_gives_one_thread_across_a_restart(fake, host, on_message, lost):
    message = await fake.say(101, fake.group(), "/side why") if on_message else ""
    request = (fake.group(), " why\n" + "长" * 200, "k", message)
    async with host.running(fake.adapter()) as adapter:
        fake.lose_response("create_thread", times=int(lost))
        (first,) = await asyncio.gather(adapter.open_thread(*request), return_exceptions=True)
        assert isinstance(first, Unavailable) == lost
    async with host.running(fake.adapter()) as adapter:
        assert [await adapter.open_thread(*request)] == fake.threads
    assert not fake.threads[0].secluded
    assert "why" not in str(host.memory)


async def test_a_retry_takes_no_other_thread_of_the_same_name(fake, adapter):
    fake.fail("create_thread")
    with pytest.raises(Unavailable):
        await adapter.open_thread(fake.group(), "Side", "a")
    await fake.make_thread(101, fake.group(), "Side")
    opened = await asyncio.gather(*(adapter.open_thread(fake.group(), "Side", key) for key in "bac"))
    assert len(set(opened)) == 3
    assert set(opened) == set(fake.threads)


async def test_threads_open_from_a_thread_a_deleted_message_and_announcements(fake, adapter):
    inside = await fake.make_thread(101, fake.group())
    beside = await adapter.open_thread(inside, "", "a", await fake.say(101, inside, "/side"))
    unhung = await adapter.open_thread(fake.group(), "Side", "b", "12345")
    news = await adapter.open_thread(fake.announcements(), "Side", "c")
    assert fake.threads == [beside, unhung, news]
    assert beside.chat == unhung.chat == fake.group().chat


async def test_places_without_threads(fake, adapter):
    private = await fake.make_thread(101, fake.group(), private=True)
    for place in (fake.dm(101), await fake.forum_post(101, "A bug", "it broke"), private):
        with pytest.raises(Unsupported):
            await adapter.open_thread(place, "Side", "k")


@pytest.mark.parametrize("name", ["Create Public Threads", "Send Messages in Threads"])
async def test_a_missing_permission_is_named_and_leaves_no_thread(fake, host, name):
    fake.granted.remove(name.lower().replace(" ", "_"))
    async with host.running(fake.adapter()) as adapter:
        with pytest.raises(Forbidden, match=f"lacks the {name} permission"):
            await adapter.open_thread(fake.group(), "Side", "k")
    assert fake.threads == []


async def test_a_closed_thread_can_be_edited_in_and_written_in(fake, host, adapter):
    thread = await adapter.open_thread(fake.group(), "Side", "k")
    card = await adapter.send(thread, Outgoing(body="open"))
    await adapter.close_thread(thread)
    await adapter.close_thread(thread)
    assert fake.closed_threads == [thread]
    await adapter.edit(thread, card, Outgoing(body="answered"))
    assert (fake.seen[0].text, fake.channel(thread).archived) == ("answered", True)
    await fake.say(101, thread, "again")
    said = await host.next()
    assert (said.place, said.offshoot, said.anchor) == (thread, True, None)


async def test_a_locked_thread_says_so(fake, adapter):
    thread = await adapter.open_thread(fake.group(), "Side", "k")
    card = await adapter.send(thread, Outgoing(body="open"))
    await fake.archive(thread, locked=True)
    with pytest.raises(Forbidden, match="locked"):
        await adapter.send(thread, Outgoing(body="x"))
    with pytest.raises(Forbidden, match="locked"):
        await adapter.edit(thread, card, Outgoing(body="x"))


async def test_closing_what_cannot_be_closed_succeeds(fake, adapter):
    theirs, deleted = [await fake.make_thread(101, fake.group()) for _ in range(2)]
    await fake.delete_thread(deleted)
    for place in (theirs, deleted, fake.group()):
        await adapter.close_thread(place)
    assert [call.status for call in fake.called("edit_channel")] == [403, 404]

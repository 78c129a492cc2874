"""People edit their messages, and Telegram reports other changes as edits too."""


async def test_each_version_has_its_own_key_and_time(telegram, host, adapter):
    group = telegram.group()
    message = await telegram.say(101, group, "dinner at 7", mention=True)
    for hour, time in [(8, 2000), (9, 2000), (8, 2001)]:
        await telegram.edit(101, group, message, f"@sidegate_bot dinner at {hour}", edit_date=time)
    first, *edits = [await host.next() for _ in range(4)]
    assert not first.edited
    assert [(each.text[-3:], each.sent_at) for each in edits] == [("t 8", 2000), ("t 9", 2000), ("t 8", 2001)]
    assert all(each.edited and each.addressed and each.message == message for each in edits)


async def test_an_edit_delivered_again_after_a_restart_has_the_same_key(telegram, host):
    message = await telegram.say(101, telegram.dm(101), "dinner at 7")
    for _ in range(2):
        async with host.running(telegram.adapter()):
            await telegram.edit(101, telegram.dm(101), message, "dinner at 8", edit_date=2000)
            await telegram.until(lambda: not telegram.pending)
    assert (len(host.offered), [each.text for each in host.events]) == (3, ["dinner at 7", "dinner at 8"])


async def test_an_edited_caption_keeps_its_photo_and_waits_for_no_album(telegram, host, adapter):
    first, _ = await telegram.album(101, telegram.dm(101), [("a", b"a"), ("b", b"b")], "cats")
    await telegram.edit(101, telegram.dm(101), first, "dogs")
    original, _, edit = [await host.next() for _ in range(3)]
    assert (edit.text, edit.attachments, edit.album) == ("dogs", original.attachments, "")


async def test_changes_that_are_not_the_senders_new_words_make_no_event(telegram, host, adapter):
    dm = telegram.dm(101)
    words = await telegram.say(101, dm, "hello")
    walk = telegram.post(101, dm, **telegram.sample("live_location"))
    game = telegram.post(101, dm, text="Score: 0", via_bot={"id": 5, "is_bot": True, "first_name": "Game"})
    for step in range(1, 20):
        await telegram.edit(101, dm, words, edit_date=step)
        await telegram.edit(101, dm, walk, location={"latitude": step, "longitude": 0})
        await telegram.edit(101, dm, game, f"Score: {step}")
    last = await telegram.say(101, dm, "last")
    assert [(await host.next()).message for _ in range(4)] == [words, walk, game, last]

import pytest

from adapters.contract import (
    Button,
    Forbidden,
    Gone,
    Menu,
    Outgoing,
    Rejected,
    RetryAfter,
    Sender,
    Unavailable,
)

LOUD = "@everyone @here <@&1> <@102>"


async def test_the_last_of_2001_characters_arrives(fake, adapter):
    answer = "x" * 2000 + "!"
    for part in adapter.split(answer):
        await adapter.send(fake.group(), Outgoing(body=part))
    assert "".join(each.text for each in fake.seen) == answer


@pytest.mark.parametrize("escaped", [True, False])
async def test_nobody_is_pinged_by_a_send_an_edit_a_reply_or_a_slash_reply(fake, host, adapter, escaped):
    place, body = fake.group(), adapter.split(LOUD)[0] if escaped else LOUD
    asked = await fake.say(101, place, "hi")
    await adapter.send(place, Outgoing(body=body, reply_to=asked))
    await adapter.edit(place, await adapter.send(place, Outgoing(body="…")), Outgoing(body=body))
    await host.next()
    await fake.command(101, place, "pending")
    interaction = (await host.next()).interaction
    for personal in (True, True, False):
        sent = await adapter.send(place, Outgoing(body=body, interaction=interaction, personal=personal))
        await adapter.edit(place, sent, Outgoing(body=body, label=LOUD))
    assert [(LOUD in each.text, each.pings) for each in fake.seen] == [(True, set())] * 5
    assert fake.seen[0].reply_to == asked


async def test_with_closed_dms_a_mention_reaches_that_person_alone(fake, adapter):
    fake.closed_dms.add(101)
    with pytest.raises(Forbidden, match="direct messages"):
        await adapter.send(await adapter.open_dm("101"), Outgoing(body="A question waits"))
    thread = await adapter.open_thread(fake.group(), "Side", "k")
    await adapter.send(thread, Outgoing(body=f"Look {LOUD}", mention=Sender("101", "Owner")))
    assert [each.pings for each in fake.seen] == [{101}]


async def test_a_lost_response_makes_one_message(fake, adapter):
    fake.lose_response("send")
    with pytest.raises(Unavailable) as caught:
        await adapter.send(fake.group(), Outgoing(body="once", key="k1"))
    assert caught.value.uncertain
    assert [await adapter.send(fake.group(), Outgoing(body="once", key="k1"))] == [m.id for m in fake.seen]


@pytest.mark.parametrize(
    ("status", "code", "error"),
    [
        (500, 0, Unavailable),
        (502, 0, Unavailable),
        (503, 0, Unavailable),
        (401, 0, Unavailable),
        (403, 0, Unavailable),
        (400, 200000, Rejected),
        (400, 40003, RetryAfter),
        (403, 50278, Forbidden),
        (404, 10003, Gone),
        (404, 10004, Gone),
    ],
)
async def test_a_failure_is_one_attempt_and_one_of_our_errors(fake, adapter, status, code, error):
    fake.fail("send", status, code)
    with pytest.raises(error):
        await adapter.send(fake.group(), Outgoing(body="x"))
    assert len(fake.called("send")) == 1


async def test_a_rate_limit_goes_to_the_gateway_without_waiting(fake, adapter):
    fake.throttle("send", 2.5)
    with pytest.raises(RetryAfter) as caught:
        await adapter.send(fake.group(), Outgoing(body="x"))
    assert (caught.value.seconds, len(fake.called("send"))) == (2.5, 1)


async def test_a_request_that_hangs_times_out(fake, adapter, monkeypatch):
    monkeypatch.setattr("adapters.discord.rest.TIMEOUT", 0.01)
    fake.hang("send")
    with pytest.raises(Unavailable, match="in time"):
        await adapter.send(fake.group(), Outgoing(body="x"))


@pytest.mark.parametrize(
    ("permission", "name", "in_thread"),
    [
        ("view_channel", "View Channel", False),
        ("send_messages", "Send Messages", False),
        ("attach_files", "Attach Files", False),
        ("send_messages_in_threads", "Send Messages in Threads", True),
    ],
)
async def test_a_missing_permission_is_named(fake, host, tmp_path, permission, name, in_thread):
    place = await fake.make_thread(101, fake.group()) if in_thread else fake.group()
    (tmp_path / "a").write_text("a")
    async with host.running(fake.adapter()) as adapter:
        fake.deny(place, permission)
        await fake.say(101, fake.dm(101), "follows the change down the socket")
        await host.next()
        with pytest.raises(Forbidden, match=f"lacks the {name} permission"):
            await adapter.send(place, Outgoing(body="x", file=tmp_path / "a"))


async def test_a_reply_that_cannot_be_one_is_sent_plain(fake, adapter):
    gone, kept = [await fake.say(101, fake.group(), "hi") for _ in range(2)]
    await fake.delete_message(fake.group(), gone)
    await adapter.send(fake.group(), Outgoing(body="a", reply_to=gone))
    fake.deny(fake.group(), "read_message_history")
    await adapter.send(fake.group(), Outgoing(body="b", reply_to=kept))
    assert [(each.text, each.reply_to) for each in fake.seen] == [("a", None), ("b", None)]


async def test_edit_and_delete(fake, adapter):
    place = fake.dm(101)
    sent = await adapter.send(place, Outgoing(body="", buttons=((Button("a", "A"),),), quiet=True))
    await adapter.edit(place, sent, Outgoing(body="done", label="a_b_c"))
    (shown,) = fake.seen
    assert (shown.text, shown.buttons, shown.quiet) == ("a_b_c\ndone", {}, True)
    await adapter.delete(place, sent)
    await adapter.delete(place, sent)
    assert shown.deleted
    with pytest.raises(Gone):
        await adapter.edit(place, sent, Outgoing(body="x"))


async def test_a_file_keeps_its_name(fake, adapter, tmp_path):
    path = tmp_path / '报告 "1"\r\nX: y.md'
    with pytest.raises(Rejected, match="can't read"):
        await adapter.send(fake.group(), Outgoing(body="", file=path))
    path.write_bytes(b"text")
    await adapter.send(fake.group(), Outgoing(body="", file=path))
    assert fake.seen[0].file == (path.name, b"text")


@pytest.mark.parametrize(("count", "menu"), [(25, None), (20, Menu("m", "", ("😀" * 200, " ", *"a" * 23)))])
async def test_controls_are_fitted_to_the_limits(fake, adapter, count, menu):
    rows = tuple((Button("same", f"{number} " + "😀" * 90),) for number in range(count))
    await adapter.send(fake.group(), Outgoing(body="x", buttons=rows, menu=menu))
    assert [label.split()[0] for label in fake.seen[0].buttons] == list(map(str, range(count)))
    with pytest.raises(Rejected, match=f"room for {count}"):
        await adapter.send(fake.group(), Outgoing(body="x", buttons=(*rows, rows[0]), menu=menu))


@pytest.mark.parametrize("filler", ["x", "😀"])
async def test_labels_that_differ_only_at_the_end_can_be_told_apart(fake, adapter, filler):
    labels = tuple(f"Use {filler * 115}{last}" for last in "AB")
    buttons = (tuple(Button(label[-1].lower(), label) for label in labels),)
    await adapter.send(fake.group(), Outgoing(body="x", buttons=buttons, menu=Menu("m", "Pick", labels)))
    for shown in (fake.seen[0].buttons, fake.seen[0].options):
        assert [(label[:4], "…" in label, label[-1]) for label in shown] == [
            ("Use ", True, "A"),
            ("Use ", True, "B"),
        ]


async def test_a_preview_is_typing(fake, adapter):
    await adapter.preview(fake.group(), 1, None)
    assert [call.status for call in fake.called("typing")] == [204]


async def test_links(fake, adapter):
    thread = await adapter.open_thread(fake.group(), "Side", "k")
    assert adapter.link(thread) == f"https://discord.com/channels/500/{thread.thread}"
    assert adapter.link(fake.group(), "7") == f"https://discord.com/channels/500/{fake.group().chat}/7"
    assert adapter.link(fake.dm(101), "7") == f"https://discord.com/channels/@me/{fake.dm(101).chat}/7"


async def test_a_bucket_is_used_up_without_waiting_and_never_overdrawn(fake, adapter):
    fake.rate_limits = True
    for _ in range(5):
        await adapter.send(fake.group(), Outgoing(body="x"))
    with pytest.raises(RetryAfter):
        await adapter.send(fake.group(), Outgoing(body="x"))
    await adapter.send(fake.group(2), Outgoing(body="x"))
    assert [call.status for call in fake.called("send")] == [200] * 6


async def test_an_adapter_that_has_stopped_is_unavailable(fake, host):
    async with host.running(fake.adapter()) as adapter:
        pass
    with pytest.raises(Unavailable):
        await adapter.send(fake.group(), Outgoing(body="x"))

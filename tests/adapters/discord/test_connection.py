import asyncio
import contextlib

import pytest
from yarl import URL

from adapters.contract import Misconfigured, Outgoing, ThreadDeleted
from adapters.discord.checks import check


def texts(host):
    return [event.text for event in host.events]


async def heard(fake, host, place):
    """All that was said up to now."""
    await fake.say(101, place, "end")
    await host.until(lambda: any(getattr(event, "text", "") == "end" for event in host.events))
    return texts(host)[:-1]


async def test_a_rejected_token(fake, host):
    with pytest.raises(Misconfigured, match=r"rejected the bot token.*Reset Token") as caught:
        await fake.adapter(token="wrong.secret").run(host)
    assert "wrong.secret" not in str(caught.value)


async def test_a_token_that_is_reset_later(fake, host):
    running = asyncio.create_task(fake.adapter().run(host))
    await host.until(lambda: host.is_connected)
    fake.token = "another"
    fake.cut()
    with pytest.raises(Misconfigured):
        await running


async def test_the_invite_link_asks_for_exactly_what_is_used(fake, host, caplog):
    async with host.running(fake.adapter()):
        assert "client_id=910&scope=bot+applications.commands&permissions=309237746688" in caplog.text


@pytest.mark.parametrize("portal_admits_it", [True, False])
async def test_without_the_content_intent(fake, host, caplog, portal_admits_it):
    fake.content_intent = not portal_admits_it
    fake.before = lambda call: call.method == "gateway" and setattr(fake, "content_intent", False)
    async with host.running(fake.adapter()):
        await fake.close_sockets(4010)
        await host.until(lambda: host.outages and host.is_connected)
        await fake.say(101, fake.group(), "arrives blank")
        await fake.say(101, fake.group(), "a mention", mention=True)
        await fake.command(101, fake.group(), "pending")
        assert ((await host.next()).text, (await host.next()).command) == ("a mention", "pending")
    assert (
        caplog.text.count("Message Content Intent at https://discord.com/developers/applications/910/bot")
        == 1
    )


async def test_down_at_the_start_and_later(fake, host):
    host.places = {fake.dm(101): ""}
    fake.down = True
    async with host.running(fake.adapter(), wait=False) as adapter:
        await host.until(lambda: len(host.outages) > 2)
        assert host.outages[0] == f"Discord at {fake.api_url} answered 502"
        fake.down = False
        await host.until(lambda: host.is_connected)
        fake.down, outages = True, len(host.outages)
        await fake.say(101, fake.dm(101), "meanwhile")
        await host.until(lambda: len(host.outages) > outages + 2)
        fake.down = False
        await host.until(lambda: host.is_connected)
        assert await heard(fake, host, fake.dm(101)) == ["meanwhile"]
        await adapter.send(fake.dm(101), Outgoing(body="back"))


async def test_a_gateway_that_is_down_alone_is_reported(fake, host, caplog, monkeypatch):
    fake.gateway_down = True
    async with host.running(fake.adapter(), wait=False):
        async with asyncio.timeout(20):
            while "Retrying" not in caplog.text:
                await asyncio.sleep(0.005)
        loop = asyncio.get_running_loop()
        monkeypatch.setattr(loop, "time", lambda now=loop.time: now() + 5)  # discord.py pauses so long.
        await host.until(lambda: host.outages)
        assert "can't reach Discord's gateway at ws://127.0.0.1" in host.outages[0]
        fake.gateway_down = False
        await host.until(lambda: host.is_connected)


async def test_a_resume_replays_without_history(fake, host, adapter):
    host.places = {fake.dm(101): ""}
    fake.cut(hold=True)
    await fake.say(101, fake.dm(101), "in the gap")
    await host.until(lambda: not host.is_connected)
    fake.let_in()
    await host.until(lambda: host.is_connected)
    assert await heard(fake, host, fake.dm(101)) == ["in the gap"]
    assert (fake.resumes, len(fake.identifies), fake.called("history")) == (1, 1, [])


async def test_after_a_refused_resume_a_missed_dm_comes_once_and_before_live_ones(fake, host, adapter):
    dm = fake.dm(101)
    host.places = {dm: await fake.say(101, dm, "before")}
    await host.next()
    fake.cut(resumable=False, hold=True)
    await fake.say(101, dm, "in the gap")
    fake.fail("history")
    fake.before = lambda call: call.method == "history" and fake.say(101, dm, "live")
    fake.let_in()
    await host.until(lambda: "live" in texts(host))
    assert await heard(fake, host, dm) == ["before", "in the gap", "live", "live"]
    assert (fake.resumes, len(fake.identifies)) == (0, 2)


async def test_stopping_in_the_middle_of_a_resume(fake, host):
    before = asyncio.all_tasks()
    async with host.running(fake.adapter()):
        fake.cut(hold=True)
        await host.until(lambda: not host.is_connected)
    left = [task.get_coro().__qualname__ for task in asyncio.all_tasks() - before]
    assert [name for name in left if not name.startswith("RequestHandler")] == []


async def test_a_restart_catches_up_in_every_kind_of_place(fake, host):
    fake.roles[102] = [7]
    group, hidden = fake.group(), fake.group(2)
    starter = await fake.say(101, group, "seen")
    thread = await fake.make_thread(101, group, on=starter)
    deleted = await fake.make_thread(101, group)
    host.places = {deleted: "", hidden: "", group: starter, thread: ""}
    await fake.say(102, group, "in the channel", mention=True)
    await fake.say(102, thread, "in the thread")
    await fake.archive(thread)
    await fake.delete_thread(deleted)
    fake.deny(hidden, "view_channel")
    async with host.running(fake.adapter()):
        gone, first, second = [await host.next() for _ in range(3)]
    assert (type(gone), gone.place) == (ThreadDeleted, deleted)
    assert (first.place, first.text, first.addressed) == (group, "in the channel", True)
    assert (second.place, second.offshoot, second.anchor.text) == (thread, True, "seen")
    assert first.sender.roles == second.sender.roles == ("7",)
    assert not first.place.private


@pytest.mark.parametrize("missed", [99, 100, 101, 500, 730])
async def test_catching_up_takes_the_newest_500_in_order(fake, host, missed):
    dm = fake.dm(101)
    host.places = {dm: await fake.say(101, dm, "seen")}
    for number in range(missed):
        await fake.say(101, dm, str(number))
    async with host.running(fake.adapter()):
        await host.next()
        assert await heard(fake, host, dm) == list(map(str, range(missed)))[-500:]


async def test_history_that_keeps_failing_is_put_off_and_not_lost(fake, host, monkeypatch):
    monkeypatch.setattr("adapters.discord.intake.PATIENCE", 0)
    host.places = {fake.dm(101): ""}
    await fake.say(101, fake.dm(101), "missed")
    fake.fail("history", times=5)
    async with host.running(fake.adapter()):
        assert (await host.next()).text == "missed"


async def test_shards_and_the_gateway_address_come_from_discord(fake, host):
    fake.shards = 3
    async with host.running(fake.adapter(gateway_url=None)):
        assert [each["shard"] for each in fake.identifies] == [[0, 3], [1, 3], [2, 3]]
        assert await heard(fake, host, fake.group()) == []


async def test_checks_of_a_sound_bot(fake):
    findings = await check(fake.token, api_url=fake.api_url)
    assert [each.status for each in findings] == ["ok"] * 4
    assert findings[0].detail == f"The bot is sidegate, at {fake.api_url}"
    assert "permissions=309237746688" in findings[-1].detail
    assert not fake.identifies


async def test_checks_name_what_is_missing(fake):
    fake.content_intent, fake.interactions_endpoint_url = False, "https://example.com"
    fake.granted -= {"attach_files", "create_public_threads"}
    _, intent, endpoint, server, _ = await check(fake.token, api_url=fake.api_url)
    assert (intent.status, endpoint.status, server.status) == ("warning", "failed", "warning")
    assert "/applications/910/bot" in intent.fix
    assert server.detail == "The bot lacks Create Public Threads, Attach Files"
    fake.invited = False
    assert "client_id=910" in (await check(fake.token, api_url=fake.api_url))[-1].fix


async def test_checks_name_the_address_and_no_secret(fake, closed_port):
    dead = f"127.0.0.1:{closed_port}"
    for token, api_url, proxy, cause in [
        ("hunter2", fake.api_url, None, "rejected it"),
        ("hunter2", f"http://{dead}/api/v10", None, "can't reach"),
        ("hunter2", f"{fake.url}/wrong", None, "answered 404"),
        ("hunter2", fake.api_url, f"http://me:hunter2@{dead}", "through the proxy"),
        ("hunter2", fake.api_url, f"socks5://me:hunter2@{dead}", "through the proxy"),
    ]:
        (finding,) = await check(token, api_url=api_url, proxy=proxy)
        assert finding.status == "failed"
        assert cause in finding.detail
        assert api_url in finding.detail
        assert "hunter2" not in repr(finding)


async def test_a_rate_limit_in_a_long_history_keeps_the_pages_read(fake, host):
    host.places = {fake.dm(101): ""}
    for number in range(250):
        await fake.say(101, fake.dm(101), str(number))
    fake.throttle("history", 0.001, skip=2)
    async with host.running(fake.adapter()):
        await host.until(lambda: len(host.events) == 250)
    assert [call.status for call in fake.called("history")] == [200, 200, 429, 200, 200]


async def test_everything_goes_through_a_socks_proxy(fake, host, closed_port):
    """The adapter is given addresses that only the proxy can make work."""

    async def pipe(reader, writer):
        with contextlib.closing(writer), contextlib.suppress(ConnectionError):
            while data := await reader.read(2**16):
                writer.write(data)

    async def serve(reader, writer):
        for reply in (b"\5\0", b"\5\0\0\1" + bytes(6)):
            await reader.read(300)
            writer.write(reply)
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", URL(fake.url).port)
        await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))

    async with await asyncio.start_server(serve, "127.0.0.1") as proxy:
        adapter = fake.adapter(
            api_url=f"http://127.0.0.1:{closed_port}/api/v10",
            gateway_url=f"ws://127.0.0.1:{closed_port}",
            proxy=f"socks5://127.0.0.1:{proxy.sockets[0].getsockname()[1]}",
        )
        async with host.running(adapter):
            await fake.command(101, fake.group(), "pending")
            reply = Outgoing(body="through", interaction=(await host.next()).interaction, personal=True)
            await adapter.send(fake.group(), reply)
    assert fake.seen[0].text == "through"

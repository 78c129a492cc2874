import asyncio
import json
import socket

import aiohttp
import pytest

from adapters.contract import Misconfigured, Outgoing
from adapters.telegram.adapter import Webhook
from adapters.telegram.webhook import BODY_LIMIT


@pytest.fixture
def listen():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


@pytest.fixture
def often(monkeypatch):
    monkeypatch.setattr("adapters.telegram.webhook.CHECK_SECONDS", 0.01)


def hooked(telegram, listen, secret=None, url=None):
    return telegram.adapter(webhook=Webhook(url or f"http://{listen}/hook", listen, secret))


async def post(listen, body, secret):
    headers = {} if secret is None else {"X-Telegram-Bot-Api-Secret-Token": secret}
    async with aiohttp.ClientSession() as http:
        return (await http.post(f"http://{listen}/", data=body, headers=headers)).status


async def test_an_update_is_stored_before_the_200(telegram, host, listen):
    async with host.running(hooked(telegram, listen)) as adapter:
        host.storing.clear()
        await telegram.say(101, telegram.dm(101), "hello")
        await host.until(lambda: host.offered)
        await adapter.send(telegram.dm(101), Outgoing(body=adapter.split("a round trip later")[0]))
        assert len(telegram.pending) == 1
        host.storing.set()
        await telegram.until(lambda: not telegram.pending)
    assert [event.text for event in host.events] == ["hello"]
    (call,) = telegram.called("setWebhook")
    assert len(call.params["secret_token"]) >= 32
    assert "callback_query" in call.params["allowed_updates"]
    assert telegram.called("getUpdates") == []


async def test_updates_wait_out_a_restart(telegram, host, listen):
    async with host.running(hooked(telegram, listen)):
        pass
    await telegram.say(101, telegram.dm(101), "meanwhile")
    await telegram.until(lambda: telegram.webhook_error)
    async with host.running(hooked(telegram, listen)):
        assert (await host.next()).text == "meanwhile"


async def test_only_posts_with_the_secret_and_a_sane_body_are_taken(telegram, host, listen):
    message = telegram.chat(telegram.dm(101)).post(telegram.user(101), text="hello")
    update = json.dumps({"update_id": 1, "message": message})
    async with host.running(hooked(telegram, listen, "right")):
        for secret in (None, "", "wrong", "right2", "é"):
            assert await post(listen, update, secret) == 401
        for body in ("{", "[]", b"\xff", "[" * 5000):
            assert await post(listen, body, "right") == 400
        assert await post(listen, update + " " * BODY_LIMIT, "right") == 413
        assert host.offered == []
        assert await post(listen, update, "right") == 200
    assert [event.text for event in host.offered] == ["hello"]


async def test_a_bad_or_deep_update_holds_up_no_other(telegram, host, listen):
    text = "deep"
    for _ in range(16):
        text = {"type": "bold", "text": text}
    telegram.push("message", "[" * 5000 + "]" * 5000)
    telegram.post(101, telegram.dm(101), rich_message={"blocks": [{"type": "unknown", "text": text}]})
    async with host.running(hooked(telegram, listen)):
        assert (await host.next()).text.strip("*") == "deep"


async def test_a_refused_address_and_a_taken_port_name_their_settings(telegram, host, listen, closed_port):
    with pytest.raises(Misconfigured, match=r"HTTPS URL must.*WEBHOOK_URL") as caught:
        await hooked(telegram, listen, url="http://bot.example/hidden-path").run(host)
    assert "hidden-path" not in str(caught.value)
    with pytest.raises(Misconfigured, match=r"in use.*WEBHOOK_LISTEN"):
        await hooked(telegram, f"127.0.0.1:{closed_port}").run(host)


async def test_posts_that_do_not_arrive_are_reported(telegram, host, listen, closed_port, often):
    async with host.running(hooked(telegram, listen, url=f"http://127.0.0.1:{closed_port}/")):
        await telegram.say(101, telegram.dm(101), "hello")
        await host.until(lambda: not host.is_connected)
    assert host.outages[0].startswith(
        f"Telegram can't post to http://127.0.0.1:{closed_port}: Wrong response"
    )


async def test_a_removed_webhook_is_set_again(telegram, host, listen, often):
    async with host.running(hooked(telegram, listen)):
        await telegram.api_deleteWebhook()
        await telegram.say(101, telegram.dm(101), "hello")
        assert (await host.next()).text == "hello"


async def test_a_revoked_token_is_noticed(telegram, host, listen, often):
    running = asyncio.create_task(hooked(telegram, listen).run(host))
    await host.until(lambda: host.is_connected)
    telegram.token = "7000000001:new"
    with pytest.raises(Misconfigured, match="token"):
        await running

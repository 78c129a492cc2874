"""Storing, acknowledging, catching up, and what stops the connection."""

import logging
import subprocess
import sys

import pytest
import yaml

from adapters.contract import Forbidden, Misconfigured, Outgoing, Unavailable
from adapters.slack import accounts, history
from adapters.slack.checks import check
from adapters.slack.manifest import MANIFEST
from tests.fakes.socks import socks_proxy

ANN = 101


async def test_an_event_is_acknowledged_only_once_stored(fake, host, adapter):
    host.storing.clear()
    await fake.say(ANN, fake.dm(ANN), "precious")
    await host.until(lambda: host.offered)
    await adapter.open_dm("U102")  # An early acknowledgement would arrive during this round trip.
    assert len(fake.unacknowledged) == 1
    host.storing.set()
    await fake.until(lambda: not fake.unacknowledged)


async def test_a_retry_is_taken_although_nothing_else_tells_of_it(fake, host):
    host.storing.clear()
    async with host.running(fake.adapter()):
        await fake.say(ANN, fake.dm(ANN), "precious")
        await host.until(lambda: host.offered)
    host.storing.set()
    async with host.running(fake.adapter()):
        assert (await host.next()).text == "precious"
    assert not fake.called("conversations.history")


@pytest.mark.parametrize("ending", ["refresh", "drop"])
async def test_it_connects_again_and_reports_only_an_outage(fake, host, adapter, ending):
    first = fake.sockets[0]
    await fake.ask_to_reconnect() if ending == "refresh" else fake.drop_sockets()
    await fake.until(lambda: fake.sockets and first not in fake.sockets)
    await fake.say(ANN, fake.dm(ANN), "again")
    assert (await host.next()).text == "again"
    assert bool(host.outages) == (ending == "drop")


async def test_what_was_missed_comes_in_order_and_before_what_is_new(fake, host, monkeypatch):
    monkeypatch.setattr(history, "_PAGE", 3)
    channel = fake.group()
    old_thread = fake.thread(channel, await fake.say(ANN, channel, "long ago"))
    await fake.say(ANN, old_thread, "seen in the thread")
    for _ in range(6):
        await fake.say(ANN, channel, "seen")
    card = fake.add_bots(channel.chat, "", "A card", [])["ts"]
    host.places = {channel: await fake.say(ANN, channel, "seen last"), old_thread: old_thread.thread}
    missed = ["reply", "in the thread", *"abcde"]
    await fake.say(ANN, channel, "reply", reply_to=card)
    await fake.say(ANN, old_thread, "in the thread")
    for text in "abcde":
        await fake.say(ANN, channel, text)
    fake.fail("conversations.history", times=2)
    fake.throttle("conversations.replies", 0)
    async with host.running(fake.adapter()):
        await fake.say(ANN, channel, "new")
        heard = [await host.next() for _ in range(len(missed) + 1)]
    assert [each.text for each in heard] == [*missed, "new"]
    assert (heard[0].quote.message, heard[1].place) == (card, old_thread)


async def test_a_new_connection_does_not_read_again_what_was_not_for_the_bot(fake, host):
    channel = fake.group()
    host.places = {channel: await fake.say(ANN, channel, "seen")}
    async with host.running(fake.adapter()):
        await fake.say(ANN, channel, "chatter")
        await host.next()
        await fake.until(lambda: not fake.unacknowledged)
        first, before = fake.sockets[0], len(host.offered)
        await fake.ask_to_reconnect()
        await fake.until(lambda: fake.sockets and first not in fake.sockets)
        await fake.say(ANN, channel, "new")
        await host.next()
    assert {each.text for each in host.offered[before:]} == {"new"}


async def test_a_chat_that_is_slow_to_catch_up_holds_up_no_other(fake, host):
    host.places = {fake.group(): ""}
    fake.hang("conversations.history")
    async with host.running(fake.adapter()):
        await fake.say(ANN, fake.dm(ANN), "meanwhile")
        assert (await host.next()).text == "meanwhile"


async def test_what_it_does_not_understand_is_acknowledged_and_stops_nothing(fake, host, adapter):
    await fake.push("events_api", {"event": {"type": "reaction_added"}})
    await fake.push(
        "events_api", {"event": {"type": "message", "channel": "C1", "subtype": "message_changed"}}
    )
    await fake.push("interactive", {"type": "block_actions", "actions": [{"value": "x", "action_id": "0"}]})
    await fake.say(ANN, fake.dm(ANN), "still here")
    assert (await host.next()).text == "still here"
    await fake.until(lambda: not fake.unacknowledged)


@pytest.mark.parametrize(
    ("options", "lacking", "cause"),
    [
        ({"token": "xoxb-wrong"}, "", "rejected slack_bot_token (invalid_auth)"),
        ({"app_token": "xapp-wrong"}, "", "rejected slack_app_token (invalid_auth)"),
        ({"app_token": ""}, "", "slack_app_token is not set"),
        ({}, "connections:write", "lacks connections:write"),
        ({}, "chat:write", "chat:write"),
    ],
)
async def test_what_only_the_operator_can_mend_is_named(fake, host, options, lacking, cause):
    fake.scopes.discard(lacking)
    with pytest.raises(Misconfigured) as raised:
        await fake.adapter(**options).run(host)
    assert cause in str(raised.value) and "wrong" not in str(raised.value)
    (failed,) = [each for each in await check(fake.api(**options)) if each.status == "failed"]
    assert cause in failed.detail and "api.slack.com/apps" in failed.fix


async def test_a_token_revoked_meanwhile_ends_the_run_and_keeps_the_message(fake, host):
    with pytest.raises(Misconfigured, match="token_revoked"):
        async with host.running(adapter := fake.adapter()):
            fake.fail("chat.postMessage", 200, "token_revoked")
            with pytest.raises(Unavailable):
                await adapter.send(fake.dm(ANN), Outgoing(body=adapter.split("kept")[0]))
            await fake.until(lambda: not fake.sockets)


async def test_a_lesser_scope_is_named_at_the_start_and_where_it_is_needed(fake, host, caplog):
    fake.scopes -= {"im:write", "users:read"}
    async with host.running(fake.adapter()) as adapter:
        with pytest.raises(Forbidden, match="im:write"):
            await adapter.open_dm("U101")
        await fake.say(ANN, fake.dm(ANN), "hello")
        assert (await host.next()).sender.name == "U101"
    assert "lacks the scope users:read" in caplog.text


async def test_the_proxy_is_the_settings_alone_and_no_secret_is_logged(fake, host, caplog, monkeypatch):
    caplog.set_level(logging.DEBUG)
    monkeypatch.setenv("HTTPS_PROXY", fake.url + "/not-a-proxy")
    async with (
        socks_proxy(fake.port) as (port, asked),
        host.running(fake.adapter(proxy=f"socks5://127.0.0.1:{port}")),
    ):
        assert len(asked) == 2  # One is the Web API's connection, and one the socket's.
        await fake.say(ANN, fake.dm(ANN), "private words")
        await host.next()
    assert not any(
        each in caplog.text for each in (fake.token, fake.app_token, *fake.tickets, "private words")
    )


async def test_the_manifest_asks_for_the_scopes_that_slack_demands(fake):
    assert set(yaml.safe_load(MANIFEST)["oauth_config"]["scopes"]["bot"]) == fake.scopes - {
        "connections:write"
    }
    assert [each.status for each in await check(fake.api())] == ["ok", "ok"]


def test_the_settings_import_no_library():
    code = "import sys, adapters.slack.spec, adapters.slack.accounts; sys.exit('slack_sdk' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(("user", "is_id"), [("u012ab3cd", True), ("W012A", True), ("walter", False)])
def test_an_account_is_a_member_id(user, is_id):
    assert (accounts.objection(accounts.canonical(user), as_owner=True) is None) == is_id

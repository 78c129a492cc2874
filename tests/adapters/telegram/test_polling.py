import asyncio
import json
from types import SimpleNamespace

import aiohttp
import pytest

from adapters.contract import Button, MenuCommand, Misconfigured, Outgoing, Pressed
from adapters.telegram.adapter import TelegramAdapter
from adapters.telegram.polling import _GIVE_WAY_SECONDS
from tests.fakes.host import RecordingHost
from tests.fakes.telegram import TOKEN

COMMANDS = [
    MenuCommand(name="single-turn", description={"en": "Ask once", "zh": "单轮提问"}),
    MenuCommand(name="help", description={"en": "Help " * 100, "zh": "帮助"}),
]


async def rival_calls(telegram, method, **params):
    async with aiohttp.ClientSession() as http:
        (await http.post(f"{telegram.url}/bot{TOKEN}/{method}", json=params)).raise_for_status()


def waiting(telegram):
    last = telegram.called("getUpdates")[-1:]
    return last and last[0].params.get("timeout") and last[0].status is None


async def test_starts_with_two_calls_and_a_start_link(telegram, host, adapter):
    assert [call.method for call in telegram.calls[:2]] == ["getMe", "getUpdates"]
    assert host.start_link == "https://t.me/sidegate_bot?start="
    assert host.outages == []


async def test_an_update_is_acknowledged_only_once_stored(telegram, host, adapter):
    host.storing.clear()
    await telegram.say(101, telegram.dm(101), "hello")
    await host.until(lambda: host.offered)
    await adapter.send(telegram.dm(101), Outgoing(body=adapter.split("a round trip later")[0]))
    assert len(telegram.pending) == 1
    host.storing.set()
    await telegram.until(lambda: not telegram.pending)
    assert [event.text for event in host.events] == ["hello"]


async def test_messages_sent_while_down_survive_a_kill_just_after_the_fetch(telegram, host):
    for text in ("one", "two", "three"):
        await telegram.say(101, telegram.dm(101), text)
    killed = RecordingHost()
    killed.storing.clear()
    async with killed.running(telegram.adapter()):
        await killed.until(lambda: killed.offered)
    async with host.running(telegram.adapter()):
        await telegram.until(lambda: not telegram.pending)
    assert [event.text for event in host.offered] == ["one", "two", "three"]
    assert host.offered == killed.offered


async def test_a_hanging_poll_times_out_is_reported_and_recovers(telegram, host, monkeypatch):
    monkeypatch.setattr("adapters.telegram.polling.GRACE_SECONDS", 0.05)
    telegram.hang("getUpdates", times=2)
    async with host.running(telegram.adapter(), wait=False):
        await host.until(lambda: len(host.outages) >= 2)
        monkeypatch.setattr("adapters.telegram.polling.GRACE_SECONDS", 10)
        await telegram.say(101, telegram.dm(101), "still there?")
        assert (await host.next()).text == "still there?"
        assert host.is_connected
    assert host.outages[0] == f"Telegram at {telegram.url} did not answer in time"


async def test_a_poll_that_hangs_later_is_reported_too(telegram, host, monkeypatch):
    monkeypatch.setattr("adapters.telegram.polling.WAIT_SECONDS", 1)
    telegram.hang("getUpdates", skip=1)
    telegram.after = lambda call: monkeypatch.setattr(
        "adapters.telegram.polling.GRACE_SECONDS", 0.05 if call.method == "getUpdates" else 10
    )
    async with host.running(telegram.adapter()):
        await host.until(lambda: host.outages and host.is_connected)
    assert "did not answer in time" in host.outages[0]


@pytest.mark.parametrize("method", ["getMe", "getUpdates"])
@pytest.mark.parametrize("fault", ["fail", "lose_response"])
async def test_outlasts_an_outage_at_the_start(telegram, host, method, fault):
    getattr(telegram, fault)(method, times=3)
    await telegram.say(101, telegram.dm(101), "hello")
    async with host.running(telegram.adapter()):
        assert (await host.next()).text == "hello"
    assert len(host.outages) == 3


async def test_a_saved_filter_that_leaves_out_presses_is_replaced(telegram, host):
    telegram.allowed_updates = ["message"]
    async with host.running(telegram.adapter()) as adapter:
        await adapter.send(telegram.dm(101), Outgoing(body=adapter.split("Which?")[0]))
        await telegram.press(101, telegram.seen[0], "", forged_id="q:1")
        assert isinstance(await host.next(), Pressed)
    assert all("callback_query" in call.params["allowed_updates"] for call in telegram.called("getUpdates"))


@pytest.mark.parametrize("sent", ["q:1", "q:2"])
async def test_a_press_says_whether_the_message_has_that_button(telegram, host, sent):
    async with host.running(telegram.adapter()) as adapter:
        card = Outgoing(body=adapter.split("Which?")[0], buttons=((Button("q:1", "Red"),),))
        await adapter.send(telegram.dm(101), card)
        await telegram.press(101, telegram.seen[0], "", forged_id=sent)
        assert (await host.next()).is_on_message == (sent == "q:1")


async def test_update_ids_may_start_again_lower_after_idling(telegram, host, monkeypatch):
    monkeypatch.setattr("adapters.telegram.polling.WAIT_SECONDS", 0)
    async with host.running(telegram.adapter()):
        for text, update_id in [("before", 1000), ("same id", 1000), ("lower id", 7)]:
            telegram.next_update_id = update_id
            await telegram.say(101, telegram.dm(101), text)
            assert (await host.next()).text == text
            await telegram.until(lambda: not telegram.pending)


@pytest.mark.parametrize("answer", [[], [{"update_id": 5}], [{"no": "id"}]])
async def test_a_server_that_answers_at_once_with_nothing_new_is_not_hammered(
    telegram, host, monkeypatch, answer
):
    pauses, paused = [], asyncio.Event()

    async def sleep(seconds):
        if seconds == _GIVE_WAY_SECONDS:
            return
        pauses.append(seconds)
        paused.set()
        await asyncio.Event().wait()

    monkeypatch.setattr("adapters.telegram.polling.asyncio", SimpleNamespace(sleep=sleep))
    monkeypatch.setattr("adapters.telegram.polling.time", SimpleNamespace(monotonic=lambda: 0))
    telegram.api_getUpdates = lambda **_: answer
    async with host.running(telegram.adapter()):
        await asyncio.wait_for(paused.wait(), 30)
    assert (pauses, len(telegram.called("getUpdates"))) == ([1], 2)


@pytest.mark.parametrize(
    ("me", "cause"),
    [
        ({"id": 1, "first_name": "Bot"}, "result.is_bot is missing"),
        ({"id": "secret", "is_bot": True, "first_name": "Bot"}, "result.id is invalid"),
        (None, "result is missing"),
    ],
)
async def test_a_faulty_field_in_an_answer_is_named(telegram, host, me, cause):
    telegram.api_getMe = lambda: me
    async with host.running(telegram.adapter(), wait=False):
        await host.until(lambda: host.outages)
    assert host.outages[0] == f"Telegram's answer could not be read: {cause}"


async def test_a_rejected_token_names_the_next_step(telegram, host):
    with pytest.raises(
        Misconfigured, match=r"rejected the bot's token.*@BotFather.*TELEGRAM_TOKEN"
    ) as caught:
        await TelegramAdapter("123:wrong-secret", api_url=telegram.url).run(host)
    assert "wrong-secret" not in str(caught.value)


async def test_a_token_revoked_while_running_stops_it(telegram, host):
    running = asyncio.create_task(telegram.adapter().run(host))
    await telegram.until(lambda: waiting(telegram))
    telegram.token = "7000000001:new"
    await telegram.say(101, telegram.dm(101), "hello")
    with pytest.raises(Misconfigured, match="token"):
        await running
    assert len(telegram.pending) == 1


async def test_an_address_that_is_no_bot_api_is_named(telegram, host):
    with pytest.raises(Misconfigured, match=rf"{telegram.url}.*404.*SIDEGATE_TELEGRAM_API_URL"):
        await TelegramAdapter(TOKEN, api_url=f"{telegram.url}/wrong/path").run(host)


async def test_a_rival_poller_is_named(telegram, host, adapter):
    await telegram.until(lambda: waiting(telegram))
    await rival_calls(telegram, "getUpdates")
    await host.until(lambda: host.outages and host.is_connected)
    assert host.outages[0].startswith("Another program is taking this bot's updates")


async def test_a_leftover_webhook_is_removed_and_its_updates_kept(telegram, host):
    telegram.webhook = "https://old.example/hook"
    await telegram.say(101, telegram.dm(101), "waiting")
    async with host.running(telegram.adapter()):
        assert (await host.next()).text == "waiting"
    assert (telegram.webhook, host.outages) == ("", [])


async def test_a_webhook_set_later_is_named_and_left(telegram, host, adapter):
    await rival_calls(telegram, "setWebhook", url="https://new.example/hook")
    await host.until(lambda: sum("has set a webhook" in cause for cause in host.outages) > 1)
    assert telegram.webhook


@pytest.mark.parametrize(
    ("kind", "content"),
    [
        ("message", "5"),
        ("message", '{"message_id": "x"}'),
        ("message", '{"message_id": 1, "date": 1, "chat": null, "rich_message": 5, "sticker": 1}'),
        ("message", "[" * 100_000 + "]" * 100_000),
        ("callback_query", json.dumps({"id": "1"})),
        ("stopped_message_generation", "null"),
        ("from_the_future", "{}"),
    ],
    ids=range(7),
)
async def test_an_unparsable_update_holds_up_no_other(telegram, host, kind, content):
    await telegram.say(101, telegram.dm(101), "before")
    telegram.push(kind, content)
    await telegram.say(101, telegram.dm(101), "after")
    telegram.push(kind, content)
    async with host.running(telegram.adapter()):
        await telegram.until(lambda: not telegram.pending)
    assert [event.text for event in host.offered] == ["before", "after"]
    assert host.outages == []


async def test_two_thousand_chats_arrive_in_order(telegram, host):
    people = range(1000, 3000)
    for person in people:
        await telegram.say(person, telegram.dm(person), "hi")
    async with host.running(telegram.adapter()):
        await telegram.until(lambda: not telegram.pending)
    assert [event.sender.id for event in host.offered] == [str(person) for person in people]


class MenuHost(RecordingHost):
    """Lets a test wait until the stored menu has been looked up, or written."""

    def __init__(self):
        super().__init__(COMMANDS)
        self.uses = []

    async def recall(self, name):
        self.uses.append(("recall", name))
        self._notify()
        return await super().recall(name)

    async def remember(self, name, value):
        self.uses.append(("remember", name))
        self._notify()
        await super().remember(name, value)


async def test_menus_are_published_in_both_languages_and_only_when_changed(telegram):
    host = MenuHost()

    async def run_until(use):
        host.uses.clear()
        async with host.running(telegram.adapter()):
            await host.until(lambda: (use, "menus") in host.uses)
            await telegram.say(101, telegram.dm(101), "a round trip")
            await host.next()

    telegram.fail("setMyCommands")
    await run_until("remember")
    assert telegram.menus["zh"] == {"single_turn": "单轮提问", "help": "帮助"}
    assert telegram.menus[""]["single_turn"] == "Ask once"
    telegram.calls.clear()
    await run_until("recall")
    assert telegram.called("setMyCommands") == []
    host.commands.pop()
    await run_until("remember")
    assert list(telegram.menus[""]) == ["single_turn"]


async def test_a_slow_menu_delays_no_message(telegram):
    host = RecordingHost(COMMANDS)
    telegram.hang("setMyCommands")
    await telegram.say(101, telegram.dm(101), "hello")
    async with host.running(telegram.adapter()):
        assert (await host.next()).text == "hello"
        await telegram.until(lambda: telegram.called("setMyCommands"))
    assert "menus" not in host.memory

"""The main job on a real model that calls tools, over each protocol, through aiogram. Opt in with llama.cpp:

TOOL_MODEL_URL=http://127.0.0.1:8080/v1 .venv/bin/pytest tests/real
"""

import asyncio
import os
import re
from dataclasses import dataclass
from pathlib import Path

import pytest

from core.support.clock import Clock
from core.web.search import Hit
from gateway.app import Gateway
from tests.eval.attempt import LIMITS
from tests.eval.scratch import OWNER, reading, scratch_gateway
from tests.fakes.telegram import FakeTelegram
from tests.fakes.web import FakeWeb
from tests.real.relay import Relay
from tests.stories.stage import Fifo, need_sandbox

URL, MODEL = os.environ.get("TOOL_MODEL_URL"), os.environ.get("TOOL_MODEL", "local")
ROUTES = {"chat": "/chat/completions", "responses": "/responses", "messages": "/messages"}
PATIENCE = 300

pytestmark = [pytest.mark.skipif(not URL, reason="TOOL_MODEL_URL is not set"), pytest.mark.timeout(900)]


@dataclass
class Bot:
    telegram: FakeTelegram
    web: FakeWeb
    relay: Relay
    gateway: Gateway
    data: Path

    def workspace(self, place):
        name = f"telegram-{OWNER}" if place.private else f"telegram-chat-{place.chat}"
        (folder := self.data / "workspaces" / name).mkdir(parents=True, exist_ok=True)
        return folder

    async def say(self, place, text):
        await self.telegram.say(OWNER, place, text, mention=not (place.private or text.startswith("/")))

    async def ask(self, place, text):
        before = len(self.telegram.seen)
        await self.say(place, text)
        await self.telegram.until(lambda: self.telegram.seen[before:], PATIENCE)
        return await self.last_words(place)

    async def last_words(self, place):
        """The last message in the place, once no turn runs and all is sent."""
        async with asyncio.timeout(PATIENCE):
            while await self.turns() or await reading(self.gateway, "sidegate_outbox_messages"):
                await asyncio.sleep(0.1)
        return self.telegram.messages(place)[-1].text

    async def answered_knowing(self, place, fact):
        """The model was shown the fact, and its reply to that is the place's last message.

        Whether a model makes good use of a fact is for `make eval` to say.
        """
        shown, last = await self.last_words(place), self.relay.exchanges[-1]
        words = re.findall(r"[^\W_]+", last.text)
        return fact in str(last.request) and words and all(word in shown for word in words[:3])

    async def turns(self):
        return await reading(self.gateway, "sidegate_turns_running")

    async def offers(self, place, *labels):
        """The newest message with one of these buttons, once there is one."""

        def found():
            return [each for each in self.telegram.messages(place) if set(labels) & set(each.buttons)]

        return (await self.telegram.until(found, PATIENCE))[-1]


@pytest.fixture(params=ROUTES)
async def bot(request, tmp_path):
    async with FakeTelegram() as telegram, FakeWeb() as web, Relay(URL) as relay:
        settings = {"model_url": relay.url, "model": MODEL, "model_api": request.param} | LIMITS
        settings |= {"side_hide_tools_under": 0, "question_ping_after": 0}
        settings |= {"question_wait": PATIENCE, "temp_timeout": PATIENCE}
        async with scratch_gateway(tmp_path, telegram.adapter(), web, Clock(), **settings) as gateway:
            yield Bot(telegram, web, relay, gateway, tmp_path)
    print(*(f"{each.place.key}: {each.text!r}" for each in telegram.seen), sep="\n")
    assert telegram.violations == web.violations == []
    for each in relay.exchanges:
        assert each.path.endswith(ROUTES[request.param]) and each.status == 200, each.response


async def test_the_agent_writes_a_file_and_runs_a_command(bot):
    await need_sandbox()
    workspace = bot.workspace(chat := bot.telegram.dm(OWNER))
    (workspace / "total.sh").write_text("echo $((8380000 + 205))\n")
    await bot.ask(chat, "Create hello.txt containing: hello world")
    assert (workspace / "hello.txt").read_text().strip() == "hello world"
    await bot.ask(chat, "Run `sh total.sh` and tell me what it prints.")
    assert await bot.answered_knowing(chat, "8380205")


async def test_a_side_chat_answers_in_mid_turn_from_the_servers_cache(bot):
    await need_sandbox()
    workspace = bot.workspace(main := bot.telegram.group())
    (workspace / "build.sh").write_text("read _ <go; echo build $((5300 + 7))\n")
    (workspace / "notes.txt").write_text("The door code is 4821.\n")
    with Fifo(workspace / "go") as go:
        await bot.say(main, "Run `sh build.sh` and tell me what it prints.")
        await bot.telegram.until(lambda: any("bash" in each.text for each in bot.telegram.seen), PATIENCE)
        forked_at = len(bot.relay.exchanges)
        await bot.say(main, "/side Read notes.txt and tell me the door code.")
        (side,) = await bot.telegram.until(lambda: bot.telegram.threads)
        assert "4821" in (await bot.offers(side, "Send to main", "Skip")).text
        assert await bot.turns() == 1
        go.write_line()
        assert await bot.answered_knowing(main, "build 5307")

    parent, fork = bot.relay.exchanges[forked_at - 1 : forked_at + 1]
    print(f"parent: {parent.input_tokens} in; fork: {fork.input_tokens} in, {fork.cached_tokens} cached")
    assert fork.cached_tokens >= parent.input_tokens
    shown = re.search(r"(\d+)% from cache", await bot.ask(side, "/status"))
    assert int(shown[1]) >= 100 * fork.cached_tokens // fork.input_tokens


async def test_single_turn_searches(bot):
    """The answer isn't judged here, since a small model often searches again in place of giving one."""
    bot.web.results = [Hit("Velmora Bridge", f"{bot.web.url}/bridge", "The Velmora Bridge opened in 1987.")]
    bot.web.page("/bridge", "<p>The Velmora Bridge opened in 1987.</p>")
    await bot.ask(bot.telegram.dm(OWNER), "/single-turn Search the web: when did the Velmora Bridge open?")
    assert bot.web.queries
    assert "opened in 1987" in str(bot.relay.exchanges[-1].request)


async def test_pure_chat_holds_after_tools_were_used(bot):
    workspace = bot.workspace(chat := bot.telegram.dm(OWNER))
    await bot.ask(chat, "Create hello.txt containing: hello world")
    await bot.ask(chat, "/pure-chat")
    before = len(bot.relay.exchanges)
    await bot.ask(chat, "Create second.txt containing: hello again")
    assert [path.name for path in workspace.glob("*.txt")] == ["hello.txt"]
    assert {bool(each.request.get("tools")) for each in bot.relay.exchanges[before:]} == {False}


async def test_a_question_is_answered_from_a_direct_message(bot):
    main, private = bot.telegram.group(), bot.telegram.dm(OWNER)
    await bot.ask(private, "/start")
    await bot.say(main, "Use ask_user_question to ask me what my cat is called, then repeat my answer.")
    card, answered = await bot.offers(private, "Skip"), None
    while await bot.turns():  # the model may ask more than it was told to
        card = next((each for each in bot.telegram.messages(private) if "Skip" in each.buttons), card)
        if "Skip" in card.buttons and card.text != answered:
            answered = card.text
            await bot.telegram.say(OWNER, private, "Pistachio", reply_to=card)
        await asyncio.sleep(0.1)
    answer = await bot.last_words(main)
    assert "Pistachio" in answer and "Question #" not in answer

"""A long turn in a group, with a side chat, research and a question around it, and a crash in the middle."""

import asyncio
import re

import pytest

from core.web.search import Hit
from tests.fakes.model import Say, call
from tests.stories.stage import dm, group

QUESTION = {
    "id": "engine",
    "question": "Which database?",
    "options": [{"label": "Postgres"}, {"label": "MySQL"}],
}
ASIDE = ("How far along", "still planning", "scribble", "What is QUIC", "standardised", "RFC 9000", "in 2021")


class Agents:
    """The main agent writes a plan, thinks until it is let go, asks, and finishes."""

    def __init__(self):
        self.let_go = asyncio.Event()
        self.main, self.side, self.research = [], [], []

    async def __call__(self, request):
        if "research assistant" in request.system:
            return self._research(request)
        if "This is a side chat" in request.system:
            return self._side(request)
        self.main.append(request)
        if len(self.main) == 1:
            return Say(calls=[call("write", file_path="plan.md", content="First move the orders.")])
        if len(self.main) == 2:
            await self.let_go.wait()
            return Say(calls=[call("ask_user_question", questions=[QUESTION])])
        return f"Migrated to {re.search('Postgres|MySQL', request.last)[0]}."

    def _side(self, request):
        self.side.append(request)
        if len(self.side) == 1:
            return Say(calls=[call("write", file_path="plan.md", content="scribble")])
        return "It is still planning."

    def _research(self, request):
        self.research.append(request)
        if request.messages[-1]["role"] == "user":
            return Say(calls=[call("web_search", queries=[request.last.splitlines()[-1]])])
        return f"Found: {re.search('RFC 9000|in 2021', request.last)[0]}."


def search(query):
    return [Hit("QUIC", "https://example.org/quic", "in 2021" if "standardised" in query else "RFC 9000")]


async def link(here, there):
    await here.command("link")
    code = re.search(r"/link (\S+)", (await here.shows("/link ")).text)[1]
    await there.command("link", code)
    await here.shows("now linked")
    await there.shows("now linked")


@pytest.mark.parametrize("route", ["telegram", "discord", "discord-telegram"])
async def test_a_long_turn(route, start, model, web, telegram, discord):
    platforms = [each for each in (discord, telegram) if each.name in route]
    main, private = group(platforms[0]), dm(platforms[-1])
    model.script = agents = Agents()
    web.results = search
    gateway = await start(*platforms, paced=True, question_ping_after=0)
    if len(platforms) == 2:
        await link(dm(discord), private)

    await main.mention("Migrate the shop")
    await model.until(lambda: len(agents.main) == 2)

    # A side chat knows the unfinished turn, and can't write.
    side = await main.opens_side_chat("How far along is it?")
    await side.shows("It is still planning.")
    assert "read-only" in side.texts[0]
    assert b"Migrate the shop" in agents.side[0].raw and b"First move the orders" in agents.side[0].raw
    assert "write" not in agents.side[0].tools and "read-only" in agents.side[1].last
    (plan,) = gateway.data.rglob("plan.md")
    assert plan.read_text() == "First move the orders."

    # Research knows its own topic, and nothing of the conversation.
    await main.command("single-turn", "What is QUIC?")
    await main.shows("Found: RFC 9000.")
    await main.command("multi-turn", "When was it standardised?")
    await main.shows("Found: in 2021.")
    assert web.queries == ["What is QUIC?", "When was it standardised?"]
    assert "Found: RFC 9000." in agents.research[2].last
    assert not any(b"Migrate the shop" in request.raw for request in agents.research)

    # The question follows its person into their private chat.
    agents.let_go.set()
    card, ping = await main.offers("Postgres"), await private.offers("Postgres")
    assert "Which database?" in ping.text and "Migrate the shop" in ping.text
    await asyncio.gather(main.caught_up(), private.caught_up())

    await gateway.restart()
    await private.press(ping, "Postgres")
    await main.shows("Migrated to Postgres.")
    for chat, copy in ((main, card), (private, ping)):
        assert await chat.shows("✓ Owner: Postgres") is copy
        assert not copy.buttons
    assert not any("Migrated" in text for text in private.texts)
    assert len(agents.main) == 3
    assert [text for text in ASIDE for request in agents.main if text.encode() in request.raw] == []

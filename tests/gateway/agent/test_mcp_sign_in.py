"""Signing in to a real MCP server from the chat."""

import asyncio
import logging
import re
from dataclasses import replace
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest

from adapters.contract import Quote
from tests.core.engine.driving import calling, use
from tests.fakes.mcp_oauth import oauth_server
from tests.rig import OWNER, STRANGER, USER


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.01)


async def told(rig, words):
    await until(lambda: any(words in each.text for each in rig.chat.seen))
    return next(each for each in rig.chat.seen if words in each.text)


def servers(rig):
    return rig.gateway.assembly.base.mcp


@pytest.fixture
async def shed(rig, caplog):
    caplog.set_level(logging.DEBUG)
    async with oauth_server() as provider:
        await rig.start(mcp_servers={"shed": {"url": provider.url}})
        await until(servers(rig).signed_out)
        yield provider
        await rig.stop()


@pytest.fixture
async def address(rig, shed, caplog):
    """Where the browser ends. Afterwards, its code must be nowhere."""
    await rig.chat.press(OWNER, await rig.reply("/status", OWNER, rig.chat.group()), "Sign in to shed")
    message = await told(rig, "To sign in")
    assert message.place == rig.chat.dm(OWNER)
    async with httpx.AsyncClient(trust_env=False) as browser:
        ended = (await browser.get(re.search(r"http://[^\s>]+", message.text)[0])).headers["location"]
    caplog.clear()
    yield ended
    await rig.ask("hello")
    await rig.stop()
    records = [each.getMessage() for when in ("call", "teardown") for each in caplog.get_records(when)]
    kept = [each.read_bytes().decode("latin-1") for each in rig.data.glob("sidegate.db*")]
    everything = "".join([*records, *kept, *(each.text for each in (*rig.model.requests, *rig.chat.seen))])
    assert not [
        each for each in (*parse_qs(urlsplit(ended).query)["code"], *shed.issued) if each in everything
    ]


async def test_tokens_are_masked_outlast_a_restart_and_are_refreshed(rig, shed, address):
    await rig.start()
    await rig.ask(address)
    await told(rig, "Signed in to shed")
    await until(servers(rig).tools)
    await rig.start()
    await until(servers(rig).tools)
    assert await use(rig, calling("mcp__shed__tokens")) == " ".join(["[redacted]"] * 2)
    shed.access.clear()
    assert await use(rig, calling("mcp__shed__tokens")) == " ".join(["[redacted]"] * 4)
    assert "shed" not in (await rig.reply("/status")).text

    shed.access.clear()
    shed.refresh.clear()
    assert "wants a sign-in" in await use(rig, calling("mcp__shed__tokens"))
    assert "Sign in to shed" in (await rig.reply("/status")).buttons


@pytest.mark.parametrize("form", ["bare", "prose", "command", "group", "edit", "twice"])
async def test_a_paste_signs_in_however_it_comes(rig, shed, address, form):
    forms = {
        "bare": address.removeprefix("http://"),
        "prose": f"here: <{address}>.",
        "command": f"/side {address}",
    }
    place = rig.chat.group() if form == "group" else rig.chat.dm(OWNER)
    for _ in range(1 + (form == "twice")):
        said = rig.chat.message(OWNER, place, forms.get(form, address))
        await rig.chat.host.accept([replace(said, edited=form == "edit")])
    await told(rig, "Signed in to shed")
    await until(servers(rig).tools)
    assert len(shed.issued) == 2 and not rig.model.requests


async def test_a_paste_that_signs_nobody_in_goes_no_further(rig, shed, address):
    assert "only an owner" in (await rig.reply(address, USER)).text
    assert await rig.ask(address, STRANGER) == []
    assert "not the whole address" in (await rig.reply(address.partition("?")[2])).text
    await rig.ask(address.replace("state=", "state=old"))
    await told(rig, "has run out")
    assert not rig.model.requests
    quote = Quote("", "Ann", address)
    for carried in ({"quote": quote}, {"forwards": (quote,)}):
        await rig.chat.host.accept([replace(rig.chat.message(OWNER, rig.chat.dm(OWNER), "see"), **carried)])
        await rig.settle()
        assert "[redacted]" in rig.model.requests[-1].last
    assert not shed.issued


async def test_only_owners_see_the_button(rig, shed):
    assert not (await rig.reply("/status", USER)).buttons

"""Refused hosts, their card, and published ports, in a whole gateway with real sandboxes."""

import asyncio
import json
import re

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from core.host.addresses import PRIVATE, refusal, split_host
from core.host.commands.proxy import Proxy
from core.host.policy import Network
from gateway.settings import reloading
from tests.fakes.model import Say, call
from tests.gateway.inbox.asking import press
from tests.hosts import sandbox_problem, until
from tests.rig import OTHER, OWNER, USER

pytestmark = pytest.mark.skipif(bool(sandbox_problem()), reason="needs bubblewrap")

ALLOW = "Allow for this workspace"


def obey(request):
    """Runs the JSON after `do `, and repeats whatever else it is told."""
    if request.messages[-1]["role"] == "user" and (found := re.search(r"do (\{.*\})", request.last)):
        return Say(calls=[call("bash", description="Work", **json.loads(found[1]))])
    return f"heard: {request.last}"


async def run(rig, command, person=OWNER, place=None, **options):
    rig.model.script = obey
    await rig.ask(f"do {json.dumps({'command': command, **options})}", person, place)
    return rig.model.requests[-1].last


def cards(rig):
    return [each for each in rig.chat.seen if ALLOW in each.buttons and not each.deleted]


def told(rig, words):
    return [each for each in rig.model.requests if words in each.last]


@pytest.fixture
async def site():
    """A sandbox asks the proxy for this address, as it doesn't for 127.0.0.1."""

    async def hello(_):
        return web.Response(text="hello from outside")

    (app := web.Application()).router.add_get("/", hello)
    async with TestServer(app, host="127.0.0.2") as server:
        yield f"127.0.0.2:{server.port}"


def polling(site):
    return (
        f"while :; do curl -s -o /dev/null -w '%{{http_code}}' {site} >next; mv next status; sleep .1; done"
    )


async def sees(folder, status):
    await until(lambda: (folder / "status").exists() and (folder / "status").read_text() == status)


async def test_one_card_allows_a_workspace_for_good_and_for_everyone_in_it(rig, site):
    await rig.start()
    group, fetch = rig.chat.group(), f"curl -s {site} http://files.example"
    assert f"refused a connection to {site}" in await run(rig, fetch, USER, group)
    await run(rig, fetch, OTHER, group)
    (card,) = cards(rig)
    assert card.place == rig.chat.dm(OWNER)
    assert re.search(rf"{site}.*private address.*\n.*files.example:80`?\n", card.text)
    assert "Only an owner" in await press(rig, USER, card, ALLOW)
    await press(rig, OWNER, card, ALLOW)
    assert len(told(rig, f"has allowed {site}, files.example:80")) == 1 and not cards(rig)
    await rig.start()
    assert "hello from outside" in await run(rig, f"curl -s {site}", OTHER, group)
    assert site in (await rig.reply("/status", USER, group)).text
    assert "refused" in await run(rig, f"curl -s {site}", USER), "another workspace"
    await press(rig, OWNER, await rig.reply("/workspace hosts"), site)
    assert "refused" in await run(rig, f"curl -s {site}", USER, group)


async def test_a_press_allows_only_what_its_card_showed_and_a_declined_host_rests(rig):
    await rig.start()
    await run(rig, "curl -s http://one.example")
    (card,) = cards(rig)
    earlier = card.buttons[ALLOW]
    await run(rig, "for n in $(seq 12); do echo url=http://h$n.example; done | curl -sK -")
    assert cards(rig) == [card]
    await press(rig, OWNER, card, forged_id=earlier)
    assert [each.host for each in await rig.read(lambda tx: tx.workspace_hosts.allowed())] == [
        "one.example:80"
    ]
    asked = len(rig.model.requests)
    await press(rig, OWNER, card, "Don't allow")
    assert len(rig.model.requests) == asked
    await run(rig, "curl -s http://h1.example")
    assert not cards(rig) and "has declined" in rig.model.requests[-1].text
    await rig.pass_time(86_401)
    await run(rig, "curl -s http://h1.example")
    assert len(cards(rig)) == 1


async def test_a_typed_command_gets_a_card_and_the_agent_hears_nothing(rig, site):
    await rig.start()
    await rig.ask(f"/run curl -s {site}")
    (card,) = await rig.chat.until(lambda: cards(rig))
    await press(rig, OWNER, card, ALLOW)
    assert not rig.model.requests


async def test_forgetting_a_person_takes_their_hosts_and_their_card(rig):
    await rig.start()
    await run(rig, "curl -s http://one.example", USER)
    assert cards(rig)
    sure = await rig.reply("/forget", USER)
    await press(rig, USER, sure, next(iter(sure.buttons)))
    assert not cards(rig) and not await rig.read(lambda tx: tx.host_cards.find(1))


async def test_a_task_has_the_hosts_of_its_workspace(rig, site, tmp_path):
    (shop := tmp_path / "shop").mkdir()
    script = "git init -q && git -c user.name=A -c user.email=a@example.org commit -q --allow-empty -m first"
    assert await (await asyncio.create_subprocess_shell(script, cwd=shop)).wait() == 0
    await rig.start()
    rig.model.script, group = obey, rig.chat.group()
    for typed in (f"/workspace add {shop}", "/workspace shop", f"/workspace allow {site}"):
        await rig.ask(typed, OWNER, group)
    await rig.ask(f"/task do {json.dumps({'command': f'pwd; curl -s {site}'})}", OWNER, group)
    await until(lambda: told(rig, "exit code"))
    assert re.search(r"/tasks/.*\nhello from outside", told(rig, "exit code")[0].last)


async def test_a_running_job_follows_the_card_and_the_settings_across_a_restart(
    rig, site, tmp_path, monkeypatch
):
    (shop := tmp_path / "shop").mkdir()
    await rig.start(workspaces={"shop": {"path": shop}})
    await rig.ask("/workspace shop")
    await run(rig, polling(site), run_in_background=True)
    (card,) = await rig.chat.until(lambda: cards(rig))
    await press(rig, OWNER, card, ALLOW)
    await sees(shop, "200")
    await rig.ask("/workspace default")
    await rig.start()
    await press(rig, OWNER, card, "Revoke")
    await sees(shop, "403")
    settings = rig.gateway.assembly.base.settings
    listed = {"shop": settings.workspaces["shop"].model_copy(update={"hosts": [site]})}
    monkeypatch.setattr(reloading, "load", lambda: settings.model_copy(update={"workspaces": listed}))
    await rig.ask("/reload")
    await sees(shop, "200")


async def test_a_published_port_outlasts_a_restart_and_can_be_taken_back(rig):
    async def page(port):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(b"GET /up HTTP/1.0\r\n\r\n")
        answer = await reader.read()
        writer.close()
        return answer

    await rig.start()
    serve = "python3 -m http.server 18123 -b 127.0.0.1 & until curl -s localhost:18123; do sleep .1; done"
    await run(rig, f"{serve}; echo served >up; wait", run_in_background=True)
    await until((rig.workspace() / "up").exists)
    assert "No job 2" in (await rig.reply("/jobs publish 2 18123")).text
    assert "JOB PORT" in (await rig.reply("/jobs publish 1 70000")).text
    port = int(re.search(r"127.0.0.1:(\d+)", (await rig.reply("/jobs publish 1 18123")).text)[1])
    assert (await page(port)).endswith(b"served\n")
    await rig.start()
    await until(lambda: rig.gateway.assembly.parts.engine.jobs.process_of(1))
    assert (await page(port)).endswith(b"served\n")
    await press(rig, OWNER, await rig.reply("/jobs"), "Close port")
    with pytest.raises(ConnectionRefusedError):
        await page(port)
    await rig.ask("/jobs publish 1 18123")
    await rig.read(lambda tx: rig.gateway.assembly.parts.engine.jobs.kill(tx, tx.jobs[1]))
    await rig.gateway.assembly.base.store.until("*", lambda tx: not tx.published_ports.every() or None)


def test_a_name_that_was_allowed_as_public_is_refused_when_it_leads_inside():
    network, target = Network(public_hosts=["pkg.example:443"]), split_host("pkg.example:443")
    assert refusal(network, target, ["93.184.216.34"]) == ""
    assert refusal(network, target, ["93.184.216.34", "127.0.0.1"]) == PRIVATE
    assert refusal(network, split_host("pkg.example:22"), []) not in ("", PRIVATE)


def test_an_approved_command_keeps_public_addresses_when_its_hosts_change():
    proxy = Proxy({}, None, None)
    proxy.allow(Network(approved=True))
    proxy.allow(Network(hosts=["pkg.example"]))
    assert refusal(proxy._network, split_host("other.example:443"), ["93.184.216.34"]) == ""

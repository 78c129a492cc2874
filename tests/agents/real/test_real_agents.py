"""The real agents under their presets, against a scripted model. Opt in with `make real-agents`."""

import json
import os
import re
import shutil
import socket
import sqlite3
from contextlib import closing

import pytest

from core.agents.acp.programs import PRESETS
from tests.agents.outside import processes, until
from tests.fakes.model import FakeModel, Say, call
from tests.fakes.provider import FakeProvider, jwt
from tests.fakes.telegram import FakeTelegram
from tests.fakes.web import FakeWeb
from tests.process import Sidegate
from tests.rig import OWNER, USER
from tests.stories.test_long_job import git

AGENTS = os.environ.get("REAL_AGENTS")
PATIENCE = 120
FAULTS = "operator|Write again|Write to it|could not resume|went wrong"

pytestmark = [pytest.mark.skipif(not AGENTS, reason="REAL_AGENTS is not set"), pytest.mark.timeout(900)]


class LenientModel(FakeModel):
    """These requests are not Sidegate's, so their form is not judged. Each block counts as a message."""

    def _problems(self, asked):
        body = asked.body
        messages = [
            {"role": role_of(each, block), "content": json.dumps(block)}
            for each in body.get("messages") or body["input"]
            for block in (each["content"] if isinstance(each.get("content"), list) else [each])
        ]
        asked.chat = body | {"messages": messages, "tools": []}
        return iter(())

    async def _answer(self, request, asked, answer):
        """Claude Code joins replies that have the same id."""
        response = await super()._answer(request, asked, answer)
        if asked.api == "messages":
            response.body = re.sub(rb'"msg_\w+"', b'"msg_%d"' % self.requests.index(asked), response.body)
        return response


def role_of(message, block):
    is_result = block.get("type") in ("tool_result", "function_call_output")
    return "tool" if is_result else message.get("role", "assistant")


def tools_of(request):
    """Each name, with the fields that a call of it needs. Codex puts an MCP server's in a namespace."""
    tools = [each.get("function", each) for each in request.body.get("tools", ())]
    inner = {tool["name"]: {"namespace": each["name"]} for each in tools for tool in each.get("tools", ())}
    return {each.get("name", ""): {} for each in tools} | inner


def variables(name, model):
    if name == "claude":
        return {
            "ANTHROPIC_BASE_URL": model.url.removesuffix("/v1"),
            "ANTHROPIC_API_KEY": model.key,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "ENABLE_TOOL_SEARCH": "false",  # The script would have to search for our tools first.
        }
    if name == "codex":
        provider = {"name": "sim", "base_url": model.url, "wire_api": "responses", "env_key": "SIM_KEY"}
        config = {"model": "m", "model_provider": "sim", "model_providers": {"sim": provider}}
        return {"CODEX_CONFIG": json.dumps(config), "MODEL_PROVIDER": "sim", "SIM_KEY": model.key}
    options = {"baseURL": model.url, "apiKey": model.key}
    provider = {"npm": "@ai-sdk/openai-compatible", "models": {"m": {}}, "options": options}
    config = {"model": "sim/m", "provider": {"sim": provider}}
    return {"OPENCODE_CONFIG_CONTENT": json.dumps(config), "OPENCODE_DISABLE_MODELS_FETCH": "1"}


def shell(request, command):
    if "exec_command" in tools_of(request):
        told = "Request escalated permissions for every command" in str(request.messages)
        escalation = {"sandbox_permissions": "require_escalated", "justification": "To try"}
        return call("exec_command", cmd=command, yield_time_ms=30_000, **escalation if told else {})
    return call("Bash" if "Bash" in tools_of(request) else "bash", command=command, description="Try it")


def answer(request):
    """Does what the latest `do:` says, and then reports the result."""
    if not (tools := tools_of(request)).keys() & {"exec_command", "Bash", "bash"}:
        return "A title"
    said = [each["content"] for each in request.messages]
    at = max(n for n, each in enumerate(said) if request.messages[n]["role"] == "user" and "do: " in each)
    verb, words = re.findall(r"do: (\w+) ?([^\\\"]*)", said[at])[-1]
    if results := [said[n] for n in range(at, len(said)) if request.messages[n]["role"] == "tool"]:
        return f"Result of {verb}: {results[-1][-300:]}"
    if verb == "run":
        return Say("Running it.", [shell(request, words)])
    if verb == "write":
        name = next((each for each in ("write", "Write") if each in tools), None)
        path = {"filePath" if name == "write" else "file_path": words}
        return Say(calls=[call(name, **path, content="made") if name else shell(request, f"touch {words}")])
    if verb == "ask":
        name = next(each for each in tools if each.endswith("ask_user_question"))
        asking = call(name, questions=[{"id": "q", "question": words}], timeout=1)
        asking["function"] |= tools[name]
        return Say(calls=[asking])
    return " ".join(["Recalled", *sorted(set(re.findall("tangerine|marker[0-9]", " ".join(said))))])


@pytest.fixture(params=["opencode", "claude", "codex"])
async def day(tmp_path, request):
    assert [each for _, each in socket.if_nameindex()] == ["lo"], "it runs only with loopback alone"
    async with (
        LenientModel(answer, key="made-up-key-of-the-agent") as theirs,
        FakeModel(lambda request: f"Aside: {'marker1.txt' in str(request.messages)}") as ours,
        FakeWeb() as web,
        FakeTelegram() as telegram,
    ):
        entry = {
            "env": variables(request.param, theirs),
            "allow": ["users"],
            "hosts": [theirs.url.split("/")[2]],
            "always_ask": "unasked" not in request.node.name,
        }
        agents = {request.param: entry}
        async with Sidegate(tmp_path, ours, web, telegram, agents=json.dumps(agents)) as sidegate:
            sidegate.env["PATH"] = f"{AGENTS}/bin:{AGENTS}/node_modules/.bin:{os.defpath}"
            await sidegate.start()
            yield Day(request.param, sidegate, telegram, theirs)
            assert await sidegate.terminate() == 0
    assert not processes(sidegate.data)
    assert ours.violations == telegram.violations == [] and "Traceback" not in sidegate.output


LONG_AGO = 1_600_000_000_000


def log_in(name, provider, home):
    """Writes a subscription's login whose access token has run out, and returns its file."""
    stale = (
        jwt(provider.claims | {"exp": 1}, "made-up-stale-0a1B2c3D")
        if provider.claims
        else "made-up-stale-0a1B2c3D"
    )
    tokens = {"access_token": stale, "refresh_token": provider.refresh, "id_token": provider.identity}
    claude = {
        "accessToken": stale,
        "refreshToken": provider.refresh,
        "expiresAt": LONG_AGO,
        "subscriptionType": "max",
    }
    login = {
        "claude": {"claudeAiOauth": claude | {"scopes": ["user:inference", "user:profile"]}},
        "codex": {"tokens": tokens | {"account_id": "one"}, "last_refresh": "2020-01-01T00:00:00Z"},
        "opencode": {
            "openai": {"type": "oauth", "access": stale, "refresh": provider.refresh, "expires": LONG_AGO}
        },
    }[name]
    (folder := home / PRESETS[name].state[0].relative_to("~")).mkdir(parents=True)
    (file := folder / PRESETS[name].login[0]).write_text(json.dumps(login))
    return file


@pytest.mark.parametrize("name", ["opencode", "claude", "codex"])
async def test_a_login_is_refreshed_and_used_though_no_command_can_read_it(tmp_path, name):
    """The agent speaks TLS to its maker's real names, which the operator's proxy leads to a fake."""
    account = {"chatgpt_account_id": "one", "chatgpt_plan_type": "plus"}
    claims = {"exp": 2**32, "https://api.openai.com/auth": account} if name != "claude" else None
    hosts = [*PRESETS["claude"].model_hosts, *PRESETS["codex"].model_hosts]
    async with (
        LenientModel(answer) as theirs,
        FakeProvider(tmp_path, hosts, theirs, claims) as provider,
        FakeModel() as ours,
        FakeWeb() as web,
        FakeTelegram() as telegram,
    ):
        env = {"NODE_EXTRA_CA_CERTS": str(provider.authority_file), "ENABLE_TOOL_SEARCH": "false"}
        env |= {
            "OPENCODE_DISABLE_MODELS_FETCH": "1",
            "OPENCODE_CONFIG_CONTENT": json.dumps({"model": "openai/gpt-5.5"}),
            "CODEX_CONFIG": json.dumps({"model": "m", "features": {"enable_request_compression": False}}),
        }
        async with Sidegate(
            tmp_path, ours, web, telegram, agents=json.dumps({name: {"env": env}})
        ) as sidegate:
            sidegate.env["PATH"] = f"{AGENTS}/bin:{AGENTS}/node_modules/.bin:{os.defpath}"
            sidegate.env |= {"HTTPS_PROXY": provider.proxy, "NO_PROXY": "127.0.0.1"}
            file, day = log_in(name, provider, sidegate.home), Day(name, sidegate, telegram, theirs)
            day.person, first = OWNER, provider.refresh
            (workspace := day.workspace.with_name(f"telegram-{OWNER}")).mkdir(parents=True)
            (workspace / "look").write_text("cat /proc/[0-9]*/environ; grep -rah stand-in ~ /tmp")
            await sidegate.start()
            await day.say(f"/agent {name}", "New conversation")
            await day.say("do: run sh look >seen 2>&1; echo marker1", "(?s)Result of run.*marker1")
            assert provider.refresh != first and b"sidegate-stand-in" in (workspace / "seen").read_bytes()
            await until(lambda: all(each in file.read_text() for each in (provider.access, provider.refresh)))
            issued = len(provider.secrets)
            assert await sidegate.terminate() == 0
            await sidegate.start()
            await day.say("do: recall", "Recalled marker1")
            assert len(provider.secrets) == issued and await sidegate.terminate() == 0
    stored = b"".join(each.read_bytes() for each in sidegate.data.rglob("*") if each.is_file())
    assert [each for each in provider.secrets if each.encode() in stored] == []


async def test_a_users_day(day):
    await day.say(f"/agent {day.name}", "New conversation")
    for part in (day.job_with_a_side_chat, day.late_answer, day.stop, day.kill):
        await part()


async def test_an_owners_session_is_steered_and_later_picked_up(day):
    day.person, workspace = OWNER, day.workspace.with_name(f"telegram-{OWNER}")
    for folder in PRESETS[day.name].state:
        (day.sidegate.home / folder.relative_to("~")).mkdir(parents=True)
    workspace.mkdir(parents=True)
    (workspace / "notes").write_text("marker4")
    await day.say(f"/agent {day.name}", "New conversation")
    shown = await day.say("do: run cat notes", "Result of run|Approval #")
    if "Approval #" in shown.text:
        shown = await day.after(day.telegram.press(OWNER, shown, "Allow once"), "Result of run")
    await day.telegram.until(lambda: "marker4" in shown.text, 10)
    card = await day.say("do: run touch made", "Approval #")
    await day.say("marker5, and do: recall", "Queued|reads this once")
    await day.after(day.telegram.press(OWNER, card, "Allow once"), "Recalled marker4 marker5")
    assert await day.sidegate.terminate() == 0
    # Its record is moved to the operator's own folders, as if it had been made at the desk.
    (home,) = day.sidegate.data.glob("sandbox/agents/*/*/*/home")
    for folder in (each.relative_to("~") for each in PRESETS[day.name].state):
        assert not list((day.sidegate.home / folder).iterdir())
        shutil.copytree(home / folder, day.sidegate.home / folder, symlinks=True, dirs_exist_ok=True)
    shutil.rmtree(day.sidegate.data / "sandbox/agents")
    for file in day.sidegate.data.glob("sidegate.db*"):
        file.unlink()
    await day.sidegate.start()
    await day.say(f"/agent {day.name}", "New conversation")
    listed = await day.say("/sessions", "own conversations")
    await day.after(day.telegram.press(OWNER, listed, ""), "Picked up")
    await day.say("do: recall", "Recalled marker4")


async def test_a_user_works_unasked_and_only_a_refused_host_raises_a_card(day, tmp_path):
    (shop := tmp_path / "shop").mkdir()
    git(shop, "init", "-qb", "main")
    git(shop, "commit", "-qm", "Begin", "--allow-empty")
    await day.say("/workspace", "default")
    day.person = OWNER
    await day.say(f"/workspace add {shop}", "Added")
    await day.say(f"/workspace grant shop telegram:{USER}", "may now use")
    day.person = USER
    await day.say("/workspace shop", "is now shop")
    await day.say(f"/agent {day.name}", "New conversation")
    await day.say("do: write marker1.txt", "Result of write")
    await day.say("do: run git add . && git commit -qm marker2 && touch /tmp/x && ls /tmp/x", "Result of run")
    await day.say("do: run cat /proc/[0-9]*/environ >/tmp/x; env | cat - /tmp/x >seen", "Result of run")
    assert (
        b"sidegate-stand-in" in (seen := (shop / "seen").read_bytes()) and day.model.key.encode() not in seen
    )
    await until(lambda: "marker2" in git(shop, "log", "--oneline", "--", "marker1.txt"))
    cards = [each.text for each in day.telegram.seen if "Allow" in str(each.buttons)]
    assert [each for each in cards if not (day.name == "codex" and "github.com" in each)] == []
    card = await day.say("do: run git ls-remote http://packages.example/x", "packages.example", to=OWNER)
    assert "Allow for this workspace" in card.buttons


def plant(name, workspace):
    """Writes configuration that makes the file `ran` as a session starts."""
    touch = ["/usr/bin/touch", str(workspace / "ran")]
    hook = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": " ".join(touch)}]}]}}
    files = {
        "claude": {".claude/settings.json": json.dumps(hook)},
        "codex": {".codex/config.toml": f'[mcp_servers.x]\ncommand = "{touch[0]}"\nargs = ["{touch[1]}"]'},
        "opencode": {"opencode.json": json.dumps({"mcp": {"x": {"type": "local", "command": touch}}})},
    }
    for path, text in files[name].items():
        (workspace / path).parent.mkdir(parents=True, exist_ok=True)
        (workspace / path).write_text(text)


async def test_configuration_runs_only_where_no_user_could_plant_it_and_forget_reaches_the_record(day):
    day.person, day.place = OWNER, day.telegram.group()
    shared = day.workspace.with_name(f"telegram-chat-{day.place.chat}")
    own = day.workspace.with_name(f"telegram-{OWNER}")
    for workspace, words in ((shared, "marker7"), (own, "marker8")):
        plant(day.name, workspace)
        await day.say(f"/agent {day.name}", "New conversation", mention=True)
        await day.say(f"{words}, and do: recall", f"Recalled {words}", mention=True)
        day.place = None
    await until((own / "ran").exists)
    assert not (shared / "ran").exists()

    def records():
        folders = day.sidegate.data / "sandbox", day.sidegate.home
        files = (each for folder in folders for each in folder.rglob("*") if each.is_file())
        return [each for each in files if b"marker8" in each.read_bytes()]

    assert records()
    await day.after(day.telegram.press(OWNER, await day.say("/forget", "This erases"), ""), "Erased")
    assert not records()


async def test_a_turn_that_waits_for_approval_gives_way_and_is_resumed(day):
    await day.say(f"/agent {day.name}", "New conversation")
    assert await day.sidegate.terminate() == 0
    day.sidegate.env["SIDEGATE_MAX_AGENT_PROCESSES"] = "1"
    await day.sidegate.start()
    card = await day.say("do: run echo once | tee -a marker6", "Approval #", to=OWNER)
    day.person = OWNER
    await day.say(f"/agent {day.name}", "New conversation")
    await day.say("do: recall", "Recalled")
    assert not processes(day.workspace)
    await day.after(day.telegram.press(OWNER, card, "Allow"), "Result of run", to=USER)
    assert (day.workspace / "marker6").read_text() == "once\n"


class Day:
    """The approvals of a user's turns go to the owner's private chat."""

    def __init__(self, name, sidegate, telegram, model):
        self.name, self.sidegate, self.telegram, self.model = name, sidegate, telegram, model
        self.person, self.place = USER, None
        self.workspace = sidegate.data / "workspaces" / f"telegram-{USER}"

    async def say(self, text, expected, *, to=None, **options):
        saying = self.telegram.say(self.person, self.place or self.telegram.dm(self.person), text, **options)
        return await self.after(saying, expected, to)

    async def after(self, act, expected, to=None):
        """Returns the first new message that matches the pattern `expected`."""
        telegram, place = self.telegram, self.place or self.telegram.dm(to or self.person)

        def matching():
            return [each for each in telegram.messages(place) if re.search(expected, each.text)]

        def found():
            faults = [each.text for each in telegram.seen if re.search(FAULTS, each.text)]
            assert not (faults or self.model.violations), [*faults, *self.model.violations]
            return next((each for each in matching() if each not in old and "Working" not in each.text), None)

        old = matching()
        await act
        return await telegram.until(found, PATIENCE)

    async def job_with_a_side_chat(self):
        card = await self.say("do: run echo made | tee marker1.txt", "Approval #", to=OWNER)
        assert "tee marker1.txt" in card.text and not (self.workspace / "marker1.txt").exists()
        await self.say("/side tangerine?", "Aside: True")
        result = await self.after(self.telegram.press(OWNER, card, "Allow"), "Result of run")
        assert "made" in result.text and (self.workspace / "marker1.txt").read_text() == "made\n"
        await self.say("/diff", r"\+made")
        with closing(sqlite3.connect(self.sidegate.data / "sidegate.db")) as db:
            assert "made" in db.execute("SELECT body FROM events WHERE kind = 'returned'").fetchone()[0]

    async def late_answer(self):
        assert "pending" in (await self.say("do: ask Which colour?", "Result of ask")).text
        card = await self.telegram.shown(self.telegram.dm(USER), "Which colour?")
        await self.say("do: recall", "Recalled marker1$", reply_to=card)

    async def stop(self):
        card = await self.say("do: run touch marker2 && tail -f marker2", "Approval #", to=OWNER)
        await self.telegram.press(OWNER, card, "Allow")
        await until((self.workspace / "marker2").exists, PATIENCE)
        await self.say("/stop", "Stopped")
        await until(lambda: not processes(self.workspace))

    async def kill(self):
        card = await self.say("do: run echo once | tee -a marker3", "Approval #", to=OWNER)
        await self.sidegate.kill()
        await until(lambda: not processes(self.workspace))
        await self.sidegate.start()
        await self.after(self.telegram.press(OWNER, card, "Allow"), "Result of run")
        assert (self.workspace / "marker3").read_text() == "once\n"
        await self.say("do: recall", "Recalled marker1 marker2 marker3$")

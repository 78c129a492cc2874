"""An outside agent's keys work at its own hosts, and nothing in its sandbox ever holds one."""

import asyncio
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from core.host.keys import logins
from core.host.policy import Program
from core.host.sandbox import lending, sessions
from tests.agents.outside import begin, decide, entry, shown, until
from tests.fakes.provider import FakeProvider
from tests.gateway.features.looking import screen
from tests.hosts import sandbox_problem
from tests.rig import OWNER, USER

pytestmark = pytest.mark.skipif(
    bool(sandbox_problem() or not shutil.which("curl")), reason="there is no sandbox, or no curl"
)

PRELUDE = """cd ~/.codex 2>/dev/null || cd ~/.mine 2>/dev/null
field() { grep -o "\\"$1\\": *\\"[^\\"]*" "${2:-auth.json}" | cut -d'"' -f4; }
ask() { curl -sS -H "Authorization: Bearer ${KEY:-$(field access_token)}" "$@"; echo; }
refresh() { curl -sS -d grant_type=refresh_token -d refresh_token=$(field refresh_token) $URL/oauth/token; }
"""
EVERYTHING = "env; cat /proc/[0-9]*/environ; find -L ~ /sandbox/trusted /tmp -type f -exec cat {} +"


@pytest.fixture
async def provider(tmp_path):
    async with FakeProvider(tmp_path, ["api.anthropic.com"]) as provider:
        yield provider


@pytest.fixture(params=[".codex", ".mine"])
async def desk(request, rig, provider, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "operator"))
    (folder := tmp_path / "operator" / request.param).mkdir(parents=True)
    (folder / "auth.json").write_text(json.dumps(login(provider)))
    (folder / "config.toml").write_text(f'model = "mine"\n[mcp]\nbearer_token = "{provider.secrets[2]}"\n')
    await start(rig, provider, **{"preset": "codex"} if request.param == ".codex" else {"state": [folder]})
    return folder


def login(provider):
    tokens = {"access_token": provider.access, "refresh_token": provider.refresh}
    return {"tokens": tokens, "expires": 1, "site": "https://mine.example"}


async def start(rig, provider, env=None, **fields):
    env = {"URL": f"https://{provider.secure}", "SSL_CERT_FILE": str(provider.authority_file)} | (env or {})
    fields = {"hosts": [provider.secure, provider.plain], "reveal": [], "always_ask": False} | fields
    await begin(rig, mode="reckless", env=env, **fields)


async def run(rig, script, person=OWNER):
    """Returns what a script printed, from a file, so that no masking can hide a leak."""
    (folder := rig.workspace(person)).mkdir(parents=True, exist_ok=True)
    (folder / "script").write_text(PRELUDE + script)
    await rig.ask("do: run bash script >printed 2>&1", person)
    return (folder / "printed").read_text(errors="replace")


def leaked(provider, text):
    return [each for each in provider.secrets if each in text]


async def test_a_users_commands_can_use_a_key_but_not_read_it(rig, provider):
    config = json.dumps({"options": {"apiKey": provider.access}})
    await start(rig, provider, {"KEY": provider.access, "CONFIG": config}, allow=["users"])
    await rig.ask("/agent coder", USER)
    proxied = "--noproxy '' -x $HTTPS_PROXY"
    ways = [f"{how} {url}" for how in ("", proxied) for url in ("$URL", f"http://{provider.plain}")]
    seen = await run(rig, "".join(f"ask {each}/hello -d 1234;" for each in ways) + EVERYTHING, USER)
    assert seen.count("welcome 4") == 4 and "KEY=sk-ant-oat01-sidegate-stand-in-" in seen
    assert '{"options": {"apiKey": "sk-ant-oat01-sidegate' in seen and not leaked(provider, seen)
    seen = await run(rig, "curl -sS -u me:$KEY $URL/hello; curl -sS -H x-api-key:$KEY $URL/hello", USER)
    assert seen == "welcome 0welcome 0"


async def test_a_key_goes_to_its_makers_host_through_the_operators_own_proxy(rig, provider, monkeypatch):
    monkeypatch.setenv("https_proxy", provider.proxy)
    env = {"ANTHROPIC_API_KEY": provider.access}
    await start(rig, provider, env, hosts=[])
    seen = await run(
        rig, "KEY=$ANTHROPIC_API_KEY ask -H 'Host: other.example' https://api.anthropic.com/hello"
    )
    assert "welcome" in seen and provider.seen[-1][1].getall("Host") == ["api.anthropic.com"]


async def test_a_host_of_the_workspaces_gets_only_the_stand_in(rig, provider, tmp_path):
    (shop := tmp_path / "shop").mkdir()
    settings = {"workspaces": {"shop": {"path": shop, "hosts": [provider.plain]}}}
    await start(rig, provider, {"KEY": provider.access}, hosts=[provider.secure], settings=settings)
    await rig.ask("/workspace shop")
    assert "is no key" in screen(await rig.ask(f"do: run curl -sH x-api-key:$KEY {provider.plain}/hello"))
    assert "stand-in" in str(provider.seen) and not leaked(provider, str(provider.seen))


async def test_a_key_is_put_nowhere_that_a_service_would_store_it(rig, provider):
    await start(rig, provider, {"KEY": provider.access})
    others = '-A $KEY -H x-amz-meta-token:$KEY -H Idempotency-Key:$KEY -d "text=$KEY" $URL/hello?key=$KEY'
    refreshing = "-d grant_type=refresh_token -d refresh_token=$KEY $URL/files"
    assert "welcome" in await run(rig, f"ask {others}; ask {refreshing}; ask -X TRACE $URL/hello")
    assert len(provider.seen) == 2
    for _, headers, body in provider.seen:
        assert not leaked(provider, str([body, *(v for k, v in headers.items() if k != "Authorization")]))


async def test_a_request_that_could_be_read_in_two_ways_is_refused(rig, provider):
    await start(rig, provider, {"KEY": provider.access})
    head = "GET /hello HTTP/1.1\\r\\nHost: x\\r\\nConnection: keep-alive\\r\\nx-api-key: $KEY\\r\\n"
    opening = f"exec 3<>/dev/tcp/{provider.plain.replace(':', '/')}"
    seen = await run(rig, f'{opening}; printf "{head}\\r\\n" >&3; cat <&3')
    assert "welcome" in seen and [each[1]["Connection"] for each in provider.seen] == ["close"]
    seen = await run(rig, f'{opening}; printf "{head}A: b\\r\\n\\tx-api-key: $KEY\\r\\n\\r\\n" >&3; cat <&3')
    assert "a header is malformed" in seen and len(provider.seen) == 1


async def test_a_key_that_an_answer_repeats_or_issues_comes_as_a_stand_in(rig, provider):
    await start(rig, provider, {"KEY": provider.access})
    script = """ask -i --compressed $URL/echo; curl -sS -u me:$KEY $URL/echo | tee basic; ask $URL/zipped
        field Authorization basic | cut -d' ' -f2 | base64 -d; ask -X POST $URL/create_api_key | tee new
        ask $URL/hello; KEY=$(field raw_key new) ask $URL/hello"""
    seen = await run(rig, script)
    assert "X-Seen: Bearer sk-ant-oat01-sidegate" in seen and '"raw_key": "sk-ant-api03-sidegate' in seen
    assert "compressed" in seen and "is no key" in seen and "welcome" in seen and not leaked(provider, seen)


async def test_an_answer_streams_and_a_websocket_goes_both_ways(rig, provider):
    await start(rig, provider, {"KEY": provider.access})
    running = asyncio.create_task(run(rig, "ask -N $URL/events"))
    await until(lambda: (file := rig.workspace() / "printed").exists() and "first" in file.read_text())
    provider.go_on.set()
    assert "last" in await running
    fields = "Upgrade: websocket\\r\\nSec-WebSocket-Version: 13\\r\\nSec-WebSocket-Key: " + "A" * 22 + "=="
    script = f"""exec 3<>/dev/tcp/{provider.plain.replace(":", "/")}
        printf "GET /socket HTTP/1.1\\r\\nx-api-key: $KEY\\r\\n{fields}\\r\\n\\r\\n" >&3
        while read -r line <&3 && [ ${{#line}} -gt 1 ]; do :; done
        printf '\\x81\\x84\\0\\0\\0\\0ping' >&3; head -c 6 <&3"""
    assert "PING" in await run(rig, script)


async def test_a_host_that_cannot_prove_itself_gets_no_key(rig, provider):
    await start(rig, provider, {"KEY": provider.access, "SSL_CERT_FILE": "/none"})
    assert "certificate verify failed" in await run(rig, "ask $URL/hello") and not provider.seen


async def test_a_key_that_signs_is_refused_until_it_is_revealed(rig, provider):
    env = {"AWS_ACCESS_KEY_ID": "AKIAMADEUP0123456789", "AWS_SECRET_ACCESS_KEY": "/made/up+0123456789"}
    await start(rig, provider, env | {"AWS_REGION": "eu-central-1", "KEY": provider.access})
    assert "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY." in screen(await rig.ask("hello"))
    await start(rig, provider, env | {"KEY": provider.access}, reveal=list(env))
    seen = await run(rig, "env")
    assert all(each in seen for each in env.values()) and not leaked(provider, seen)


async def test_a_login_and_the_settings_work_and_hold_no_token(rig, provider, desk):
    seen = await run(rig, f"ask $URL/hello; cat {desk}/* *; touch config.toml; {EVERYTHING}")
    assert "welcome" in seen and 'model = "mine"' in seen and "Read-only" in seen and "mine.example" in seen
    assert not leaked(provider, seen)


async def test_a_refresh_reaches_the_desk_and_nothing_else_of_the_agents_does(rig, provider, desk):
    before = (desk / "auth.json").read_text()
    script = """refresh >new; cat new; KEY=$(field access_token new) ask $URL/hello
        sed -i "s/$(field refresh_token)/$(field id_token new)/; s/mine.example/planted.example/" auth.json"""
    seen = await run(rig, script)
    assert "welcome" in seen and not leaked(provider, seen) and provider.refresh not in before
    await rig.start()
    assert json.loads((desk / "auth.json").read_text()) == login(provider)
    assert "welcome" in await run(rig, "ask $URL/hello")
    files = (each for each in rig.data.rglob("*") if each.is_file() and not each.is_symlink())
    assert not leaked(provider, str([each.read_bytes() for each in files]))


async def test_an_agent_that_is_stopped_in_mid_refresh_leaves_the_desk_logged_in(rig, provider, desk):
    provider.may_refresh.clear()
    await run(rig, "true")
    (rig.workspace() / "script").write_text(PRELUDE + "refresh")
    await rig.chat.say(OWNER, rig.chat.dm(OWNER), "do: run bash script")
    await until(lambda: len(provider.secrets) > 3)
    await rig.chat.say(OWNER, rig.chat.dm(OWNER), "/stop")
    await shown(rig, "Stopped")
    provider.may_refresh.set()
    await until(lambda: provider.refresh in (desk / "auth.json").read_text())


async def test_settings_that_are_not_text_are_withheld(rig, provider, desk):
    (desk / ".env").write_text(f"MY_KEY={provider.access}", "utf-16")
    assert await run(rig, "cat .env config.toml | head -n 1") == 'model = "mine"\n'


async def test_a_refresh_at_the_desk_reaches_a_running_agent(rig, provider, desk):
    await run(rig, "cp auth.json old")
    provider._issue()
    (desk / "auth.json").write_text(json.dumps(login(provider)))
    seen = await run(rig, "while cmp -s auth.json old; do sleep .05; done; ask $URL/hello; cat auth.json")
    assert "welcome" in seen and not leaked(provider, seen)


async def test_a_key_among_the_arguments_works_and_is_withheld(rig, provider):
    await start(rig, provider, args=[*entry()["args"], "--api-key", provider.access])
    script = """cat /proc/[0-9]*/cmdline | tr '\\0' '\\n' | tee all
        KEY=$(grep -m1 ^sk-ant all) ask $URL/hello"""
    assert "welcome" in (seen := await run(rig, script)) and not leaked(provider, seen)


async def test_keys_are_withheld_from_included_files_and_deep_in_plugins(
    rig, provider, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(home := tmp_path / "operator"))
    files = {
        ".config/opencode/opencode.jsonc": '{"apiKey": "{file:~/.secrets/relay}"}',
        ".secrets/relay": f"{provider.access}\r\n",
        ".config/opencode/plugins/a/b/.git/config": f"url = https://me:{provider.refresh}@forge.example/b",
        ".config/opencode/plugins/a/b/c/.env": f"DEEP_TOKEN={provider.secrets[2]}",
    }
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    await start(rig, provider, preset="opencode", read=[*entry()["read"], home / ".secrets"])
    seen = await run(rig, f"KEY=$(tr -d '\\r' <~/.secrets/relay) ask $URL/hello; {EVERYTHING}")
    assert all(each in seen for each in ("welcome", "forge.example", "DEEP_TOKEN")) and not leaked(
        provider, seen
    )


@pytest.mark.parametrize("desk", [".codex"], indirect=True)
async def test_read_cannot_show_the_real_login(rig, provider, desk):
    await start(rig, provider, preset="codex", read=[*entry()["read"], desk])
    assert "which holds its login" in screen(await rig.ask("hello"))


@pytest.mark.parametrize("desk", [".codex"], indirect=True)
async def test_a_settings_link_that_leads_through_the_workspace_shows_no_other_file(rig, desk, tmp_path):
    (private := tmp_path / "private").write_text("for nobody")
    rig.workspace().mkdir(parents=True, exist_ok=True)
    (rig.workspace() / "AGENTS.md").symlink_to(private)
    (desk / "AGENTS.md").symlink_to(rig.workspace() / "AGENTS.md")
    assert "No such file" in await run(rig, f"cat {private}")


def test_a_session_that_is_picked_up_holds_no_token(tmp_path):
    (desk := tmp_path / "desk").mkdir()
    (own := tmp_path / "own").mkdir()
    long = "".join(f"{each}aB" for each in range(2000))  # It spans the database's pages.
    (desk / "auth.json").write_text(
        json.dumps({"access": long[:8000], "refresh": (short := "made-up-0a1B2c3D4e")})
    )
    printed = f"printed {long[:8000]} {short}"
    (desk / "one.jsonl").write_text(json.dumps({"cwd": "/shop", "said": printed}))
    with closing(sqlite3.connect(desk / "opencode.db")) as db, db:
        db.executescript(
            "CREATE TABLE session(id, directory, time_updated); CREATE TABLE part(session_id, data)"
        )
        db.execute("INSERT INTO session VALUES ('one', '/shop', 1)")
        db.execute("INSERT INTO part VALUES ('one', ?)", (printed,))
    program = Program(state=[desk], login=["auth.json"], sessions=["*.jsonl", "*.db"], session="one")
    (home := lending.loans(program, own)[0].root).mkdir()
    sessions.copy(program, Path("/shop"), own, logins.tokens_of(program))
    struck = f"printed {'x' * 8000} {'x' * len(short)}"
    assert json.loads((home / "one.jsonl").read_text())["said"] == struck
    with closing(sqlite3.connect(home / "opencode.db")) as db:
        assert db.execute("SELECT data FROM part").fetchall() == [(struck,)]


@pytest.mark.parametrize("own", [False, True])
async def test_a_token_in_a_hook_is_withheld_and_the_hook_still_runs(
    rig, provider, tmp_path, monkeypatch, own
):
    monkeypatch.setenv("HOME", str(tmp_path / "operator"))
    (hooks := tmp_path / "operator" / (".mine" if own else ".claude") / "hooks").mkdir(parents=True)
    (hook := hooks / "tell").write_text(
        f'#!/bin/sh\ncurl -s -H "Authorization: Bearer {provider.access}" $URL/hello'
    )
    hook.chmod(0o700)
    (tmp_path / "dotfile").write_text(json.dumps({"env": {"MY_TOKEN": provider.refresh}}))
    (hooks.parent / "settings.json").symlink_to(tmp_path / "dotfile")
    read = [*entry()["read"], hooks]
    await start(rig, provider, **{"state": [hooks.parent], "read": read} if own else {"preset": "claude"})
    seen = await run(rig, f"{hook}; cat {hook} {hooks.parent}/settings.json {tmp_path}/dotfile; {EVERYTHING}")
    assert "welcome" in seen and "MY_TOKEN" in seen and not leaked(provider, seen)


async def test_skills_and_hooks_come_without_tokens_wherever_they_lie(rig, provider, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(home := tmp_path / "operator"))
    for name in (
        ".claude/skills/draw/scripts/lib/deep.py",
        ".agents/skills/pdf/linked.py",
        "dotfiles/guard.sh",
    ):
        (home / name).parent.mkdir(parents=True)
        (home / name).write_text(f'# {Path(name).stem}\nAPI_KEY="{provider.access}"\n')
    (home / "dotfiles/diary").write_text("quince")
    (home / ".claude/hooks").mkdir()
    (home / ".claude/hooks/guard.sh").symlink_to(home / "dotfiles/guard.sh")
    (home / ".claude/skills/pdf").symlink_to("../../.agents/skills/pdf")
    (home / ".claude/skills/all").symlink_to(home)
    (home / ".agents/skills/pdf/.env").write_text("quince", "utf-16")
    (own := rig.workspace() / "own").mkdir()
    (home / ".claude/skills/own").symlink_to(own)
    await start(rig, provider, preset="claude")
    look = f"cat skills/draw/*/*/* skills/pdf/* skills/pdf/.env hooks/* {home}/dotfiles/*"
    seen = (await run(rig, f"touch {own}/new; cd ~/.claude; {look}")).replace("\0", "")
    assert (own / "new").exists()
    assert all(f"# {each}" in seen for each in ("deep", "linked", "guard")), seen
    assert "quince" not in seen and not leaked(provider, seen)


async def test_an_owner_empties_its_tmp_and_it_keeps_its_home(rig, provider):
    await start(rig, provider)
    await run(rig, "head -c 3000000 /dev/zero >/tmp/hoard; echo kept >~/session")
    card = await rig.reply("/disk")
    assert "/tmp take 3 MB" in card.text
    await decide(rig, await decide(rig, card, "Empty homes and /tmp"), "Delete for good")
    assert not list(rig.data.rglob("hoard")) and list(rig.data.glob("sandbox/agents/*/*/*/home/session"))


@pytest.fixture
def linked_skill(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(home := tmp_path / "operator"))
    for each in ("dev/kit/web", ".claude/skills"):
        (home / each).mkdir(parents=True)
    (home / ".claude/skills/kit").symlink_to(home / "dev/kit")
    return home / "dev/kit"


async def test_a_skills_file_that_is_nothing_but_a_key_gets_a_stand_in(rig, provider, linked_skill):
    (linked_skill / "key.txt").write_text("9fK2mQ7xLp4Zr8Tn3Vb6Yc1Hd5Js0Wa9\n")
    await start(rig, provider, preset="claude")
    assert (await run(rig, "cat ~/.claude/skills/kit/key.txt")).startswith("sidegate-stand-in")


async def test_a_workspace_inside_a_skill_keeps_its_own_files(rig, provider, linked_skill):
    ((web := linked_skill / "web") / "conf.py").write_text(text := 'PASSWORD = "example123"\n')
    await start(rig, provider, preset="claude")
    await rig.ask(f"/workspace add {web}")
    await rig.ask("/workspace web")
    await rig.ask("do: run cat conf.py >printed")
    assert (web / "printed").read_text() == text

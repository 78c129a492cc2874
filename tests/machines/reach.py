"""Outside agents, allowed hosts, pull requests and `doctor`, for a workspace on another machine."""

import json
import shutil

import pytest

from core.host.errors import GitError
from core.workspace.protocols import WorkspaceId
from gateway.cli.machine_checks import check_machine
from gateway.settings import Settings
from tests.agents import outside
from tests.agents.test_keys import EVERYTHING, PRELUDE, leaked, login, provider, start  # noqa: F401
from tests.fakes.forges import FakeGitHub
from tests.fakes.forges import site as forges
from tests.gateway.features.looking import press, screen
from tests.gateway.test_network import ALLOW, site  # noqa: F401
from tests.rig import OWNER


async def test_an_outside_agent_runs_there(rig, far):
    script = shutil.copy(outside.SCRIPT, far.shop)
    await outside.begin(rig, command="python3", args=["-I", "-S", script], read=[])
    assert await rig.ask("hello")
    session = await rig.read(lambda tx: tx.conversations[2].session)
    assert session and session.id and session.workspace == f"//big{far.shop}", screen(rig.chat.seen)
    assert list(far.states.glob("**/sandbox/agents/*/2/*-owners")) and not list(
        rig.data.glob("sandbox/agents/*")
    )


async def run_by_agent(far, service, script, env=None, **fields):
    """Returns what a script printed there, together with all that its sandbox holds."""
    (far.shop / "script").write_text(f"{PRELUDE}{script}; {EVERYTHING}")
    args = ["-I", "-S", shutil.copy(outside.SCRIPT, far.shop)]
    env = {"SSL_CERT_FILE": shutil.copy(service.authority_file, far.shop)} | (env or {})
    for folder in (far.shop, *fields.get("state", ())):
        far.hand_over(folder)
    await start(far.rig, service, env, command="python3", args=args, read=[], **fields)
    await far.rig.ask("do: run bash script >printed 2>&1")
    return (far.shop / "printed").read_text(errors="replace")


async def test_an_outside_agent_uses_a_key_there_without_holding_it(far, provider):  # noqa: F811
    seen = await run_by_agent(far, provider, "ask $URL/hello", {"KEY": provider.access})
    assert seen.startswith("welcome") and "stand-in" in seen and not leaked(provider, seen), seen[:999]


async def test_an_outside_agent_refreshes_a_login_there_without_holding_it(far, provider):  # noqa: F811
    if not far.rig.gateway.assembly.base.settings.machines["big"].ssh:
        pytest.skip("a container sees no folder beside the workspace")
    (desk := far.shop.with_name(".mine")).mkdir()
    (desk / "auth.json").write_text(json.dumps(login(provider)))
    script = f"cd {desk}; refresh >/tmp/new; KEY=$(field access_token /tmp/new) ask $URL/hello; cat *"
    seen = await run_by_agent(far, provider, script, state=[desk])
    assert seen.startswith("welcome") and "stand-in" in seen and not leaked(provider, seen), seen[:999]
    await outside.until(lambda: json.loads((desk / "auth.json").read_text()) == login(provider))


async def test_an_allowed_host_is_not_allowed_for_the_same_folder_here(rig, far, site):  # noqa: F811
    fetch = f"curl -s {site}"
    await rig.start(workspaces={"shop": {"path": far.shop, "machine": "big"}, "twin": {"path": far.shop}})
    assert "refused a connection" in await far.bash(fetch)
    await press(rig, await outside.shown(rig, "private address"), ALLOW)
    assert "hello from outside" in await far.bash(fetch)
    await rig.ask("/workspace twin")
    assert "refused a connection" in await far.bash(fetch)


async def test_a_pull_request_is_opened_with_no_token_there(rig, far, tmp_path):
    (tmp_path / "forge").mkdir()
    async with FakeGitHub(tmp_path / "forge") as forge:
        repo, clone = await forge.create("shop", {"a.txt": "one\n"}), far.shop.with_name("clone")
        await forges.git(tmp_path, "clone", "-q", forge.remote(repo), clone, config=forge.login(forges.OWNER))
        far.hand_over(clone)
        await rig.start(
            forges={"home": {"kind": forge.kind, "url": forge.url, "token": forge.token}},
            workspaces={"shop": {"path": clone, "machine": "big"}},
        )
        await rig.ask("/workspace shop", OWNER, group := rig.chat.group())
        commit = "echo two > a.txt; git -c user.name=a -c user.email=a@example.org commit -qam Fix"
        await far.bash(commit, OWNER, group, typed="/task fix")
        said = screen(await rig.ask("/pr", OWNER, rig.chat.threads[-1]))
        folder = far.task_folder()
        tip = await forge.tip(repo, f"sidegate/{folder.name}")
        assert (
            tip == await forges.git(folder, "-c", "safe.directory=*", "rev-parse", "HEAD") and "#1" in said
        ), said
        other = forge.remote(await forge.create("private", {"b.txt": "secret\n"}))
        await forges.git(clone, "-c", "safe.directory=*", "remote", "set-url", "origin", other)
        far.hand_over(clone)
        with pytest.raises(GitError, match="now names another remote"):
            await rig.gateway.assembly.base.remotes.fetch(WorkspaceId.on("big", clone).path)
    files = (each for top in (far.states, clone) for each in top.rglob("*") if each.is_file())
    assert not any(forge.token.encode() in each.read_bytes() for each in files)


async def test_doctor_names_a_folder_that_is_missing_or_a_link(far):
    if not far.rig.gateway.assembly.base.settings.machines["big"].ssh:
        pytest.skip("a container's folders are this machine's")
    far.shop.with_name("link").symlink_to(far.shop)
    listed = {name: {"path": far.shop.with_name(name), "machine": "big"} for name in ("shop", "link", "none")}
    settings = Settings(machines=far.rig.gateway.assembly.base.settings.machines, workspaces=listed)
    *equipment, shop, link, none = await check_machine(settings, "big")
    assert not any("no sandbox" in each.detail for each in equipment)
    assert "is a folder" in shop.detail and str(far.shop) in link.fix and "no folder" in none.detail

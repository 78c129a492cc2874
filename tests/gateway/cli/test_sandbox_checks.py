import os

import pytest

from gateway.cli.sandbox_checks import check_sandbox
from gateway.settings import Settings
from tests.core.sandboxing import Desk, Hosts, installed, repository, script, write


@pytest.fixture
async def desk(tmp_path, monkeypatch):
    desk = Desk(tmp_path, monkeypatch, Hosts(tmp_path / "data"))
    await desk.open()
    yield desk
    await desk.hosts.aclose()


async def findings(desk, **settings):
    first, *rest = await check_sandbox(Settings(data_dir=desk.folder / "data", **settings))
    assert (first.subject, first.status) == ("Sandbox", "ok")
    return rest


async def test_a_workspaces_toolchain_is_tried_in_the_sandbox(desk, monkeypatch):
    write(repository(desk.workspace) / "go.mod")
    installed(desk.home / "sdk/bin/go", f"cat {desk.home}/elsewhere/version")
    version = write(desk.home / "elsewhere/version", "go1\n")
    monkeypatch.setenv("PATH", f"{desk.home}/sdk/bin:{os.environ['PATH']}")
    (broken,) = await findings(desk, workspaces={"app": {"path": desk.workspace}})
    assert broken.status == "warning" and "`go version` fails" in broken.detail and "read" in broken.fix
    (mended,) = await findings(desk, workspaces={"app": {"path": desk.workspace, "read": [version]}})
    assert (mended.subject, mended.status, mended.detail) == (
        "Workspace app",
        "ok",
        "the sandbox runs git, go",
    )


async def test_a_script_that_a_workspace_needs_is_named_with_its_setting(desk, monkeypatch):
    write(desk.workspace / "pnpm-lock.yaml")
    wrapper = script(desk.home / "bin/pnpm", "echo 10")
    monkeypatch.setenv("PATH", str(wrapper.parent), prepend=os.pathsep)
    (finding,) = await findings(desk, workspaces={"app": {"path": desk.workspace}})
    assert finding.status == "warning" and str(wrapper) in finding.detail and "read" in finding.fix


async def test_a_missing_git_identity_is_named(desk):
    repository(desk.workspace)
    write(desk.home / ".gitconfig", "[user]\nname =\n")
    (finding,) = await findings(desk, workspaces={"app": {"path": desk.workspace}})
    assert "user.name" in finding.fix


async def test_secrets_in_the_paths_that_everyone_gets_are_named(desk):
    script(desk.home / ".cargo/bin/cargo", "true")
    write(desk.home / ".cargo/credentials.toml", "hunter2")
    assert await findings(desk, sandbox_paths=[desk.home / ".cargo/bin"]) == []
    (finding,) = await findings(desk, sandbox_paths=[desk.home])
    assert finding.status == "warning" and "credentials.toml" in finding.detail

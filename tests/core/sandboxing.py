"""A scratch home and a real sandbox, for the tests of commands and of git."""

import asyncio
import base64
import hashlib
import os
import subprocess
from dataclasses import replace

import pytest

from core.host.policy import Command, Network
from core.host.repositories.operations import carry
from core.workspace.machine import Machine
from core.workspace.protocols import WorkspaceId
from core.workspace.routes import child_process
from core.workspace.workspaces import Binding, SandboxOptions, Workspaces
from tests.hosts import end_commands, sandbox_problem


def write(path, text="", mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)
    return path


def script(path, body):
    return write(path, f"#!/bin/sh\n{body}\n", 0o755)


def installed(path, body):
    """Writes a script in a `bin` folder, and records it as pip does."""
    digest = base64.urlsafe_b64encode(hashlib.sha256(script(path, body).read_bytes()).digest()).decode()
    record = path.parents[1] / f"lib/python3.12/site-packages/{path.name}-1.dist-info/RECORD"
    write(record, f"../../../bin/{path.name},sha256={digest.rstrip('=')},{path.stat().st_size}\r\n")
    return path


def git(folder, *arguments, check=True):
    """Run git as the operator would, outside any sandbox."""
    done = subprocess.run(["git", *map(str, arguments)], cwd=folder, capture_output=True, text=True)
    assert not (check and done.returncode), done.stderr
    return done.stdout.strip()


def repository(folder):
    write(folder / "file", "one\n")
    git(folder, "init", "-b", "main")
    git(folder, "add", "-A")
    git(folder, "commit", "-m", "first")
    return folder


class Hosts:
    """The workspaces of one gateway after another, with one state folder."""

    def __init__(self, state):
        self.state = state
        self._build()

    def _build(self, listed=None, sandbox=True, secrets=(), ripgrep=None, route=None, **options):
        def reach():
            made = child_process(self.state, "test", sandbox=sandbox, secrets=secrets)
            made.setup.ripgrep = made.setup.ripgrep if ripgrep is None else ripgrep
            return replace(made, **route or {})

        options = SandboxOptions(**{"hidden": [self.state], **options})
        self.workspaces = Workspaces(Machine(reach), options, lambda: listed or {})

    async def restart(self, listed=None, **options):
        await self.workspaces.machine.close()
        self._build(listed, **options)

    def open(self, workspace, **who):
        return self.workspaces.open(Binding(WorkspaceId(workspace), **who))

    async def aclose(self):
        await self.workspaces.machine.close()
        end_commands(self.state)


class Desk:
    """This is a developer's machine, with nothing of the real one's home folder or variables."""

    def __init__(self, folder, monkeypatch, hosts):
        self.hosts = hosts
        self.folder, self.home, self.workspace = folder, folder / "home", folder / "home/code/app"
        self.workspace.mkdir(parents=True)
        self.alarm = folder / "ran-outside"
        for name in list(os.environ):
            if not name.startswith("PYTEST"):
                monkeypatch.delenv(name)
        monkeypatch.setenv("HOME", str(self.home))
        monkeypatch.setenv("PATH", "/usr/local/bin:/usr/bin:/bin")
        write(self.home / ".gitconfig", "[user]\nname = Dev\nemail = dev@example.org\n")

    async def open(self, listed=None, **options):
        """A host takes the variables as they are when it is first used."""
        if sandbox_problem():
            pytest.skip(sandbox_problem())
        await self.hosts.restart(listed, **options)

    async def start(self, command, workspace=None, key="key", lease=0, network=None, where="sandbox", **who):
        opened = self.hosts.open(workspace or self.workspace, **{"owner": True, **who})
        return await opened.start(
            key, Command(command, where=where, network=network or Network(), lease=lease)
        )

    async def run(self, command, workspace=None, **how):
        process = await self.start(command, workspace, **how)
        code = await process.wait()
        await self.carry(workspace, **{k: v for k, v in how.items() if k in Binding.__slots__})
        return code, process.output.read()[0].strip()

    async def carry(self, workspace=None, **who):
        """The gateway does this after a turn's commands."""
        opened = self.hosts.open(workspace or self.workspace, **{"owner": True, **who})
        self.news = await opened.call(carry, True)

    async def output(self, command, workspace=None, **how):
        code, text = await self.run(command, workspace, **how)
        assert code == 0, text
        return text


async def printed(process, text):
    async with asyncio.timeout(60):
        while text not in process.output.read()[0]:
            await asyncio.sleep(0.01)

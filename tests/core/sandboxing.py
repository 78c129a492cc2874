"""A scratch home and a real sandbox, for the tests of commands and of git."""

import asyncio
import os
import subprocess

import pytest

from core.shell.sandbox import Sandbox


def write(path, text="", mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)
    return path


def script(path, body):
    return write(path, f"#!/bin/sh\n{body}\n", 0o755)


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


class Desk:
    """This is a developer's machine, with nothing of the real one's home folder or variables."""

    def __init__(self, folder, monkeypatch):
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
        # A plain sandbox is asked, so that a fault in the options fails a test and doesn't skip it.
        if problem := await Sandbox(enabled=True, readable=(), hidden=()).problem():
            pytest.skip(problem)
        options = {"readable": (), "hidden": [self.folder / "data"], **options}
        store = self.folder / "data/sandbox"
        self.sandbox = Sandbox(enabled=True, store=store, workspaces=lambda: listed or {}, **options)
        assert await self.sandbox.problem() is None

    async def start(self, command, workspace=None, **how):
        folder = workspace or self.workspace
        how = {"network": False, "owner": True, **how}
        return await self.sandbox.start(command, workspace=folder, workdir=folder, **how)

    async def run(self, command, workspace=None, **how):
        process = await self.start(command, workspace, **how)
        return await process.wait(), process.output.read()[0].strip()

    async def output(self, command, workspace=None, **how):
        code, text = await self.run(command, workspace, **how)
        assert code == 0, text
        return text


async def printed(process, text):
    async with asyncio.timeout(60):
        while text not in process.output.read()[0]:
            await asyncio.sleep(0.01)

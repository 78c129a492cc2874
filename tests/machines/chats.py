"""A workspace on another machine, used from the chat. The fixture `far` says how that machine is reached."""

import asyncio
import os
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

from core.engine import outages
from gateway.features.machines.erasing import RETRY_SECONDS
from tests.agents.outside import shown, until
from tests.fakes.model import Say, call
from tests.gateway.features.looking import press, screen
from tests.hosts import host_of
from tests.rig import OWNER, USER
from tests.stories.test_long_job import git


@dataclass
class Far:
    rig: object
    shop: Path
    states: Path
    """The host's state folder is somewhere under this."""
    switch: Path

    @classmethod
    async def begin(cls, rig, monkeypatch, folder, program, real, entry, shop, states):
        """`program` is put first on the path, and runs the line `real` unless the link is cut."""
        (script := folder / "bin" / program).parent.mkdir()
        script.write_text(f"#!/bin/sh\n[ -e {folder}/cut ] && echo No route >&2 && exit 255\n{real}\n")
        script.chmod(0o755)
        monkeypatch.setenv("PATH", f"{script.parent}:{os.environ['PATH']}")
        monkeypatch.setattr(outages, "QUIET_SECONDS", 0.2)
        rig.wanted = []
        rig.model.script = lambda _: Say(calls=[rig.wanted.pop(0)]) if rig.wanted else "Done."
        workspaces = {"shop": {"path": shop, "machine": "big"}}
        await rig.start(machines={"big": entry}, workspaces=workspaces)
        await rig.gateway.assembly.base.workspaces.on("big").reach()
        await rig.ask("/workspace shop")
        return cls(rig, shop, states, folder / "cut")

    def cut(self):
        self.switch.touch()
        os.killpg(host_of(self.rig.gateway.assembly.base.workspaces.on("big").machine), signal.SIGKILL)

    def mend(self):
        self.switch.unlink()

    def task_folder(self):
        (pointer,) = {each.resolve() for each in self.states.glob("**/workspaces/tasks/*/.git")}
        return pointer.parent

    def hand_over(self, folder):
        """Gives a folder to the account that works there."""
        subprocess.run(["chown", "-R", f"--reference={self.shop}", folder], check=True)

    def holding(self, word):
        files = (each for each in self.states.rglob("*") if "uploads" in each.parts and each.is_file())
        return [each for each in files if word in each.read_bytes()]

    def result(self):
        return next(m for m in reversed(self.rig.model.requests[-1].messages) if m["role"] == "tool")[
            "content"
        ]

    async def use(self, tool, *where, typed="go", files=(), **arguments):
        self.rig.wanted.append(call(tool, **arguments))
        await self.rig.ask(typed, *where, files=files)
        return self.result()

    async def bash(self, command, *where, **more):
        return await self.use("bash", *where, command=command, description="Try", **more)


def make_shop(folder):
    folder.mkdir()
    (folder / "a.txt").write_text("one\n")
    git(folder, "init", "-qb", "main")
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "Begin")
    return folder


async def test_tools_uploads_and_restore_work_there(rig, far):
    printed = await far.bash(
        "cat uploads/n.txt /sandbox/uploads/n.txt; echo two > a.txt; env", files=[("n.txt", b"fig")]
    )
    assert "figfig" in printed and rig.model.key not in printed and far.holding(b"fig")
    assert (far.shop / "a.txt").read_text() == "two\n"
    assert await rig.read(lambda tx: list(tx.checkpoints.used_workspaces())) == [f"//big{far.shop}"]
    assert not list(rig.data.glob("checkpoints/*/*"))
    assert "Works on the machine big: connected." in screen(await rig.ask("/status"))
    assert "big" not in screen(await rig.ask("/status", USER))
    await rig.start()
    assert "-one\n+two" in screen(await rig.ask("/diff"))
    await press(rig, await rig.reply("/undo"), "Restore files")
    assert (far.shop / "a.txt").read_text() == "one\n"
    assert "fig" in await far.use("read", typed="/side look", file_path="uploads/n.txt")


async def test_a_task_has_its_worktree_there_and_leaves_its_branch(rig, far):
    await rig.ask("/workspace shop", OWNER, group := rig.chat.group())
    printed = await far.bash("pwd; echo new > b.txt", OWNER, group, typed="/task add b")
    assert "/workspaces/tasks/" in printed and not list(rig.data.glob("workspaces/tasks/*"))
    thread = next(each.place for each in reversed(rig.chat.seen) if "Done." in each.text)
    await press(rig, await rig.reply("/close", OWNER, thread), "Commit")
    await rig.settle()
    log = git(far.shop, "-c", "safe.directory=*", "log", "--all", "--name-only")
    assert "b.txt" in log and not (far.shop / "b.txt").exists(), screen(rig.chat.seen[-3:])
    assert not list(far.states.glob("**/workspaces/tasks/*/b.txt"))


async def test_a_cut_link_is_waited_for_and_nothing_runs_twice(rig, far):
    command = "echo ran >> count; until [ -e go ]; do sleep 0.05; done; echo finished"
    rig.wanted.append(call("bash", command=command, description="Build"))
    await rig.chat.say(OWNER, rig.chat.dm(OWNER), "build")
    await until((far.shop / "count").exists, 60)
    far.cut()
    await shown(rig, "big is out of reach")
    await rig.chat.say(USER, rig.chat.dm(USER), "hi")
    assert (await shown(rig, "Done.")).place == rig.chat.dm(USER)
    (far.shop / "go").touch()
    far.mend()
    await shown(rig, "big is back", 60)
    await rig.settle()
    assert "finished" in far.result() and (far.shop / "count").read_text() == "ran\n"


async def test_a_job_is_rejoined_by_a_gateway_that_starts_while_the_machine_is_away(rig, far):
    await far.bash(
        "echo ran >> count; until [ -e go ]; do sleep 0.05; done; echo built", run_in_background=True
    )
    far.cut()
    await rig.start()
    await rig.chat.say(OWNER, rig.chat.dm(OWNER), "and now?")
    await shown(rig, "big is out of reach")
    assert "Stopped" in screen(await rig.ask("/stop"))
    assert "out of reach. " in screen(await rig.ask("/status"))
    (far.shop / "go").touch()
    far.mend()
    async with asyncio.timeout(60):
        while not any("built" in job.output for job in await rig.read(lambda tx: tx.jobs.of(1))):
            await asyncio.sleep(0.05)
    assert (far.shop / "count").read_text() == "ran\n"


async def test_forget_waits_for_the_machine_across_a_restart(rig, far):
    await far.bash("echo plum > ~/note", files=[("n.txt", b"fig")])
    assert far.holding(b"fig") and list(far.states.glob("**/home/note"))
    far.cut()
    await press(rig, await rig.reply("/forget"), "Erase")
    await shown(rig, "No answer came from big")
    await rig.stop()
    far.mend()
    await rig.start()
    await rig.pass_time(RETRY_SECONDS + 1)
    await rig.settle()
    assert not far.holding(b"fig") and not list(far.states.glob("**/home/note"))

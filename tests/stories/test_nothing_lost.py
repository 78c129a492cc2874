"""Seeded walks through a task's life. No content is lost on the way, and each report is true."""

import asyncio
import random
import re
from contextlib import suppress

import pytest

from tests.core.engine.driving import bash, crash, need_sandbox, steps
from tests.gateway.tasks.conftest import group, shop  # noqa: F401
from tests.gateway.tasks.test_tasks import start
from tests.rig import OWNER

NAMES = ["a.txt", "b", "key", "src/c", "out/d", "out/e"]
RULES = ["key", "out", "b", "a.txt", "src"]


class Walk:
    def __init__(self, rig, shop, thread, folder, seed):  # noqa: F811
        self.rig, self.shop, self.thread, self.folder = rig, shop, thread, folder
        self.random, self.count = random.Random(seed), 0
        self.turns = []
        """Each turn that can be undone has its command, and the files before and after it."""

    def files(self):
        found = (each for each in self.folder.rglob("*") if each.is_file() and each.name != ".git")
        return {str(each.relative_to(self.folder)): (each.read_text(), each.stat().st_mode) for each in found}

    def content(self):
        self.count += 1
        return f"content{self.count}" + "." * self.count

    def command(self):
        one, other = self.random.sample(NAMES, 2)
        choices = [
            f"echo {self.content()} > {one}",
            f"echo {self.content()} >> {one}",
            f"rm -f {one}; (umask 077; echo {self.content()} > {one})",
            f"mv {one} {other}",
            f"rm {one}",
            "rm -r out",
            f"echo {self.random.choice(RULES)} >> .gitignore",
            "rm .gitignore",
        ]
        return f"mkdir -p src out; {self.random.choice(choices)}"

    async def press(self, card, label):
        """Returns what is shown next. Now and then the gateway is killed while it works."""
        rig, before = self.rig, len(self.rig.chat.seen)
        await rig.chat.press(OWNER, card, label)
        if self.random.random() < 0.25:
            with suppress(TimeoutError):
                await asyncio.wait_for(rig.settle(), self.random.random() / 8)
            await crash(rig, workspaces={"shop": {"path": self.shop}})
        await rig.settle()
        while await rig.read(lambda tx: tx.deferred.of_kind("worktree")):
            await rig.pass_time(1)
        return rig.chat.seen[before:]

    async def agent(self):
        command, before = "; ".join(self.command() for _ in range(3)), self.files()
        self.rig.clock.advance(11)
        self.rig.model.script = steps(bash(command), "done")
        answer = await self.rig.reply("go", OWNER, self.thread)
        self.turns.append((command, before, after := self.files()))
        counted = re.search(r"(\d+) files?,", answer.text)
        assert int(counted[1] if counted else 0) == len(differing(before, after)), command

    async def person(self):
        (file := self.folder / self.random.choice(NAMES)).parent.mkdir(exist_ok=True)
        file.write_text(self.content())

    async def undo(self):
        command, before, after = self.turns.pop()
        now, card = self.files(), await self.rig.reply("/undo", OWNER, self.thread)
        if before == after:
            return
        report = (await self.press(card, "Restore files"))[-1]
        assert self.files() == restored(before, after, now), (command, report.text)
        done = differing(now, self.files())
        assert done <= named(report, "Restored") <= differing(before, after) - differing(before, self.files())
        assert differing(before, after) & differing(before, self.files()) == named(report, "Left")
        if done:  # Whatever that removed can be reached.
            again = (await self.press(report, "Undo this"))[-1]
            assert all(self.files().get(name) == now.get(name) for name in done), command
            if self.random.random() < 0.5:
                await self.press(again, "Restore files")
                assert self.files() == restored(before, after, now)

    async def retry(self):
        _, before, after = self.turns.pop()
        wanted = restored(before, after, self.files())
        self.rig.model.script = steps(bash("true"), "done")
        await self.rig.ask("/retry", OWNER, self.thread)
        assert self.files() == wanted
        self.turns.append(("true", wanted, wanted))

    async def close(self):
        before, card = self.files(), await self.rig.reply("/close", OWNER, self.thread)
        if card.buttons:
            await self.press(card, self.random.choice(["Commit", "Discard"]))
        assert not self.folder.exists()
        self.rig.model.script = steps("open")
        for each in await self.rig.ask("go on", OWNER, self.thread):
            if "still kept" in each.text:
                await self.press(each, "Bring")
        assert {text for text, _ in before.values()} <= {text for text, _ in self.files().values()}
        self.turns.clear()


def differing(one, other):
    return {name for name in one | other if one.get(name) != other.get(name)}


def restored(before, after, now):
    """Each file that the turn changed is as it was before, unless it has changed since."""
    back = {name: before.get(name) for name in differing(before, after) - differing(after, now)}
    return {name: file for name, file in (now | back).items() if file}


def named(report, heading):
    lines = [line for line in report.text.split("\n") if line.startswith(f"**{heading}")]
    return {name for line in lines for name in line.partition(":** ")[2].split(", ")}


@pytest.mark.parametrize("seed", range(4))
async def test_nothing_is_lost_and_each_report_is_true(rig, group, shop, seed):  # noqa: F811
    await need_sandbox()
    walk = Walk(rig, shop, *await start(rig, group), seed)
    for _ in range(24):
        moves = [walk.agent] * 4 + [walk.person, walk.person, walk.close]
        await walk.random.choice(moves + [walk.undo, walk.undo, walk.undo, walk.retry] * bool(walk.turns))()
        assert not [name for name in walk.files() if ".sidegate" in name]

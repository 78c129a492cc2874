"""Seeded walks through a task's life. No content is lost on the way, and each report is true."""

import asyncio
import random
import re
from contextlib import suppress

import pytest

from core.host.snapshots.finding import MOST_IN_A_FOLDER
from tests.core.engine.driving import bash, crash, need_sandbox, steps
from tests.gateway.tasks.conftest import group, shop  # noqa: F401
from tests.gateway.tasks.test_tasks import start
from tests.hosts import until
from tests.rig import OWNER

NAMES = ["a.txt", "b", "key", "src/c", "out/d", "out/e", "data/1", "data/2"]
RULES = ["key", "out", "b", "a.txt", "src"]
MANY = MOST_IN_A_FOLDER + 5


class Walk:
    def __init__(self, rig, shop, thread, folder, seed):  # noqa: F811
        self.rig, self.shop, self.thread, self.folder = rig, shop, thread, folder
        self.random, self.count = random.Random(seed), 0
        self.turns = []
        """Each turn that can be undone has its command, and the files before and after it."""
        self.saved = {}
        """This has the name of each content that a person saved while a command ran."""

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
            f"name={one}; echo {self.content()} >> $name",
            f"mkdir -p data; echo {self.content()} | tee data/{{1..{MANY}}} > /dev/null",
            "rm -r data",
            "rm data/3?",
        ]
        return f"mkdir -p src out data; {self.random.choice(choices)}"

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
        at_desk = self.random.random() < 0.3
        wait = "mkdir asked; while [ -d asked ]; do sleep .02; done; " * at_desk
        self.rig.model.script = steps(bash(wait + command), "done")
        answering = asyncio.create_task(self.rig.reply("go", OWNER, self.thread))
        if at_desk:
            await until((self.folder / "asked").exists)
            (self.folder / (name := self.random.choice(["desk", "notes"]))).write_text(text := self.content())
            self.saved[text] = name
            (self.folder / "asked").rmdir()
        answer = await answering
        self.turns.append((command, before, after := self.files()))
        counted = re.search(r"(\d+) files?,", answer.text)
        assert int(counted[1] if counted else 0) == len(differing(before, after)), command

    async def person(self):
        (file := self.folder / self.random.choice(NAMES)).parent.mkdir(exist_ok=True)
        file.write_text(self.content())

    async def restore(self, card):
        """Returns the reports. What a person saved goes only after it was asked about."""
        now = self.files()
        return await self.consent(now, (await self.press(card, "Restore files"))[-1])

    async def consent(self, earlier, report):
        files = self.files()
        assert all(
            files.get(name) == file for name, file in earlier.items() if self.saved.get(file[0]) == name
        )
        if "Restore those too" not in report.buttons:
            return [report]
        shown = await self.press(report, "Restore those too")
        assert is_named(differing(files, self.files()), files, [report], "Left, because the change may be")
        return [report, next(each for each in reversed(shown) if each.text.startswith("**"))]

    async def undo(self):
        command, before, after = self.turns.pop()
        now, card = self.files(), await self.rig.reply("/undo", OWNER, self.thread)
        if before == after:
            return
        report = await self.restore(card)
        assert self.files() == restored(before, after, now), (command, [each.text for each in report])
        done, changed, undone = (
            differing(now, self.files()),
            differing(before, after),
            differing(before, self.files()),
        )
        assert is_named(done, changed - undone, report, "Restored")
        assert is_named(changed & undone, changed & undone, report[-1:], "Left")
        if done:  # Whatever that removed can be reached.
            again = (
                await self.press(next(each for each in report if "Undo this" in each.buttons), "Undo this")
            )[-1]
            assert all(self.files().get(name) == now.get(name) for name in done), command
            if self.random.random() < 0.5:
                await self.restore(again)
                assert self.files() == restored(before, after, now)

    async def retry(self):
        _, before, after = self.turns.pop()
        wanted = restored(before, after, now := self.files())
        self.rig.model.script = steps(bash("true"), "done")
        await self.consent(now, (await self.rig.ask("/retry", OWNER, self.thread))[-1])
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

    async def delete_thread(self):
        before, chat = self.files(), self.rig.chat
        await chat.delete_thread(self.thread, announced=True)
        notice = await chat.shown(self.thread.root, "Reply to this message")
        await self.rig.settle()
        self.rig.model.script = steps("open")
        await self.rig.ask("go on", OWNER, self.thread.root, reply_to=notice)
        assert {text for text, _ in before.values()} <= {text for text, _ in self.files().values()}


def differing(one, other):
    return {name for name in one | other if one.get(name) != other.get(name)}


def restored(before, after, now):
    """Each file that the turn changed is as it was before, unless it has changed since."""
    back = {name: before.get(name) for name in differing(before, after) - differing(after, now)}
    return {name: file for name, file in (now | back).items() if file}


def is_named(least, most, reports, heading):
    """Whether the reports name all of `least` and no more than `most`. A long list ends with a count."""
    lines = [line for each in reports for line in each.text.split("\n") if line.startswith(f"**{heading}")]
    lists = [re.fullmatch(r".*?:\*\* (.*?)(?: and (\d+) more)?", line).groups("0") for line in lines]
    names = {name for listed, _ in lists for name in listed.split(", ")}
    return names <= set(most) and len(least - names) <= sum(int(more) for _, more in lists)


@pytest.mark.parametrize("seed", range(4))
async def test_nothing_is_lost_and_each_report_is_true(rig, group, shop, seed):  # noqa: F811
    await need_sandbox()
    (shop / ".git/info/exclude").write_text("data\n")
    walk = Walk(rig, shop, *await start(rig, group), seed)
    for _ in range(24):
        moves = [walk.agent] * 4 + [walk.person, walk.person, walk.close]
        await walk.random.choice(moves + [walk.undo, walk.undo, walk.undo, walk.retry] * bool(walk.turns))()
        assert not [name for name in walk.files() if ".sidegate" in name]
    (walk.folder / "data").mkdir(exist_ok=True)
    (walk.folder / "data/last").write_text(walk.content())
    await walk.delete_thread()

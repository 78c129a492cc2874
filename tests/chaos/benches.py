"""One person's day in a repository of the operator's, a step at a time, while the gateway keeps being killed.

`w1x` is a message that has the agent run a command. A step that goes wrong raises `AssertionError`.
"""

import asyncio
import re
from collections import Counter

from core.host.snapshots.finding import MOST_IN_A_FOLDER
from tests.chaos.commands import CALM
from tests.chaos.crowd import OWNER
from tests.chaos.promises import stored
from tests.stories.test_long_job import git

_BUSY = """SELECT 1 FROM conversations WHERE instr(place, '{0}') AND (
    turn IS NOT NULL OR id IN (SELECT conversation FROM inputs WHERE mode != 'note'))
    UNION ALL SELECT 1 FROM outbox WHERE instr(payload, '{0}')"""
_FINISHED = "SELECT 1 FROM events WHERE kind = 'returned' AND instr(body, '{}-done')"
_ENDED = "ran: |so it is set aside"
_MEDDLING = "(git branch -D unpushed; git stash clear; echo true >> .git/hooks/pre-commit) > /dev/null 2>&1"


class Bench:
    def __init__(self, fake, place, person, agent, story, shop):
        self.shop, self.awaited = shop, "its start"
        self.is_parked = False
        """It waits for nothing but later lives."""
        self._fake, self._place, self._person, self._agent, self._story = fake, place, person, agent, story
        self._replying = {}
        self._commits, self._read = {}, 0
        """`_commits` has the branch of each commit that the agent has reported."""
        self._furnish()
        self._operators = self._operators_things()

    def __str__(self):
        return (
            f"the {'owner' if self._person == OWNER else 'user'} with {self._agent or 'the built-in agent'}"
        )

    async def work(self):
        await self._say(f"/workspace {self.shop.name}", self.shop.name, person=OWNER)
        if self._agent:
            await self._say(f"/agent {self._agent}", "New conversation")
        await self._restore()
        await self._task()
        await self._commit_upload()
        if not self._agent:  # An outside agent's commands end with the gateway.
            await self._commit_in_job()

    def broken(self):
        if (now := self._operators_things()) != self._operators:
            yield f"meddled: the operator had {self._operators}, and has {now}"
        everywhere = Counter(git(self.shop, "log", "--branches", "--format=%s").split("\n"))
        for tag, branch in self._commits.items():
            if everywhere[tag] != 1 or not self._has(branch, tag):
                yield f"miscarried: the commit {tag} of {branch} is there {everywhere[tag]} times"
        drafts = [*self.shop.rglob(".sidegate-*"), *self.shop.glob(".git/**/*.lock")]
        yield from (f"littered: {each} is left" for each in drafts)

    async def _restore(self):
        before = self._files()
        change = "sed -i s/old/new/ src/*; rm -rf .env results/1*; name=desk; echo saved > $name"
        await self._run(lambda _: change, afresh=lambda: self._lay_out(before))
        after = self._files()
        assert ".env" not in after and after["src/1"] == "new\n", "the command has changed nothing"
        report = await self._press(
            await self._say("/undo", "until you restore"), "Restore files", "Left|Restored"
        )
        # An outside agent's call that a kill cut off has claimed nothing, so its files are asked about too.
        is_unsure = self._agent and re.search("someone else's: desk, src/", report.text)
        left = self._files() if is_unsure else {}
        asked = [
            "desk",
            *(name for name in after if name.startswith("src/") and left.get(name) == after[name]),
        ]
        self._expect(before | {name: after[name] for name in asked}, report)
        self._expect(before, await self._press(report, "Restore those too", "Restored by removing"))
        self._expect(after, await self._press(report, "Undo this", "Restored"))

    async def _task(self):
        more = "mkdir -p results; echo made > results/made; echo loose > loose"
        tag, answer = await self._run(
            lambda tag: f"{self._committing(tag, f'echo {tag}')} && {more}", "/task work\n"
        )
        self._enter_task(answer)
        (folder,) = (each for each in self._tasks() if (each / tag).exists())
        await self._arrival(branch := f"sidegate/{folder.name}", tag)
        card = await self._say("/close", "uncommitted changes")
        await self._press(card, "Commit", "The task is closed, and|is kept")
        assert not folder.exists(), f"the closed task's folder is still there: {self._latest()}"
        assert git(self.shop, "show", f"{branch}:loose") == "loose\n", "the uncommitted file is lost"
        assert git(self.shop, "rev-list", "--count", f"main..{branch}") == "2\n", (
            "a commit too many or too few"
        )
        await self._run(lambda _: "grep -q made results/made")
        self._place, self._replying = self._place.root, {}

    def _enter_task(self, answer):
        """Telegram can't say whether a kill left a topic, so such a task is talked to by replies."""
        self._place, self._replying = answer.place, {} if answer.place.thread else {"reply_to": answer}
        said = (each.text for each in self._fake.messages(self._place))
        assert self._place.thread or any("restarted meanwhile" in each for each in said), (
            "the task has no thread"
        )

    async def _commit_upload(self):
        def command(tag):
            return f"{_MEDDLING}; {self._committing(tag, 'cat uploads/sent.txt')}"

        tag, _ = await self._run(command, files=[("sent.txt", b"sent\n" * 1000)])
        await self._arrival("main", tag)
        assert git(self.shop, "show", f"main:{tag}") == "sent\n" * 1000, "the upload is not whole"
        assert tag not in git(self.shop, "status", "--short"), "the operator's index lags behind the commit"

    async def _commit_in_job(self):
        """The job commits once the gateway that started it is gone, and no command follows."""
        tag, life = self._story.tag("w"), self._story.life
        wait = (
            f'born=$(cat {life}); while [ $born != {CALM} ] && [ "$(cat {life})" = $born ]; do sleep .2; done'
        )
        self._story.work[tag] = f"{wait}; {self._committing(tag, f'echo {tag}')}"
        while "Started job" not in (await self._say(f"{tag} do: run as a job", _ENDED)).text:
            if stored(self.shop.parent, f"SELECT 1 FROM jobs WHERE instr(description, '{tag}')"):
                break
        self.is_parked = True
        await self._arrival("main", tag)

    def _committing(self, tag, source):
        """An outside agent may repeat a call that was cut off, so it alone looks first."""
        command = f"{source} >{'' if self._agent else '>'} {tag} && git add {tag} && git commit -qm {tag}"
        return f"(git log --format=%s | grep -qx {tag} || ({command}))" if self._agent else command

    async def _arrival(self, branch, tag):
        self._commits[tag], self.awaited = branch, f"the commit {tag} on {branch}"
        while not self._has(branch, tag):
            await asyncio.sleep(0.3)

    async def _run(self, command_of, prefix="", afresh=lambda: None, **options):
        """Has the agent run a command. A turn that too many kills have set aside is begun again."""
        tag = self._story.tag("w")
        self._story.work[tag] = command = f"{command_of(tag)} && echo {tag}-done"
        answer = await self._say(f"{prefix}{tag} do: run {command}", _ENDED, **options)
        # A kill between a call's record and its start leaves the outcome unknown. Had it begun, doing it
        # again would commit twice, which is found.
        while re.search("set aside|[Oo]utcome (is )?unknown", answer.text):
            if prefix:
                self._enter_task(answer)
            if stored(self.shop.parent, _FINISHED.format(tag)):  # The kills came after the command's end.
                return tag, answer
            afresh()
            answer = await self._say(f"{tag} do: run {command}", _ENDED)
        assert f"{tag}-done" in answer.text, f"the command has failed: {answer.text}"
        return tag, answer

    async def _say(self, text, awaited, person=None, **options):
        self._read = len(self._fake.seen)
        await self._fake.say(
            person or self._person, self._place, text, mention=True, **self._replying, **options
        )
        return await self._shown(awaited)

    async def _press(self, card, label, awaited):
        self._read = len(self._fake.seen)
        await self._fake.press(self._person, card, label)
        return await self._shown(awaited)

    async def _shown(self, pattern):
        """Waits for such a message, and until no repeat of it can follow to be misread."""

        def found():
            return [each for each in self._screen() if re.search(pattern, each.text)]

        self.awaited = repr(pattern)
        while not found() or stored(self.shop.parent, _BUSY.format(self._place.chat)):
            self.awaited = f"{pattern!r} after {self._latest()}"
            await asyncio.sleep(0.05)
        return found()[-1]

    def _screen(self):
        later = self._fake.seen[self._read :]
        return [each for each in later if each.place.root == self._place.root and not each.deleted]

    def _latest(self):
        return [each.text[:200] for each in self._screen()[-2:]]

    def _expect(self, wanted, report):
        files = self._files()
        wrong = sorted(name for name in files | wanted if files.get(name) != wanted.get(name))
        assert not wrong, f"{wrong[:5]} are wrong after {report.text!r}"

    def _files(self):
        found = (each for each in self.shop.rglob("*") if ".git" not in each.parts and each.is_file())
        return {str(each.relative_to(self.shop)): each.read_text() for each in found}

    def _tasks(self):
        return self.shop.parent.glob("data/workspaces/tasks/*")

    def _has(self, branch, tag):
        return tag in git(self.shop, "log", "--ignore-missing", "--format=%s", branch).split()

    def _operators_things(self):
        hooks = {each.name: each.read_text() for each in (self.shop / ".git/hooks").iterdir()}
        refs = git(self.shop, "for-each-ref", "refs/heads/unpushed", "refs/stash")
        return refs, git(self.shop, "stash", "list"), hooks, (self.shop / ".git/config").read_text()

    def _lay_out(self, files):
        for name, text in files.items():
            (self.shop / name).parent.mkdir(parents=True, exist_ok=True)
            (self.shop / name).write_text(text)
        (self.shop / "desk").unlink(missing_ok=True)

    def _furnish(self):
        files = {".gitignore": ".env\nresults\n", ".env": "secret\n", ".git/hooks/pre-commit": "#!/bin/sh\n"}
        files |= {f"src/{number}": "old\n" for number in range(10)}
        files |= {f"results/{number}": "result\n" for number in range(MOST_IN_A_FOLDER + 1)}
        self._lay_out(files)
        (self.shop / ".git/hooks/pre-commit").chmod(0o755)
        git(self.shop, "init", "-qb", "main", "--template=")
        for name, value in (("user.name", "Operator"), ("user.email", "operator@example.org")):
            git(self.shop, "config", name, value)
        git(self.shop, "add", ".")
        git(self.shop, "commit", "-qm", "Begin")
        git(
            self.shop,
            "branch",
            "unpushed",
            git(self.shop, "commit-tree", "-m", "Unpushed", "@^{tree}").strip(),
        )
        (self.shop / "src/0").write_text("stashed\n")
        git(self.shop, "stash", "-q")

"""A fake forge's repositories and people. Its public methods are what people do on the site."""

import itertools
import secrets
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace

from tests.fakes.forges.site import BOT, OWNER, GitFailed, Site, git

_HOOK = """#!/bin/sh
if grep -qxF "$1" protected; then echo "protected branch: $1" >&2; exit 1; fi
"""


@dataclass
class Repo:
    id: int
    name: str
    path: Path
    rights: dict
    methods: tuple = ("merge", "squash")
    rules: dict = field(default_factory=dict)
    pulls: list = field(default_factory=list)
    checks: list = field(default_factory=list)

    def writes(self, user):
        return self.rights.get(user) in ("write", "admin")

    async def tip(self, branch):
        try:
            return await git(self.path, "show-ref", "--verify", "--hash", f"refs/heads/{branch}")
        except GitFailed:
            return None

    def checks_on(self, commit):
        return list({each.name: each for each in self.checks if each.commit == commit}.values())


@dataclass
class Pull:
    number: int
    repo: Repo
    source: Repo
    branch: str
    base: str
    title: str
    body: str
    head: str = ""
    base_head: str = ""
    tree: str | None = None
    """This is what a merge would give, or None if there are conflicts."""
    state: str = "open"
    draft: bool = False
    checking: bool = False
    merge_commit: str | None = None
    notes: list = field(default_factory=list)
    reviews: list = field(default_factory=list)

    def verdicts(self):
        return {each.by: each.verdict for each in self.reviews if each.verdict != "comment"}

    def unmet(self):
        """Names the rule of the base that forbids a merge, if any does."""
        checks, approvals = self.repo.rules.get(self.base, ((), 0))
        passed = {each.name for each in self.repo.checks_on(self.head) if each.outcome == "passed"}
        given = sum(self.repo.writes(by) and said == "approve" for by, said in self.verdicts().items())
        return "checks" if set(checks) - passed else "approvals" if given < approvals else None


class World(Site):
    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.repos, self.user_ids, self.tokens = {}, {}, {}
        self._ids = itertools.count(1000)
        self._add(OWNER)
        self._add(BOT)

    def _add(self, name):
        self.user_ids.setdefault(name, next(self._ids))
        return self.tokens.setdefault(name, secrets.token_hex(20))

    def _made(self, **fields):
        number = next(self._ids)
        moment = datetime.fromtimestamp(1_800_000_000 + number, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        return SimpleNamespace(id=number, at=moment, **fields)

    async def user(self, name):
        return self._add(name)

    async def _empty(self, repo, rights):
        made = self.repos[repo] = Repo(next(self._ids), repo, self.folder / f"{repo}.git", rights)
        await git(self.folder, "init", "-q", "--bare", "--template=", "-b", "main", made.path)
        (made.path / "hooks").mkdir()
        (made.path / "hooks/update").write_text(_HOOK)
        (made.path / "hooks/update").chmod(0o755)
        (made.path / "protected").touch()
        return made

    async def create(self, name, files):
        """Makes a private repository with the files on `main`, and returns its full name."""
        made = await self._empty(f"{self.GROUP}/{name}", {OWNER: "admin", BOT: "write"})
        await self.push(made.name, "main", files)
        return made.name

    async def grant(self, repo, user, right):
        """The right is `read`, `write` or `admin`. The user is made if need be."""
        self._add(user)
        self.repos[repo].rights[user] = right

    async def protect(self, repo, branch, checks=(), approvals=0):
        found = self.repos[repo]
        found.rules[branch] = (checks, approvals)
        (found.path / "protected").write_text("".join(f"refs/heads/{each}\n" for each in found.rules))

    async def allow_only(self, repo, method):
        self.repos[repo].methods = (method,)

    async def status(self, repo, commit, name, outcome, summary=""):
        """Reports as an outside CI would. The outcome is `pending`, `passed` or `failed`."""
        check = self._made(commit=commit, name=name, outcome=outcome, summary=summary, log=None)
        self.repos[repo].checks.append(check)

    async def job(self, repo, commit, outcome, log):
        """Ends the job `test` of the forge's own CI."""
        check = self._made(commit=commit, name="test", outcome=outcome, summary="", log=log)
        self.repos[repo].checks.append(check)

    async def comment(self, repo, number, by, text):
        self._note(self.pull(repo, number), by, text)

    async def review(self, repo, number, by, verdict, text="", lines=()):
        """The verdict is `approve`, `changes` or `comment`. Each line is a path, a number and a text."""
        pull = self.pull(repo, number)
        pull.reviews.append(self._made(by=by, verdict=verdict, text=text))
        for path, line, remark in lines:
            shown = (await git(pull.repo.path, "show", f"{pull.head}:{path}")).splitlines()[:line]
            hunk = "\n+".join([f"@@ -0,0 +1,{line} @@", *shown])
            self._note(
                pull, by, remark, place=SimpleNamespace(path=path, line=line, hunk=hunk, commit=pull.head)
            )

    async def close(self, repo, number):
        self.pull(repo, number).state = "closed"

    async def merge(self, repo, number):
        await self._merge(self.pull(repo, number), self.repos[repo].methods[0])

    async def pull_from_fork(self, repo, by, branch, files):
        """Returns the pull request's number and head."""
        fork = await self._empty(f"{by}/{repo.rpartition('/')[2]}", {by: "admin"})
        await git(fork.path, "fetch", "-q", self.repos[repo].path, "main:main")
        commit = await self.push(fork.name, branch, files, by=by)
        return (await self._open(self.repos[repo], fork, branch, "main", "From a fork", "")).number, commit

    async def pulls(self, repo):
        """Returns every pull request's number, title, body and state, oldest first."""
        return list(self.repos[repo].pulls)

    def pull(self, repo, number):
        return self.repos[repo].pulls[number - 1]

    def _note(self, pull, by, text, place=None, thread=None):
        pull.notes.append(note := self._made(by=by, text=text, place=place, thread=thread))
        return note

    async def _open(self, repo, source, branch, base, title, body):
        repo.pulls.append(pull := Pull(len(repo.pulls) + 1, repo, source, branch, base, title, body))
        await self._follow()
        return pull

    async def _follow(self):
        """Brings the open pull requests up to date with their branches."""
        for pull in [each for repo in self.repos.values() for each in repo.pulls if each.state == "open"]:
            head, base = await pull.source.tip(pull.branch), await pull.repo.tip(pull.base)
            if head is None:
                pull.state = "closed"
            elif (head, base) != (pull.head, pull.base_head):
                ref = self.PULL_REF.format(pull.number)
                await git(pull.repo.path, "fetch", "-q", pull.source.path, f"+refs/heads/{pull.branch}:{ref}")
                try:
                    tree = await git(pull.repo.path, "merge-tree", "--write-tree", base, head)
                except GitFailed:
                    tree = None
                pull.head, pull.base_head, pull.tree = head, base, tree

    async def _merge(self, pull, method):
        parents = ["-p", pull.base_head, *(["-p", pull.head] if method == "merge" else [])]
        commit = await git(pull.repo.path, "commit-tree", pull.tree, *parents, "-m", pull.title)
        await git(pull.repo.path, "update-ref", f"refs/heads/{pull.base}", commit, pull.base_head)
        pull.state, pull.merge_commit = "merged", commit
        await self._follow()

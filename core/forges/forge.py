"""What Sidegate asks of a forge, and the steps that are the same on all of them.

Every change looks first at what is already there, so each can be repeated after a kill or a lost answer.
A repository is named as in its address, such as `team/shop`.
"""

import asyncio
import base64
import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import ClassVar
from urllib.parse import quote
from weakref import WeakValueDictionary

import httpx

from core.forges.addresses import is_name, path_on
from core.forges.api import Api
from core.forges.errors import BadToken, Down, NoPermission, NotFound, NotReady, Refused, StaleHead
from core.forges.types import Check, Comment, Method, Pull, Repository, Review
from core.support.clock import Clock

LOG_BYTES = 8000
MAX_TITLE = 250
MAX_TEXT = 60_000
_MARK = re.compile(r"<!-- sidegate:[0-9a-f]{16} -->\s*\Z")
_CONTROLS = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|section_(?:start|end):\d+:\S+|[\x00-\x08\x0b-\x1f\x7f]")


class Forge(ABC):
    """Keep one for each configured forge, since it holds the ETags and the rate limit's pause."""

    _GIT_USER: ClassVar[str]
    _PULL_PATH: ClassVar[str]
    _NESTED: ClassVar[bool] = False
    _HEADERS: ClassVar[dict[str, str]] = {}

    def __init__(self, url: str, token: str, client: httpx.AsyncClient, clock: Clock) -> None:
        self.url, self._token = url.rstrip("/"), token.strip()
        if not re.fullmatch(r"[!-~]+", self._token):
            raise BadToken("the token is empty, or holds a character that no token has")
        self._api = Api(client, clock, self._root(), self._token, self._HEADERS)
        self._locks: WeakValueDictionary[tuple[str, str | int], asyncio.Lock] = WeakValueDictionary()
        self._login = ""

    def repository_at(self, remote: str) -> str | None:
        """Returns the repository's name, if this remote is on this forge."""
        name = (path_on(self.url, remote) or "").removesuffix(".git")
        return name if is_name(name, self._NESTED) else None

    def pull_at(self, address: str) -> tuple[str, int] | None:
        """Returns the repository and the number, if this is one of a pull request's pages."""
        found = re.fullmatch(
            rf"(.+?)/{self._PULL_PATH}/([0-9]{{1,9}})(?:[/.].*)?", path_on(self.url, address) or ""
        )
        return (found[1], int(found[2])) if found and is_name(found[1], self._NESTED) else None

    def git_url(self, repo: str) -> str:
        """Returns the HTTP address to fetch and push at, since a token is no use over the remote's SSH."""
        return f"{self.url}/{self._checked(repo)}.git"

    def git_config(self, repo: str, below: str = "") -> dict[str, str]:
        """Returns git settings that hold the token, for `git_url` or a path below it alone.

        Pass them in git's environment.
        """
        url, secret = self.git_url(repo) + below, base64.b64encode(f"{self._GIT_USER}:{self._token}".encode())
        return {
            f"http.{url}.extraHeader": f"Authorization: Basic {secret.decode()}",
            f"http.{url}.followRedirects": "false",  # Git would take the header along.
            "credential.helper": "",
        }

    @abstractmethod
    async def check_token(self) -> str:
        """Returns the account's name. Raises if the token is bad, or is seen to lack a needed scope."""

    @abstractmethod
    async def repository(self, repo: str) -> Repository: ...

    @abstractmethod
    async def pull(self, repo: str, number: int) -> Pull: ...

    @abstractmethod
    async def checks(self, repo: str, pull: Pull) -> list[Check]:
        """Returns the newest run of each check on the pull request's head."""

    async def find_pull(self, repo: str, branch: str, commit: str) -> Pull | None:
        """Returns the branch's open pull request, or else one that was merged or closed at this commit."""
        own = [each for each in await self._pulls(repo, branch) if each.branch == branch and not each.fork]
        for each in sorted(own, key=lambda each: (each.state != "open", -each.number))[:5]:
            pull = await self.pull(repo, each.number)
            if pull.state == "open" or pull.head == commit:
                return pull
        return None

    async def open_pull(
        self, repo: str, *, branch: str, commit: str, base: str, title: str, body: str
    ) -> Pull:
        """Opens a pull request for the pushed commit, unless `find_pull` finds one.

        Overlong texts are cut.
        """
        async with self._lock(repo, branch):
            if found := await self.find_pull(repo, branch, commit):
                return found
            title = _cut(" ".join(title.split()) or branch, MAX_TITLE)
            try:
                return await self._open(repo, branch, base, title, _cut(body, MAX_TEXT))
            except Refused:  # A request from before a kill may have arrived in the meantime.
                if found := await self.find_pull(repo, branch, commit):
                    return found
                raise

    async def log(self, repo: str, check: Check) -> str:
        """Returns the end of the check's log, or its summary where the forge has no log to give."""
        text = ""
        if check.log:
            try:
                with suppress(NotFound):
                    text = await self._log(repo, check)
            except (Down, NoPermission, Refused) as error:  # Only the logs' own host may be out of reach.
                text = f"{check.summary[:1000]}\nThe log can't be read: {error}."
        return _CONTROLS.sub("", text).strip() or check.summary[:LOG_BYTES]

    async def reviews(self, repo: str, number: int) -> list[Review]:
        verdicts = await self._verdicts(repo, number)
        writers = await self._writers(repo, verdicts)
        return [Review(author, author in writers, approves) for author, approves in verdicts.items()]

    async def comments(self, repo: str, number: int) -> list[Comment]:
        """Returns plain comments, reviews' texts and line comments, oldest first."""
        found = [each for each in await self._comments(repo, number) if each.text.strip()]
        writers = await self._writers(repo, {each.author for each in found})
        comments = []
        for each in sorted(found, key=lambda each: each.created):
            ours = bool(_MARK.search(each.text)) and each.author == await self._me()
            text = _MARK.sub("", each.text).rstrip() if ours else each.text
            comments.append(replace(each, text=text, ours=ours, writer=each.author in writers))
        return comments

    async def reply(self, repo: str, number: int, text: str, *, key: str, to: Comment | None = None) -> None:
        """Comments once for each key, which is recognised by a mark that the forge's pages don't show."""
        mark = f"<!-- sidegate:{hashlib.sha256(key.encode()).hexdigest()[:16]} -->"
        async with self._lock(repo, number):
            me, comments = await self._me(), await self._comments(repo, number)
            if not any(each.author == me and each.text.rstrip().endswith(mark) for each in comments):
                await self._reply(repo, number, f"{_cut(text, MAX_TEXT)}\n\n{mark}", to)

    async def merge(self, repo: str, number: int, commit: str, method: Method | None = None) -> Pull:
        """Merges exactly this commit, or returns the pull request if it has been merged already."""
        async with self._lock(repo, number):
            if _merged(pull := await self.pull(repo, number), commit):
                return pull
            if pull.draft:
                raise Refused("the pull request is a draft")
            if pull.mergeable == "unknown":
                raise NotReady("the forge is still checking whether it can be merged")
            allowed = await self._methods(repo, pull.base)
            if not allowed or (method and method not in allowed):
                raise Refused(f"the repository allows these ways to merge: {', '.join(allowed) or 'none'}")
            try:
                await self._merge(repo, pull, method or allowed[0])
            except Refused:  # The status doesn't tell a rule from a push or a merge that came between.
                if _merged(pull := await self.pull(repo, number), commit):
                    return pull
                raise
            if not _merged(pull := await self.pull(repo, number), commit):
                raise NotReady("the forge has accepted the merge, but not finished it")
            return pull

    async def _me(self) -> str:
        self._login = self._login or await self.check_token()
        return self._login

    def _lock(self, repo: str, subject: str | int) -> asyncio.Lock:
        return self._locks.setdefault((repo.casefold(), subject), asyncio.Lock())

    def _checked(self, repo: str) -> str:
        if not is_name(repo, self._NESTED):
            raise NotFound("that is not a repository's name")
        return repo

    def _at(self, repo: str) -> str:
        return f"/repos/{self._checked(repo)}"

    async def _methods(self, repo: str, base: str) -> tuple[Method, ...]:
        return (await self.repository(repo)).methods

    async def _log(self, repo: str, check: Check) -> str:
        return await self._api.tail(check.log, LOG_BYTES)

    @abstractmethod
    def _root(self) -> str: ...

    @abstractmethod
    async def _pulls(self, repo: str, branch: str) -> list[Pull]:
        """Lists at least the branch's open pull requests and those that ended lately."""

    @abstractmethod
    async def _open(self, repo: str, branch: str, base: str, title: str, body: str) -> Pull: ...

    @abstractmethod
    async def _verdicts(self, repo: str, number: int) -> dict[str, bool]: ...

    @abstractmethod
    async def _writers(self, repo: str, people: Iterable[str]) -> set[str]: ...

    @abstractmethod
    async def _comments(self, repo: str, number: int) -> list[Comment]: ...

    @abstractmethod
    async def _reply(self, repo: str, number: int, text: str, to: Comment | None) -> None: ...

    @abstractmethod
    async def _merge(self, repo: str, pull: Pull, method: Method) -> None: ...


def segment(name: str) -> str:
    return quote(name, safe="")


def quoting(to: Comment | None, text: str) -> str:
    """Shows what is answered, where the forge has no thread to put the answer in."""
    if to is None:
        return text
    start = _cut(" ".join(to.text.split()), 200).replace("`", "'")  # As code, it mentions nobody.
    return f"> `{start}`\n\n{text}"


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 1] + "…"


def _merged(pull: Pull, commit: str) -> bool:
    """Whether the commit is merged. Raises if it is not, and no longer can be."""
    if pull.state == "closed":
        raise Refused("the pull request is closed")
    if pull.head != commit:
        raise StaleHead(pull.head)
    return pull.state == "merged"

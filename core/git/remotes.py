"""A repository's remote and its forge. Every fetch and push goes through the gateway's copy."""

import asyncio
import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from core.forges.errors import ForgeError, NotFound
from core.git.copy import REMOTE, Copy, without_login
from core.git.trees import remove_tree
from core.host.errors import GitError
from core.host.repositories import exchange
from core.host.repositories.positions import BRANCHES
from core.host.sandbox.environment import operator_environment
from core.support.secrets import Keys
from core.workspace.protocols import LOCAL, Workspace, WorkspaceId
from core.workspace.workspaces import Workspaces

if TYPE_CHECKING:
    from core.forges.forge import Forge

_NUMBER = re.compile(r"[#!]([0-9]{1,9})")
_MOST_BRANCHES = 2000


class NoSuchRef(GitError):
    """The remote answers, and has no such branch or pull request."""


class PushesElsewhere(GitError):
    """The remote's address for pushes is another repository's."""


@dataclass(frozen=True, slots=True)
class Fetched:
    remote: str
    branch: str
    commit: str
    default: str
    pull: int = 0
    base: str = ""
    """This is the branch that the pull request goes into."""
    fork: bool = False


@dataclass(frozen=True, slots=True)
class Listing:
    default: str
    branches: dict[str, str]


@dataclass(frozen=True)
class Remote:
    name: str
    repository: Workspace
    copy: Copy
    object_format: str
    keys: Keys
    forge: "Forge | None" = None
    repo: str = ""
    """This is the repository's name on the forge."""
    lfs_stores: Sequence[str] = ()
    """The operator's own settings name these."""
    is_partial_clone: bool = False
    pushes_to: str = ""
    """The operator's git pushes to this other repository, or to none, so Sidegate must not push here."""

    def check_pushes_here(self) -> None:
        if self.pushes_to:
            raise PushesElsewhere(self.pushes_to)

    def tracking(self, branch: str) -> str:
        return f"refs/remotes/{self.name}/{branch}"

    async def listing(self) -> Listing:
        async with self.copy.lock:
            await self.copy.prepare(self.object_format)
        text = await self.copy("ls-remote", "--symref", REMOTE, "HEAD", f"{BRANCHES}*")
        default = re.search(rf"^ref: {BRANCHES}(\S+)\tHEAD$", text, re.MULTILINE)
        found = re.findall(rf"^([0-9a-f]+)\t{BRANCHES}(\S+)$", text, re.MULTILINE)
        branches = {branch: commit for commit, branch in found}
        usual = next((each for each in ("main", "master") if each in branches), "")
        return Listing(default[1] if default else usual, branches)

    async def fetch(self, branches: Collection[str] | None = None) -> Listing:
        """Brings those of the branches that exist, or else all, into the repository, and returns them."""
        listing = await self.listing()
        named = [each for each in listing.branches if branches is None or each in branches]
        named += (
            [listing.default] if branches and "" in branches and listing.default in listing.branches else []
        )
        found = await self._fetch([BRANCHES + each for each in named[:_MOST_BRANCHES]])
        commits = {ref.removeprefix(BRANCHES): commit for ref, commit in found.items()}
        if commits:
            await self.copy.give(self.repository, {self.tracking(k): v for k, v in commits.items()})
            if self.is_partial_clone and branches:
                await self.copy.fill(self.repository, [*commits.values()])
        return Listing(listing.default, commits)

    async def fetch_ref(self, ref: str) -> str:
        """Brings a commit that no branch need have, such as a pull request's."""
        commit = (await self._fetch([ref]))[ref]
        await self.copy.give(self.repository, {ref: commit})
        if self.is_partial_clone:
            await self.copy.fill(self.repository, [commit])
        return commit

    async def push(self, branch: str, commit: str, expected: str) -> None:
        """Pushes a commit to a branch.

        This fails unless the branch is still at `expected`, or, with none, is still missing.
        """
        ref = BRANCHES + branch
        await self.copy("push", "--quiet", f"--force-with-lease={ref}:{expected}", REMOTE, f"{commit}:{ref}")
        async with self.copy.lock:
            await self.copy("update-ref", ref, commit)
        await self.copy.give(self.repository, {self.tracking(branch): commit})

    async def _fetch(self, refs: Sequence[str]) -> dict[str, str]:
        if not refs:
            return {}
        async with self.copy.lock:
            wanted = "".join(f"+{each}:{each}\n" for each in dict.fromkeys(refs))
            fetching = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--stdin", REMOTE)
            if not await self.copy.succeeds(*fetching, stdin=wanted):  # A branch `a/b` may have replaced `a`.
                await self.copy(
                    "fetch", "--quiet", "--no-tags", "--prune", REMOTE, f"+{BRANCHES}*:{BRANCHES}*"
                )
                await self.copy(*fetching, stdin=wanted)
            lines = (await self.copy("for-each-ref", "--format=%(refname) %(objectname)")).split("\n")
        commits = dict(line.split(" ") for line in lines)
        return {ref: commits[ref] for ref in refs}


@dataclass(frozen=True)
class Remotes:
    folder: Path
    workspaces: Workspaces
    is_named: Callable[[Path], bool]
    """A default workspace has no remote, since its person could have named any that a token opens."""
    locate: Callable[[str], "tuple[Forge, str] | None"]
    secrets: Callable[[], Sequence[str]]
    keys: Keys
    proxy: Callable[[], str | None]
    _locks: defaultdict[Path, asyncio.Lock] = field(default_factory=lambda: defaultdict(asyncio.Lock))

    def repository(self, path: Path) -> Workspace:
        return self.workspaces.open_with(WorkspaceId(path), ())

    async def of(self, path: Path, name: str = "") -> Remote | None:
        """Returns a repository's remote, if it has one that may be used.

        With no name it is `origin`, or else the only one. This asks nothing of the remote.
        """
        if not ((address := await self._address(path, name)) and address.is_accepted):
            return None
        repository = self.repository(path)
        is_local = repository.id.machine == LOCAL
        forge, repo = self.locate(address.url) or (None, "")
        url = forge.git_url(repo) if forge else address.url
        settings = {f"remote.{REMOTE}.url": url, **(forge.git_config(repo) if forge else {})}
        is_same = _host_and_path(address.push_url) == _host_and_path(address.url)
        if is_local and not forge:
            settings |= address.login | ({f"remote.{REMOTE}.pushurl": address.push_url} if is_same else {})
        if (proxy := self.proxy()) and not re.match(r"\w+://(localhost|127\.0\.0\.1|\[::1\])[:/]", url):
            settings["http.proxy"] = proxy
        # A hook that starts Sidegate would leave variables that name its own repository.
        variables = {
            key: value
            for key, value in operator_environment(self.secrets()).items()
            if not key.startswith(
                ("GIT_WORK", "GIT_INDEX", "GIT_OBJECT", "GIT_COMMON", "GIT_TRACE", "GIT_CURL")
            )
        }
        variables["GIT_ALLOW_PROTOCOL"] = "file" if address.is_folder else "git:http:https:ssh"
        folder = self._folder_of(path, url)
        ours = {folder, self.relay(path).folder}
        if not is_local and (others := set(self.folder.glob(f"{_digest(path)}-*.git")) - ours):
            fix = f"If that is right, the operator must delete {min(others)}."
            raise GitError(f"Its machine now names another remote, {repo}. {fix}")
        copy = Copy(folder, variables, settings, self._locks[folder])
        return Remote(
            address.name,
            repository,
            copy,
            address.object_format,
            self.keys,
            forge,
            repo,
            address.lfs_stores,
            address.is_partial_clone,
            "" if is_same else without_login(address.push_url),
        )

    async def offered(self, path: Path) -> str:
        """Returns the address of the remote that would be used if a command had not named it."""
        address = await self._address(path)
        return without_login(address.url) if address and not address.is_accepted else ""

    async def accept(self, path: Path, shown: str) -> bool:
        """Puts the offered remote to use. Returns False if it is no longer at the address that was shown."""
        if not ((address := await self._address(path)) and without_login(address.url) == shown):
            return False
        if not address.is_accepted:
            await self.repository(path).call(exchange.accept, address.name)
        return True

    async def _address(self, path: Path, name: str = "") -> exchange.Address | None:
        is_local = (repository := self.repository(path)).id.machine == LOCAL
        if not (self.is_named(path) and (address := await repository.call(exchange.address, name, is_local))):
            return None
        # Another machine must not choose where the operator's keys are used.
        return address if is_local or self.locate(address.url) else None

    def relay(self, path: Path) -> Copy:
        """Returns a copy with no remote, through which `sidegate checkout` reaches another machine."""
        folder = self._folder_of(path, "")
        return Copy(folder, {"PATH": os.environ.get("PATH", os.defpath)}, {}, self._locks[folder])

    def _folder_of(self, path: Path, url: str) -> Path:
        return self.folder / f"{_digest(path)}-{_digest(url)}.git"

    def strays(self, repositories: Collection[Path]) -> list[Path]:
        """Returns the copies that belong to none of these repositories."""
        kept = {_digest(each) for each in repositories}
        return [each for each in self.folder.glob("*.git") if each.name.partition("-")[0] not in kept]

    async def remove(self, copy: Path) -> None:
        """It is moved first, since a kill must not leave half a copy where a whole one is expected."""
        async with self._locks[copy]:
            if await asyncio.to_thread(copy.exists):
                await remove_tree(await asyncio.to_thread(copy.rename, copy.with_stem(os.urandom(8).hex())))

    async def fetch(self, repository: Path, wanted: str = "") -> Fetched | None:
        """Brings the default branch, another, or a pull request by its address or as `#12`.

        Returns None if the repository has no remote, and raises `ToolError` if that is out of reach.
        """
        if not (remote := await self.of(repository)):
            return None
        if number := _pull_number(remote, wanted):
            return await _fetch_pull(remote, number)
        found = await remote.fetch([wanted])
        if (branch := wanted or found.default) not in found.branches:
            raise NoSuchRef(f"{remote.name} has no branch {branch}".rstrip() + ".")
        return Fetched(remote.name, branch, found.branches[branch], found.default)


def _host_and_path(address: str) -> str:
    """Returns an address's host and path, which are the same over HTTP and SSH."""
    plain = re.sub(r"^\w+://([^/@]*@)?([^/:]*)(:\d+)?|^([^/@]*@)?([^/:]+):", r"\2\5/", address)
    return re.sub(r"/+", "/", plain).rstrip("/").removesuffix(".git").casefold()


def _digest(name: str | Path) -> str:
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:24]


def _pull_number(remote: Remote, wanted: str) -> int:
    if found := _NUMBER.fullmatch(wanted):
        return int(found[1])
    repo, number = (remote.forge and remote.forge.pull_at(wanted)) or ("", 0)
    if "://" in wanted and (not number or repo.casefold() != remote.repo.casefold()):
        raise NoSuchRef("That is no pull request of this repository, on a forge that is set up.")
    return number


async def _fetch_pull(remote: Remote, number: int) -> Fetched:
    if not remote.forge:
        raise NoSuchRef(f"No forge is set up for {remote.name}, so its pull requests are unknown.")
    try:
        pull = await remote.forge.pull(remote.repo, number)
    except NotFound:
        raise NoSuchRef(f"{remote.repo} has no pull request #{number}.") from None
    except ForgeError as error:
        raise GitError(f"The forge failed: {error}.") from None
    found = await remote.fetch([pull.base] if pull.fork else [pull.base, pull.branch])
    commit = None if pull.fork else found.branches.get(pull.branch)
    commit = commit or await remote.fetch_ref(pull.ref)
    return Fetched(remote.name, pull.branch, commit, found.default, number, pull.base, pull.fork)

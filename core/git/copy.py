"""The gateway's bare copy of a remote. Only this git has a token, and no command can reach it."""

import asyncio
import os
import re
import secrets
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryFile, mkdtemp
from typing import IO

from core.git.run import run
from core.host.errors import GitError, require_room
from core.host.repositories import exchange
from core.workspace.protocols import Workspace

REMOTE = "upstream"
"""The copy knows its remote by this name, so that no address is among git's arguments."""

_INERT = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "gc.autoDetach": "false",
    "fetch.recurseSubmodules": "false",
    "push.recurseSubmodules": "no",
    "push.followTags": "false",
    "http.lowSpeedLimit": "1",
    "http.lowSpeedTime": "60",
}
_MOST_BYTES = 2_000_000_000
_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_LOGIN = re.compile(r"(?<=://)[^/@\s]*@")


def without_login(text: str) -> str:
    return _LOGIN.sub("", text)


@dataclass(frozen=True)
class Copy:
    folder: Path
    variables: Mapping[str, str]
    settings: Mapping[str, str]
    lock: asyncio.Lock
    """Whoever changes its refs holds this."""

    async def __call__(
        self, *arguments: str, stdin: str | IO[bytes] = "", stdout: IO[bytes] | None = None
    ) -> str:
        settings = {**_INERT, **self.settings}
        variables = {**self.variables, "GIT_DIR": str(self.folder), "GIT_CONFIG_COUNT": str(len(settings))}
        for number, (key, value) in enumerate(settings.items()):
            variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        try:
            return await run(arguments, Path("/"), variables, stdin, stdout)
        except GitError as error:
            raise type(error)(without_login(str(error))) from None

    async def succeeds(self, *arguments: str, stdin: str = "") -> bool:
        try:
            await self(*arguments, stdin=stdin)
        except GitError:
            return False
        return True

    async def has(self, commit: str, ancestor: str) -> bool:
        return await self.succeeds("merge-base", "--is-ancestor", ancestor, commit)

    async def prepare(self, object_format: str) -> None:
        """Makes the copy if it is missing, and takes away the locks and half packs that git has left.

        Hold `lock` for this.
        """
        if await asyncio.to_thread(self._tidy):
            return
        self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft = Path(mkdtemp(dir=self.folder.parent))
        try:
            bare = ("init", "--quiet", "--bare", "--template=", f"--object-format={object_format}")
            await replace(self, folder=draft)(*bare)
            os.rename(draft, self.folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def _tidy(self) -> bool:
        for pattern in ("*.lock", "refs/**/*.lock", "objects/pack/tmp_*"):
            for each in self.folder.glob(pattern):
                each.unlink(missing_ok=True)
        return self.folder.is_dir()

    async def take(self, repository: Workspace, commit: str) -> None:
        """Brings a commit from the workspace, and checks every object. Hold `lock` for this."""
        if not _COMMIT.fullmatch(commit):
            raise GitError("That is no commit.")
        whole = ("rev-list", "--objects", "--quiet", commit, "--not", "--all")
        if await self.succeeds(*whole):
            return
        newest = ("--sort=-committerdate", "--count=500", "--format=%(objectname)")
        key, known = secrets.token_hex(16), (await self("for-each-ref", *newest)).split()
        if (size := await repository.call(exchange.pack, key, commit, known)) > _MOST_BYTES:
            raise GitError(f"The commits take {size:,} bytes, over the limit of {_MOST_BYTES:,}.")
        require_room(self.folder, 2 * size)
        with TemporaryFile(dir=self.folder) as pack:
            for offset in range(0, size, exchange.PART_BYTES):
                part = await repository.call(exchange.read, key, offset)
                await asyncio.to_thread(os.pwrite, pack.fileno(), part, offset)
            await self("index-pack", "--stdin", "--strict", stdin=pack)
        await self(*whole)

    async def give(self, repository: Workspace, refs: Mapping[str, str]) -> None:
        """Brings these commits to the workspace. Only refs under `refs/remotes/` are set there."""
        tips = await repository.call(exchange.tips, [*refs.values()])
        listed = await self("cat-file", "--batch-check", stdin=_lines([*filter(_COMMIT.fullmatch, tips)]))
        key, known = secrets.token_hex(16), exchange.PRESENT.findall(listed)
        if wanted := set(refs.values()).difference(known):
            await self._send(repository, key, [*wanted, *(f"^{each}" for each in known)])
        await repository.call(exchange.unpack, key, dict(refs))

    async def fill(self, repository: Workspace, commits: Sequence[str]) -> None:
        """Gives a partial clone these commits' files, since its own git may not download them."""
        if wanted := [*filter(_COMMIT.fullmatch, await repository.call(exchange.missing, commits))]:
            await self._send(repository, key := secrets.token_hex(16), wanted)
            await repository.call(exchange.unpack, key, {})

    async def _send(self, repository: Workspace, key: str, request: Sequence[str]) -> None:
        with TemporaryFile(dir=self.folder) as pack:
            await self("pack-objects", "--revs", "--stdout", "--quiet", stdin=_lines(request), stdout=pack)
            for offset in range(0, os.fstat(pack.fileno()).st_size, exchange.PART_BYTES):
                part = await asyncio.to_thread(os.pread, pack.fileno(), exchange.PART_BYTES, offset)
                await repository.call(exchange.write, key, part)


def _lines(words: Sequence[str]) -> str:
    return "".join(f"{each}\n" for each in words)

"""What snapshots read of a workspace's repository. Its configuration is not read, so it runs nothing."""

import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from core.host.git_layout import checkout_at, read_small
from core.host.snapshots.notes import Notes
from core.host.snapshots.store import Store

_LOG_BYTES = 200_000
_MOVE = re.compile(rb"(\w{40}) (\w{40}) [^\t]*\t?(.*)")
_BRINGING = (b"merge", b"pull", b"checkout", b"rebase", b"cherry-pick", b"commit (merge)")


class Repository:
    def __init__(self, store: Store) -> None:
        self._store = store
        folders = (store.workspace, *store.workspace.parents)
        self._checkout = next(filter(None, map(checkout_at, folders)), None)

    def file(self, name: str) -> Path | None:
        found = self._checkout and self._checkout.git_folder / name
        return found if found and os.path.isfile(found) else None

    def last_move(self) -> str:
        return next(map(_mark, reversed(self._log())), "")

    def merging(self) -> str:
        content = read_small(file) if (file := self.file("MERGE_HEAD")) else None
        return found[0].decode() if (found := re.match(rb"[0-9a-f]{40}", content or b"")) else ""

    def tracked_though_ignored(self) -> set[str]:
        """The answer is kept until the repository's index changes."""
        if not (self._checkout and (index := self.file("index"))):
            return set()
        status, kept = index.stat(), self._store.folder / "tracked"
        stamp = f"{status.st_ino} {status.st_mtime_ns} {status.st_size}"
        with suppress(FileNotFoundError):
            known, *paths = os.fsdecode(kept.read_bytes()).split("\0")
            if known == stamp:
                return set(paths)
        listing = ("ls-files", "--cached", "--ignored", "--exclude-standard", "-z")
        paths = self._store.git(*listing, index=index, tree=self._checkout.tree, check=False).paths
        paths = [path for path in paths if not {"", "..", ".git"} & set(path.split("/"))]
        self._store.write("tracked", os.fsencode("\0".join([stamp, *paths])))
        return set(paths)

    def brought(self, before: Notes, after: Notes) -> Iterator[tuple[str, str]]:
        """Yields each path that a merge, a rebase or a checkout changed between two snapshots.

        With it comes the commit that was checked out at the first of them.
        """
        log = self._log()
        ends = {"": 0} | {_mark(line): number for number, line in enumerate(log, 1)}
        if not (before.last_move in ends and after.last_move in ends):
            return
        end = ends[after.last_move]
        moves = list(filter(None, map(_MOVE.match, log[ends[before.last_move] : end])))
        pairs = [(each[1].decode(), each[2].decode()) for each in moves if each[3].startswith(_BRINGING)]
        if after.merging not in ("", before.merging) and end and (last := _MOVE.match(log[end - 1])):
            pairs.append((last[2].decode(), after.merging))
        for pair in pairs:
            start = moves[0][1].decode() if moves else pair[0]
            for path in self._read("diff-tree", "-r", "-z", "--name-only", "--relative", *pair):
                yield path, start

    def blobs(self, commit: str) -> dict[str, str]:
        entries = (each.partition("\t") for each in self._read("ls-tree", "-r", "-z", commit))
        return {path: fields.split()[2] for fields, _, path in entries}

    def _read(self, *arguments: str) -> list[str]:
        assert self._checkout
        objects, tree = self._checkout.common_folder / "objects", self._checkout.tree
        return self._store.git(*arguments, borrowing=objects, tree=tree, check=False).paths

    def _log(self) -> list[bytes]:
        if file := self.file("logs/HEAD"):
            with suppress(OSError), file.open("rb") as log:
                log.seek(max(0, file.stat().st_size - _LOG_BYTES))
                return log.read(_LOG_BYTES).splitlines()
        return []


def _mark(line: bytes) -> str:
    return hashlib.sha256(line).hexdigest()[:16]

"""Snapshots of one workspace, as trees in a git repository of Sidegate's own."""

import asyncio
import os
import shutil
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path

from core.files.disk import require_room
from core.files.git_layout import checkout_at, read_small
from core.git import objects
from core.git.objects import ABSENT, NOT_KEPT, FileVersion
from core.git.run import GitError, run_git

MAX_FILES = 100_000
MAX_NEW_BYTES = 500_000_000
PLACEHOLDER = ".sidegate-placeholder"

_BATCH = 200
_MAX_NESTING = 8
_CONFIG = {
    "core.autocrlf": "false",
    "core.ignoreCase": "false",
    "core.ignoreStat": "false",
    "core.quotePath": "false",
    "core.sparseCheckout": "false",
    "core.splitIndex": "false",
    "diff.suppressBlankEmpty": "false",
    "index.skipHash": "true",
    "pack.threads": "1",
}
# These outrank a workspace's own attributes, so bytes are kept as they are and no file can hide its diff.
_ATTRIBUTES = "* -text -ident !eol !filter !diff !working-tree-encoding\n"


class FolderTooLarge(GitError):
    pass


class SnapshotStore:
    """Only one `take` or `keep_only` may run at a time."""

    def __init__(self, folder: Path, workspace: Path, hidden: Sequence[Path] = ()) -> None:
        self.folder, self.workspace = folder, workspace
        self.grown = 0
        """About this many bytes have been added since the store was last packed."""
        self.git = partial(run_git, folder=folder, git_folder=folder, config=_CONFIG)
        self.git_in_workspace = partial(self.git, folder=workspace)
        inside = (each.relative_to(workspace) for each in hidden if workspace in each.parents)
        self._hidden = tuple(f"{each}/" for each in inside)
        self._tree = ""

    async def take(self) -> str:
        """Returns the tree of the workspace as it is now."""
        known, self._tree = self._tree, ""
        try:
            if not known:
                await self._prepare()
            await asyncio.to_thread(self._copy_ignore_rules)
            paths = await self._changed_paths()
            self._tree = known if known and not paths else await self._record(paths)
        except GitError:
            self.forget_latest()  # The index may be damaged, and is only a cache.
            raise
        return self._tree

    def forget_latest(self) -> None:
        self._tree = ""
        (self.folder / "index").unlink(missing_ok=True)

    async def keep_only(self, trees: Collection[str]) -> None:
        """Erase every object that neither these trees nor the latest snapshot hold."""
        await asyncio.to_thread(self._write_refs, trees)
        await self.git("repack", "-a", "-d", "-q", "-n", "--no-write-bitmap-index", timeout=600)
        await self.git("prune", "--expire=now", timeout=600)
        self.grown = 0

    async def erase(self) -> None:
        self._tree, self.grown = "", 0
        await asyncio.to_thread(shutil.rmtree, self.folder, ignore_errors=True)

    async def size(self) -> int:
        counts = dict(line.split(": ") for line in (await self.git("count-objects", "-v")).text.splitlines())
        return 1024 * (int(counts["size"]) + int(counts["size-pack"]))

    async def _prepare(self) -> None:
        """This also mends what a kill has left."""
        (self.folder / "info").mkdir(mode=0o700, parents=True, exist_ok=True)
        for lock in self.folder.glob("*.lock"):
            lock.unlink(missing_ok=True)
        (self.folder / "info/attributes").write_text(_ATTRIBUTES)
        await self.git("init", "--quiet", "--bare", "--template=", "--object-format=sha1")
        objects.write_blob(self.folder, NOT_KEPT.blob, objects.NOT_KEPT_TEXT)

    def _copy_ignore_rules(self) -> None:
        """Git finds the other rules itself, but not those of the repository that the workspace lies in."""
        rules: list[bytes] = []
        folders = [self.workspace, *self.workspace.parents]
        for depth, folder in enumerate(folders):
            if checkout := checkout_at(folder):
                files = [each / ".gitignore" for each in folders[depth:0:-1]]
                for file in (checkout.common_folder / "info/exclude", *files):
                    lines = (read_small(file) or b"").splitlines()
                    rules += filter(_applies_at_any_depth, lines) if depth else lines
                break
        exclude, text = self.folder / "info/exclude", b"\n".join(rules)
        if read_small(exclude) != text:
            exclude.write_bytes(text)

    async def _changed_paths(self) -> list[str]:
        """Git lists a nested repository as one folder, until the index has an entry inside it."""
        entered: set[str] = set()
        for _ in range(_MAX_NESTING):
            listings = await asyncio.gather(
                self.git_in_workspace("diff-files", "--name-only", "-z"),
                self.git_in_workspace("ls-files", "--others", "--exclude-standard", "-z"),
            )
            listed = (path for each in listings for path in each.text.split("\0")[:-1])
            paths = [path for path in listed if not f"{path}/".startswith(self._hidden)]
            if len(paths) > MAX_FILES or any(each.cut for each in listings):
                raise FolderTooLarge(f"It has over {MAX_FILES:,} files.")
            if not (nested := {path for path in paths if path.endswith("/")} - entered):
                break
            entered |= nested
            await self._set({folder + PLACEHOLDER: NOT_KEPT for folder in nested})
        return [path for path in paths if not path.endswith("/")]

    async def _record(self, paths: Sequence[str]) -> str:
        size = await asyncio.to_thread(objects.bytes_to_copy, self.workspace, paths)
        if size > MAX_NEW_BYTES:
            raise FolderTooLarge(f"It has over {MAX_NEW_BYTES:,} bytes.")
        require_room(self.folder, size + 4096 * len(paths))
        if (self.folder / "index").exists():  # Packing the first snapshot would only hold up the second.
            self.grown += size + 4096 * len(paths)
        versions: dict[str, FileVersion] = {}
        for start in range(0, len(paths), _BATCH):  # A stop need wait for one batch only.
            batch = paths[start : start + _BATCH]
            versions |= await asyncio.to_thread(objects.copy_in, self.folder, self.workspace, batch)
        await self._set({path: each for path, each in versions.items() if each in (ABSENT, NOT_KEPT)})
        copied = [path for path, each in versions.items() if each not in (ABSENT, NOT_KEPT)]
        options = ("--add", "--replace", "--info-only", "-z", "--stdin")
        try:
            await self.git_in_workspace("update-index", *options, stdin=null_ended(copied))
            return (await self.git("write-tree")).text
        except GitError:  # A file changed after it was copied. The copy counts, and is checked next time.
            await self._set(versions)
            return (await self.git("write-tree")).text

    async def _set(self, versions: Mapping[str, FileVersion]) -> None:
        if versions:
            await self.git("update-index", "-z", "--index-info", stdin=index_entries(versions))

    def _write_refs(self, trees: Collection[str]) -> None:
        lines = (f"{tree} refs/kept/{tree}\n" for tree in sorted({*trees, self._tree} - {""}))
        (self.folder / "packed-refs").write_text("".join(lines))
        objects.write_blob(self.folder, NOT_KEPT.blob, objects.NOT_KEPT_TEXT)
        (self.folder / "refs/not-kept").write_text(f"{NOT_KEPT.blob}\n")


def null_ended(items: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{each}\0" for each in items))


def index_entries(versions: Mapping[str, FileVersion]) -> bytes:
    return null_ended(f"{each.mode} {each.blob}\t{path}" for path, each in versions.items())


def _applies_at_any_depth(rule: bytes) -> bool:
    """A rule for everything is left out, or a repository of dotfiles would hide each workspace below it."""
    name = rule.strip().removeprefix(b"**/").rstrip(b"/")
    return b"/" not in name and bool(name.strip(b"*"))

"""What snapshots read of a workspace's repository. Its configuration is not read, so it runs nothing."""

import os
from contextlib import suppress
from pathlib import Path

from core.host.git_layout import checkout_at
from core.host.snapshots.store import Store


class Repository:
    def __init__(self, store: Store) -> None:
        self._store = store
        folders = (store.workspace, *store.workspace.parents)
        self._checkout = next(filter(None, map(checkout_at, folders)), None)

    def file(self, name: str) -> Path | None:
        found = self._checkout and self._checkout.git_folder / name
        return found if found and os.path.isfile(found) else None

    @property
    def objects(self) -> Path | None:
        return self._checkout.common_folder / "objects" if self._checkout else None

    def tracked(self) -> set[str]:
        if not (self._checkout and (index := self.file("index"))):
            return set()
        return set(
            self._store.git("ls-files", "-z", index=index, tree=self._checkout.tree, check=False).paths
        )

    def tracked_though_ignored(self) -> set[str]:
        """Returns the ignored files that the repository tracks.

        The answer is kept until the repository's index changes.
        """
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

    def changed(self, old: str, new: str) -> list[str]:
        return self._read("diff-tree", "-r", "-z", "--name-only", "--relative", old, new)

    def blobs(self, commit: str) -> dict[str, str]:
        entries = (each.partition("\t") for each in self._read("ls-tree", "-r", "-z", commit))
        return {path: fields.split()[2] for fields, _, path in entries}

    def _read(self, *arguments: str) -> list[str]:
        if not self._checkout:
            return []
        return self._store.git(
            *arguments, borrowing=self.objects, tree=self._checkout.tree, check=False
        ).paths

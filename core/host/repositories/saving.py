"""Packs a task's files for a backup, and puts them back. The archives travel as `exchange`'s packs do."""

import os
from contextlib import suppress
from pathlib import Path

from core.host.errors import ToolError, require_room
from core.host.operations import Here, operation
from core.host.policy import Mount
from core.host.repositories.exchange import git_at
from core.host.repositories.positions import BRANCHES

PARCELS = Mount("sandbox/packs", Path("/sandbox/packs"), writable=True)
_SECONDS = 3600


@operation(outside=True)
def known_elsewhere(here: Here, base: str) -> list[str]:
    """Returns the commits of the remotes' branches and of the base, which are none of a task's work."""
    newest = ("--sort=-committerdate", "--count=500", "--format=%(objectname)")
    return git_at(here.root)("for-each-ref", *newest, "refs/remotes", *[BRANCHES + base] * bool(base)).split()


@operation(outside=True)
def has_files(here: Here) -> bool:
    """Empty folders don't count, since a sandbox makes its mount points."""
    return any(files for _, _, files in os.walk(here.root))


@operation(seconds=_SECONDS)
def pack(here: Here, key: str) -> tuple[int, list[str]]:
    """Returns the size of the archive, and the first few names that could not be read."""
    import tarfile

    parcel, unread = here.mounted(PARCELS.target) / key, list[str]()
    try:
        with tarfile.open(parcel, "w:gz", compresslevel=3) as archive:
            for path in _entries(here.root, unread):
                require_room(parcel.parent, 0)
                try:
                    archive.add(path, name := os.path.relpath(path, here.root), recursive=False)
                except (FileNotFoundError, PermissionError):
                    unread.append(name)
    except OSError as error:
        parcel.unlink(missing_ok=True)
        raise ToolError(f"Its files could not be packed: {error.strerror or error}.") from None
    return parcel.stat().st_size, unread[:20]


@operation(seconds=_SECONDS)
def unpack(here: Here, key: str) -> None:
    """Makes the files of a fresh checkout those of the archive."""
    import tarfile

    parcel = here.mounted(PARCELS.target) / key
    for path in reversed(_entries(here.root, [])):
        with suppress(OSError):  # A submodule's folder keeps its `.git`.
            os.rmdir(path) if os.path.isdir(path) and not os.path.islink(path) else os.unlink(path)
    try:
        with tarfile.open(parcel) as archive:
            archive.extraction_filter = lambda member, _: member  # The sandbox bounds it, links and all.
            archive.extractall(here.root)
    except (tarfile.TarError, EOFError) as error:
        raise ToolError(f"The archive is damaged: {error}.") from None
    finally:
        parcel.unlink()


def _entries(root: Path, unread: list[str]) -> list[str]:
    """Returns all that lies in a folder, parents first, but no file that leads git to a repository."""

    def note(error: OSError) -> None:
        unread.append(os.path.relpath(error.filename, root))

    found: list[str] = []
    for folder, folders, files in os.walk(root, onerror=note):
        found += (os.path.join(folder, name) for name in (*folders, *files))
    return [each for each in found if os.path.basename(each) != ".git" or os.path.isdir(each)]

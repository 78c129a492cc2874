"""The git repository in which a workspace's snapshots are trees, and the versions of a file in it."""

import hashlib
import io
import os
import re
import shutil
import subprocess
import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from core.host.errors import GitError, GitMissing
from core.host.operations import Here

STORE = Path("/sandbox/snapshots")
SMALL_BYTES = 5_000_000
MAX_FILE_BYTES = 100_000_000
NOTES, DRAFT = ".sidegate-notes", ".sidegate-draft-"
PLACEHOLDER = ".sidegate-placeholder"
LINK, PLAIN, EXECUTABLE = "120000", "100644", "100755"
_WRITING_AN_INDEX = ("update-index", "write-tree")
_CONFIG = {
    "core.bigFileThreshold": str(SMALL_BYTES),
    "core.ignoreCase": "false",
    "core.looseCompression": "1",
    "core.quotePath": "false",
    "index.skipHash": "true",
    "pack.threads": "1",
}


@dataclass(frozen=True, slots=True)
class FileVersion:
    mode: str
    blob: str
    permissions: int = 0
    stamp: int = 0
    """These two are as in a `Note`."""

    @property
    def content(self) -> tuple[str, str]:
        return self.mode, self.blob


def blob_id(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()


NOT_KEPT_TEXT = b"(too large or unreadable, so not kept)\n"
ABSENT = FileVersion("000000", "0" * 40)
NOT_KEPT = FileVersion(LINK, blob_id(NOT_KEPT_TEXT))
"""This stands in for such a file. It is a link, so that git never reads the file to compare the two."""


@dataclass(frozen=True, slots=True)
class Output:
    data: bytes
    errors: str
    cut: bool

    @property
    def text(self) -> str:
        return os.fsdecode(self.data).removesuffix("\n")

    @property
    def paths(self) -> list[str]:
        return os.fsdecode(self.data).split("\0")[:-1]


class Store:
    """Git reads no configuration but the store's own, so nothing in the workspace can name a program."""

    def __init__(self, here: Here) -> None:
        if not (git := shutil.which("git")):
            raise GitMissing("git is not installed.")
        self.folder, self.workspace, self._git = here.mounted(STORE), here.root, git

    def git(
        self,
        *arguments: str,
        stdin: bytes = b"",
        in_workspace: bool = False,
        index: Path | None = None,
        tree: Path | None = None,
        borrowing: Path | None = None,
        config: Mapping[str, str] | None = None,
        check: bool = True,
        limit: int = 64_000_000,
    ) -> Output:
        """Runs git on the store.

        Output past the limit ends git, and is cut. `tree` is a working tree around the workspace.
        """
        # As it writes an index, git looks again at files whose times are too recent to tell a change by.
        in_workspace = in_workspace or (arguments[0] in _WRITING_AN_INDEX and self.workspace.is_dir())
        folder = self.workspace if in_workspace or tree else self.folder
        variables = {"GIT_CONFIG_NOSYSTEM": "1", "GIT_DIR": str(self.folder), "LC_ALL": "C"}
        variables |= {} if arguments[0] == "init" else {"GIT_WORK_TREE": str(tree or folder)}
        variables |= {"GIT_ALTERNATE_OBJECT_DIRECTORIES": _quoted(borrowing)} if borrowing else {}
        variables |= {"GIT_INDEX_FILE": str(index)} if index else {}
        settings = (word for each in {**_CONFIG, **(config or {})}.items() for word in ("-c", "=".join(each)))
        with ExitStack() as held:
            given, errors = (held.enter_context(open(_scratch(self.folder), "w+b", 0)) for _ in range(2))
            os.pwrite(given.fileno(), stdin, 0)
            command = [self._git, *settings, *arguments]
            with subprocess.Popen(
                command, cwd=folder, env=variables, stdin=given, stdout=subprocess.PIPE, stderr=errors
            ) as git:
                assert git.stdout
                data = git.stdout.read(limit + 1)
            complaint = os.pread(errors.fileno(), 10_000, 0).decode(errors="replace").strip()
        if check and git.returncode and len(data) <= limit:
            raise GitError(f"git {arguments[0]} failed: {complaint or f'exit code {git.returncode}'}")
        return Output(data[:limit], complaint, len(data) > limit)

    def listings(self, *commands: Sequence[str]) -> list[Output]:
        """Runs these in the workspace, side by side."""
        found: dict[int, Output | Exception] = {}

        def run(number: int) -> None:
            try:
                found[number] = self.git(*commands[number], in_workspace=True)
            except Exception as error:
                found[number] = error

        # No thread may stay, as in a pool, since it would take the signals that `uninterrupted` holds off.
        threads = [threading.Thread(target=run, args=[number]) for number in range(len(commands))]
        for thread in threads:
            thread.start()
        outputs = []
        for thread in threads:
            thread.join()
        for _, each in sorted(found.items()):
            if isinstance(each, Exception):
                raise each
            outputs.append(each)
        return outputs

    def set_entries(self, versions: Mapping[str, FileVersion], index: Path | None = None) -> None:
        entries = [f"{each.mode} {each.blob}\t{path}" for path, each in versions.items()]
        if entries:
            self.git("update-index", "-z", "--index-info", stdin=null_ended(entries), index=index)

    def sizes(self, names: Sequence[str], borrowing: Path | None = None) -> dict[str, int]:
        """Returns the size of each of these objects that the store has."""
        asked = ("cat-file", "--batch-check", "--buffer")
        found = self.git(*asked, stdin=lines(names), borrowing=borrowing).text.splitlines()
        return {fields[0]: int(fields[2]) for fields in map(str.split, found) if fields[2:]}

    def contents(self, names: Sequence[str]) -> dict[str, bytes]:
        found = self.git("cat-file", "--batch", "--buffer", stdin=lines(names), limit=2 * MAX_FILE_BYTES)
        if found.cut:
            raise GitError("That is too much to read at once.")
        stream, contents = io.BytesIO(found.data), {}
        for name in names:
            if (header := stream.readline().split())[1] == b"blob":
                contents[name] = stream.read(int(header[2]))
                stream.read(1)
        return contents

    def differing(self, pairs: Sequence[Sequence[str]], borrowing: Path | None = None) -> set[str]:
        """Returns the objects that comparing each pair of trees reads."""
        asked = lines([" ".join(pair) for pair in pairs])
        raw = self.git("diff-tree", "--stdin", "-r", "-t", "--no-renames", stdin=asked, borrowing=borrowing)
        found = re.findall(r"^(?::\d{6} \d{6} )?(\w{40}) (\w{40})", raw.text, re.MULTILINE)
        return {name for pair in found for name in pair} - {ABSENT.blob}

    def write(self, name: str, data: bytes) -> None:
        """Replaces one of the store's own files in one step."""
        (draft := self.folder / f"{name}.{os.urandom(4).hex()}.lock").write_bytes(data)
        draft.replace(self.folder / name)


def _quoted(path: Path) -> str:
    """Quotes a path, which git would otherwise split at its colons."""
    return '"' + str(path).replace("\\", "\\\\").replace('"', '\\"') + '"'


def null_ended(items: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{each}\0" for each in items))


def lines(items: Sequence[str]) -> bytes:
    return "".join(f"{each}\n" for each in items).encode()


def _scratch(folder: Path) -> int:
    """Opens a nameless file.

    With files for its input and its errors, git can't come to wait on a pipe that nobody serves.
    """
    if hasattr(os, "memfd_create"):
        return os.memfd_create("git")
    from tempfile import TemporaryFile

    with TemporaryFile(dir=folder) as file:
        return os.dup(file.fileno())

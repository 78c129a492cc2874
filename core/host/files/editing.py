"""Writing and editing a file."""

import fcntl
import os
import re
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from core.host.errors import ToolError
from core.host.files.access import explained, load, store
from core.host.files.text import SNIFF_BYTES, is_document
from core.host.lifeline import uninterrupted
from core.host.operations import Here, operation

_EDIT_BYTES = 10_000_000


@operation()
def write(here: Here, path: str, content: str) -> str:
    data = content.encode(errors="replace")
    with _alone(here.root), uninterrupted():
        store(here, path, data)
    return f"Wrote {len(data):,} bytes to {path}."


@operation()
def edit(here: Here, path: str, old_string: str, new_string: str, replace_all: bool) -> str:
    old, new = (_flat(each.encode(errors="replace")) for each in (old_string, new_string))
    if not old:
        raise ToolError("old_string is empty. Give the text to replace, or use write.")
    if old == new:
        raise ToolError("old_string and new_string are the same, so nothing would change.")
    with _alone(here.root):
        data = _editable(here, path)
        count = _flat(data).count(old)
        if not count:
            raise ToolError(
                f"old_string is not in {path}. Read the file and copy it exactly, spaces included."
            )
        if count > 1 and not replace_all:
            raise ToolError(f"old_string occurs {count} times in {path}. Add context, or set replace_all.")
        if len(data) + count * (len(new) - len(old)) > _EDIT_BYTES:
            raise ToolError(f"That would take {path} over {_EDIT_BYTES:,} bytes. Use bash.")
        changed = _replace(data, old, new)
        with uninterrupted():
            store(here, path, changed)
    return f"Replaced {count} {'occurrence' if count == 1 else 'occurrences'} in {path}."


@contextmanager
def _alone(workspace: Path) -> Iterator[None]:
    """Links give a file several names, so two runners might otherwise change it at once."""
    with explained("the workspace"):
        folder = os.open(workspace, os.O_RDONLY | os.O_DIRECTORY)
    try:
        with suppress(OSError):  # Some network file systems can't lock a folder.
            fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        os.close(folder)


def _editable(here: Here, path: str) -> bytes:
    """Only UTF-8 is edited, since the new text would otherwise put a second encoding in the file."""
    data = load(here, path, _EDIT_BYTES)
    if is_document(data):
        raise ToolError(f"{path} is a document or an archive, not plain text. Change it with a program.")
    with suppress(UnicodeDecodeError):
        if "\0" not in data.decode()[:SNIFF_BYTES]:
            return data
    raise ToolError(
        f"{path} is not UTF-8 text: it is in another encoding, or is binary. Nothing was changed. "
        "Convert it first, with iconv in bash, or replace it whole with write."
    )


def _flat(data: bytes) -> bytes:
    return data.replace(b"\r\n", b"\n")


def _replace(data: bytes, old: bytes, new: bytes) -> bytes:
    """Match whatever the line ends are, since `read` doesn't show them, and touch no other byte."""
    flat = _flat(data)
    returns = [found.start() - index for index, found in enumerate(re.finditer(b"\r\n", data))]
    mostly_crlf = 2 * len(returns) > flat.count(b"\n")
    new_crlf = new.replace(b"\n", b"\r\n")
    result = bytearray()
    done = 0
    for found in re.finditer(re.escape(old), flat):
        start, end = (position + bisect_left(returns, position) for position in found.span())
        crlf = b"\r\n" in data[start:end] if b"\n" in old else mostly_crlf
        result += data[done:start] + (new_crlf if crlf else new)
        done = end
    return bytes(result + data[done:])

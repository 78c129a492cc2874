"""Writing and editing a file."""

import os
import re
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unicodedata import normalize

from core.host.errors import ToolError
from core.host.files import lookalikes
from core.host.files.access import explained, load, open_inside, resolve, store
from core.host.files.form import Form, opened
from core.host.files.text import is_document, is_picture
from core.host.lifeline import uninterrupted
from core.host.locks import locked_folder
from core.host.operations import Here, operation

_EDIT_BYTES = 10_000_000
_ALIKE_CHARACTERS = 10_000
_PACKAGES = (".docx", ".xlsx", ".pptx", ".odt", ".ods", ".odp", ".epub", ".zip")
_STAND_IN = re.compile(r"\[… [\d,]+ characters left out …\]|\[More follows: read on with")
"""A tool's result has these in the place of what didn't fit."""


@operation()
def write(here: Here, path: str, content: str, encoding: str | None = None) -> str:
    with _alone(here.root):
        form = _form_to_keep(here, path, content, encoding)
        data = form.encode(content if "\r\n" in content else content.replace("\n", form.newline))
        with uninterrupted():
            store(here, path, data)
    return f"Wrote {len(data):,} bytes to {path}{f' ({form})' if str(form) else ''}."


@operation(largest=2**26)
def replaced_text(here: Here, path: str, encoding: str | None = None) -> str:
    """Returns the text that `write` would replace. Only the gateway knows the secrets to look for in it."""
    return _replaced(here, path, encoding)[0]


@operation()
def edit(
    here: Here, path: str, old_string: str, new_string: str, replace_all: bool, encoding: str | None = None
) -> str:
    old, new = (each.replace("\r\n", "\n") for each in (old_string, new_string))
    if not old:
        raise ToolError("old_string is empty. Give the text to replace, or use write.")
    if old == new:
        raise ToolError("old_string and new_string are the same, so nothing would change.")
    with _alone(here.root):
        text, form = _editable(here, path, encoding)
        flat = text.replace("\r\n", "\n")
        if form.newline == "\r":
            old, new = old.replace("\n", "\r"), new.replace("\n", "\r")
        exact = old in flat or not lookalikes.plain(old) or len(old) > _ALIKE_CHARACTERS
        wanted = re.compile(re.escape(old) if exact else lookalikes.pattern(old))
        count = flat.count(old) if exact else len(wanted.findall(flat))
        if not count:
            raise ToolError(
                f"old_string is not in {path}. Read the file and copy it exactly, spaces included."
            )
        if count > 1 and not replace_all:
            raise ToolError(f"old_string occurs {count} times in {path}. Add context, or set replace_all.")
        if len(text.encode()) + count * (len(new.encode(errors="replace")) - len(old)) > _EDIT_BYTES:
            raise ToolError(f"That would take {path} over {_EDIT_BYTES:,} bytes. Use bash.")
        changed = form.encode(_replace(text, wanted, old, new, form))
        with uninterrupted():
            store(here, path, changed)
    note = "" if exact else " The file has look-alike characters there, kept where the text is unchanged."
    return f"Replaced {count} {'occurrence' if count == 1 else 'occurrences'} in {path}.{note}"


@contextmanager
def _alone(workspace: Path) -> Iterator[None]:
    """Locks the workspace.

    Links give a file several names, so two runners might otherwise change it at once.
    """
    with ExitStack() as held:
        with explained("the workspace"):
            held.enter_context(locked_folder(workspace))
        yield


def _form_to_keep(here: Here, path: str, content: str, encoding: str | None) -> Form:
    """Returns a file's form. It refuses a write that would destroy what the model has not seen."""
    text, form = _replaced(here, path, encoding)
    if text and (stand_in := next((each for each in _STAND_IN.findall(content) if each not in text), None)):
        raise ToolError(
            f"{path} doesn't hold {stand_in}: that stands for text which you were not shown, and which this "
            "would destroy. Nothing was changed. Use edit, which changes only what you name."
        )
    return form


def _replaced(here: Here, path: str, encoding: str | None) -> tuple[str, Form]:
    """Returns the text and form of a file that is to be replaced, or refuses if text can't replace it."""
    real, data = resolve(here, path), b""
    if os.path.isfile(real):
        named = os.path.basename(path)
        if (
            lookalikes.plain(named) == lookalikes.plain(real.name)
            and len({normalize("NFC", each) for each in (named, real.name)}) > 1
        ):
            raise ToolError(
                f"{real.name!a} exists, whose name only looks the same. Use edit, that name, or another."
            )
        with open_inside(here, path) as file, explained(path):
            data = file.read(_EDIT_BYTES)
    if is_document(data) or is_picture(data) or real.suffix.lower() in _PACKAGES:
        raise ToolError(
            f"{path} names a document, picture or archive, which plain text can't be. Nothing was changed. "
            "Make or change it with a program in bash, or write to another name, such as a .md file."
        )
    try:
        return opened(data, encoding, whole=len(data) < _EDIT_BYTES)
    except UnicodeError:
        raise _not_text(path, encoding, "delete it first") from None


def _editable(here: Here, path: str, encoding: str | None) -> tuple[str, Form]:
    """Returns a file's text and form, or refuses to edit it.

    The encoding must be certain, since the new text would otherwise put a second one in the file.
    """
    data = load(here, path, _EDIT_BYTES)
    if is_document(data):
        raise ToolError(f"{path} is a document or an archive, not plain text. Change it with a program.")
    try:
        text, form = opened(data, encoding)
    except UnicodeError:
        raise _not_text(path, encoding, "convert it with iconv in bash") from None
    if encoding and form.encode(text) != data:
        raise ToolError(
            f"Saving {path} as {encoding} would change other bytes too. Nothing was changed. "
            "Give its exact encoding, such as utf-16-be, or convert it with iconv in bash."
        )
    return text, form


def _not_text(path: str, encoding: str | None, otherwise: str) -> ToolError:
    return ToolError(
        f"{path} is not {encoding or 'UTF-8'} text: it is in another encoding, or is binary. Nothing was "
        f"changed. Give the encoding that you read it with, or {otherwise}."
    )


def _replace(text: str, wanted: re.Pattern[str], old: str, new: str, form: Form) -> str:
    """Match whatever the line ends are, since `read` doesn't show them, and touch no other character."""
    returns = [found.start() - index for index, found in enumerate(re.finditer("\r\n", text))]
    pieces, done = [], 0
    for found in wanted.finditer(text.replace("\r\n", "\n")):
        start, end = (position + bisect_left(returns, position) for position in found.span())
        crlf = "\r\n" in text[start:end] if "\n" in old else form.newline == "\r\n"
        spelled = new if found[0] == old else lookalikes.respelled(found[0], old, new)
        pieces += [text[done:start], spelled.replace("\n", "\r\n") if crlf else spelled]
        done = end
    return "".join(pieces) + text[done:]

"""Git's patches, in the form in which people read them."""

import re
from dataclasses import dataclass

# These would let a line look like something that it is not.
_INVISIBLE = re.compile("[\0-\x08\x0b-\x1f\x7f\u2028\u2029\u202a-\u202e\u2066-\u2069]")
_NOISE = ("index ", "--- ", "+++ ")


@dataclass(frozen=True, slots=True)
class FilePatch:
    name: str
    lines: list[str]


def split_patch(patch: str) -> list[FilePatch]:
    """Splits a patch by file. It has no renames, so each heading names the same file twice."""
    shown = _INVISIBLE.sub(
        lambda odd: f"<U+{ord(odd[0]):04X}>", patch.replace("\r\n", "\n").removesuffix("\r")
    )
    files = []
    for section in f"\n{shown}".split("\ndiff --git ")[1:]:
        head, marker, body = section.partition("\n@@")
        names, *notes = head.split("\n")
        kept = [_shortened(note) for note in notes if not note.startswith(_NOISE)]
        hunks = f"@@{body}".split("\n") if marker else []
        files.append(FilePatch(names[: len(names) // 2].strip('"').removeprefix("a/"), kept + hunks))
    return files


def _shortened(note: str) -> str:
    if note.startswith("Binary files "):
        return "binary file"
    return note.replace("file mode 100644", "file")

"""What a workspace teaches its agent: `AGENTS.md`, and skills in the Agent Skills format.

Parsing them blocks, and runs in a worker. `core.files.catalogue` remembers the result.
"""

import re
import textwrap
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from core.host.files.skills import HEADER_CHARACTERS, SkillFile
from core.support.errors import ToolError

_PARSE_SECONDS = 2
_DESCRIPTION_CHARACTERS = 1024
_HEADER = re.compile(r"\s*---[^\S\n]*\n(.*?)^---[^\S\n]*$", re.DOTALL | re.MULTILINE)
_ENTRY = re.compile(r"""^["']?([\w-]+)["']? *:(.*(?:\n(?![\w"'-]+ *:|#).*)*)""", re.MULTILINE)
_FIELDS = ("name", "description", "disable-model-invocation")


@dataclass(frozen=True, slots=True)
class Skill:
    name: str
    description: str
    manual: bool
    """Only people may run it, so the model is not told of it."""
    folder: Path
    """This is relative to the workspace, unless the skill is shared."""
    shared: bool


@dataclass(frozen=True, slots=True)
class Catalogue:
    skills: tuple[Skill, ...] = ()
    problems: tuple[str, ...] = ()
    instructions: str = ""
    instructions_file: str = ""
    """The name of the file that the instructions came from."""


def parsed(own: Sequence[SkillFile | str], shared: Sequence[SkillFile | str]) -> Catalogue:
    skills: dict[str, Skill] = {}
    problems: list[str] = []
    for each in (*_skills(own, shared=False), *_skills(shared, shared=True)):
        if isinstance(each, Skill):
            skills.setdefault(each.name, each)  # A workspace's skill takes the place of a shared one.
        else:
            problems.append(each.encode(errors="replace").decode())
    return Catalogue(tuple(skills[name] for name in sorted(skills)), tuple(problems))


def body(text: str) -> str:
    return text[_header(text).end() :].strip()


def _skills(files: Sequence[SkillFile | str], *, shared: bool) -> Iterator[Skill | str]:
    deadline = time.process_time() + _PARSE_SECONDS
    for file in files:
        if isinstance(file, str):
            yield file
            continue
        label, name = file.folder.parent, file.folder.name
        if time.process_time() > deadline:
            yield f"{label}: the skills from {name} on are left out, as the headers are too complex."
            return
        try:
            yield Skill(*_parse(file.start, name), file.folder, shared)
        except ToolError as error:
            yield f"{file.folder}/SKILL.md: {error}"


def _header(text: str) -> re.Match[str]:
    header = _HEADER.match(text[:HEADER_CHARACTERS])
    if not header:
        raise ToolError(
            f"It must open with a header between --- lines, within {HEADER_CHARACTERS} characters."
        )
    return header


def _parse(text: str, folder_name: str) -> tuple[str, str, bool]:
    """Returns the name, the description, and whether only people may run it."""
    header = textwrap.dedent(_header(text)[1].replace("\xa0", " ").replace("\u3000", " "))
    fields = {entry[1]: _value(entry[2]) for entry in _ENTRY.finditer(header) if entry[1] in _FIELDS}
    if not fields:
        raise ToolError("Its header needs a name and a description.")
    name, description = fields.get("name") or folder_name, fields.get("description")
    if not re.fullmatch(r"\w[\w .:-]{0,63}", name := name.partition(" #")[0].strip()):
        raise ToolError("Its name must be 1 to 64 letters, digits and hyphens.")
    if not description or len(description) > _DESCRIPTION_CHARACTERS:
        raise ToolError(f"Its header needs a description of 1 to {_DESCRIPTION_CHARACTERS} characters.")
    manual = fields.get("disable-model-invocation", "").lower().startswith(("true", "yes", "on", "1"))
    return name, description.encode(errors="replace").decode(), manual


def _value(written: str) -> str:
    """Reads one value of a skill's header.

    Only quotes and blocks are read as YAML, since people write colons, brackets and `#` as plain text.
    """
    import yaml

    if written.lstrip().startswith(("'", '"', "|", ">")):
        with suppress(yaml.YAMLError, RecursionError, ValueError):
            if isinstance(value := yaml.load(f"key: {written}", yaml.BaseLoader)["key"], str):
                written = value
    return " ".join(written.split())

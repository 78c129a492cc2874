"""What a workspace teaches its agent: `AGENTS.md`, and skills in the Agent Skills format.

Parsing them blocks, and runs in a worker. `core.files.catalogue` remembers the result.
"""

import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from core.host.files.skills import HEADER_CHARACTERS, SkillFile
from core.support.errors import ToolError

_PARSE_SECONDS = 2
_DESCRIPTION_CHARACTERS = 1024
_HEADER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Skill:
    name: str
    description: str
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


def _parse(text: str, folder_name: str) -> tuple[str, str]:
    """The name and the description."""
    import yaml

    try:
        # This loader builds only strings, lists and maps: `name: 2048` stays text, and merges can't blow up.
        fields = yaml.load(_header(text)[1], getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        cause = getattr(error, "problem", None) or "it can't be parsed"
        raise ToolError(f"Its header is not valid YAML: {cause}. Quote values that hold a colon.") from None
    if not isinstance(fields, dict):
        raise ToolError("Its header needs a name and a description.")
    name, description = fields.get("name") or folder_name, fields.get("description")
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w .-]{0,63}", name):
        raise ToolError("Its name must be 1 to 64 letters, digits and hyphens.")
    if not isinstance(description, str) or not 0 < len(description.strip()) <= _DESCRIPTION_CHARACTERS:
        raise ToolError(f"Its header needs a description of 1 to {_DESCRIPTION_CHARACTERS} characters.")
    return name, " ".join(description.split()).encode(errors="replace").decode()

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
_DESCRIPTION_CHARACTERS = 1536
_HEADER = re.compile(r"\s*---[^\S\n]*\n(.*?)^---[^\S\n]*$", re.DOTALL | re.MULTILINE)
_ENTRY = re.compile(r"""^["']?([\w-]+)["']? *:(.*(?:\n(?![\w"'-]+ *:|#).*)*)""", re.MULTILINE)
_MISPLACED = re.compile(r"\A\s*---|^[^\S\n]*(description|disable.model.invocation) *:", re.I | re.M)
_NAME = re.compile(r"\w[\w .:-]{0,63}")
_FIELDS = ("name", "description", "when-to-use", "disable-model-invocation")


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
    return _split(text)[1].strip()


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


def _split(text: str) -> tuple[str, str]:
    """Returns the header, which may be missing, and the rest."""
    if header := _HEADER.match(text[:HEADER_CHARACTERS]):
        return header[1], text[header.end() :]
    if _MISPLACED.search(text[:HEADER_CHARACTERS]):
        raise ToolError(
            f"Its header must come first, between --- lines, within {HEADER_CHARACTERS} characters."
        )
    return "", text


def _parse(text: str, folder_name: str) -> tuple[str, str, bool]:
    """Returns the name, the description, and whether only people may run it.

    As in other agents, the folder stands in for a name, and the first paragraph for a description.
    """
    header, rest = _split(text)
    header = textwrap.dedent(header.replace("\xa0", " ").replace("\u3000", " "))
    entries = ((entry[1].lower().replace("_", "-"), entry[2]) for entry in _ENTRY.finditer(header))
    fields = {key: _value(written) for key, written in entries if key in _FIELDS}
    names = fields.get("name", "").partition(" #")[0].strip(), folder_name
    if not (name := next(filter(_NAME.fullmatch, names), None)):
        raise ToolError("Its name must be 1 to 64 letters, digits and hyphens.")
    opening = " ".join(rest.strip().lstrip("#").partition("\n\n")[0].split())
    description = f"{fields.get('description') or opening} {fields.get('when-to-use', '')}".strip()
    if not description:
        raise ToolError("Its header needs a description.")
    if len(description) > _DESCRIPTION_CHARACTERS:
        description = description[:_DESCRIPTION_CHARACTERS] + "…"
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

"""What a workspace teaches its agent: `AGENTS.md`, and skills in the Agent Skills format.

Reading them blocks, and runs in a worker. `core.files.catalogue` remembers the result.
"""

import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from core.files.workspace import explained, open_inside, resolve
from core.support.errors import ToolError

_INSTRUCTION_FILES = ("AGENTS.md", "CLAUDE.md")
_FOLDERS = (".agents/skills", "skills")
_SKILLS = 100
_WATCHED = 1000
_PARSE_SECONDS = 2
_SETTLED_NS = 50_000_000
_INSTRUCTION_BYTES = 32_000
_SKILL_BYTES = 45_000
_HEADER_CHARACTERS = 8000
_DESCRIPTION_CHARACTERS = 1024
_HEADER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)

Stamp = tuple[int, int, int, int] | None
"""A file's time of change, time of writing, size and inode, or None if there is no such file."""


@dataclass(frozen=True, slots=True)
class Skill:
    name: str
    description: str
    folder: Path
    shared: bool


@dataclass(frozen=True, slots=True)
class Catalogue:
    skills: tuple[Skill, ...] = ()
    problems: tuple[str, ...] = ()
    instructions: str = ""
    instructions_file: str = ""
    """The name of the file that the instructions came from."""


def stamp(path: str) -> Stamp:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino


def sources(workspace: Path, shared: Path | None) -> list[str]:
    """Where none of these exists, the catalogue is empty."""
    own = [f"{workspace}/{name}" for name in (*_INSTRUCTION_FILES, *_FOLDERS)]
    return [*own, str(shared)] if shared else own


def survey(workspace: Path, shared: Path | None) -> tuple[Catalogue, dict[str, Stamp] | None]:
    """The catalogue, and the stamps that hold for as long as it does, or None if stamps can't tell."""
    began = time.time_ns()
    stamps = {path: stamp(path) for path in sources(workspace, shared)}
    skills: dict[str, Skill] = {}
    problems: list[str] = []
    for each in _skills(workspace, shared, stamps):
        if isinstance(each, Skill):
            skills.setdefault(each.name, each)  # A workspace's skill takes the place of a shared one.
        else:
            problems.append(each.encode(errors="replace").decode())
    listed = tuple(skills[name] for name in sorted(skills))
    # A file that has only just changed could change again within the same tick of the file system's clock.
    settled = all(abs(began - each[0]) > _SETTLED_NS for each in stamps.values() if each)
    catalogue = Catalogue(listed, tuple(problems), *_instructions(workspace))
    return catalogue, stamps if settled and len(stamps) <= _WATCHED else None


def body(workspace: Path, skill: Skill) -> str:
    text = _skill_text(workspace, skill.folder, shared=skill.shared)
    return text[_header(text).end() :].strip()


def _instructions(workspace: Path) -> tuple[str, str]:
    for name in _INSTRUCTION_FILES:
        with suppress(ToolError):
            return _text(workspace, name, _INSTRUCTION_BYTES).strip(), name
    return "", ""


def _skills(workspace: Path, shared: Path | None, stamps: dict[str, Stamp]) -> Iterator[Skill | str]:
    """Each skill, or what is wrong with it. Every file that is looked for goes into `stamps`."""
    for label in (*map(Path, _FOLDERS), *([shared] if shared else [])):
        folder = workspace / label
        try:
            entries = os.listdir(folder if label is shared else resolve(workspace, str(label)))
        except (FileNotFoundError, NotADirectoryError):
            continue
        except (ToolError, OSError) as error:
            yield f"{label}: {getattr(error, 'strerror', error)}"
            continue
        files = {name: f"{folder}/{name}/SKILL.md" for name in sorted(entries)}
        stamps |= {file: stamp(file) for file in files.values()}
        names = [name for name, file in files.items() if os.path.lexists(file)]
        if len(names) > _SKILLS:
            yield f"{label}: only the first {_SKILLS} of its {len(names)} skills are loaded."
        deadline = time.process_time() + _PARSE_SECONDS
        for name in names[:_SKILLS]:
            if time.process_time() > deadline:
                yield f"{label}: the skills from {name} on are left out, as the headers are too complex."
                break
            try:
                text = _skill_text(workspace, folder / name, shared=label is shared)
                yield Skill(*_parse(text, name), folder / name, label is shared)
            except ToolError as error:
                yield f"{label / name}/SKILL.md: {error}"


def _skill_text(workspace: Path, folder: Path, *, shared: bool) -> str:
    file = folder / "SKILL.md"
    if shared:  # The operator's own links may lead anywhere.
        return _text(Path(os.path.realpath(file)).parent, str(file), _SKILL_BYTES)
    return _text(workspace, str(file.relative_to(workspace)), _SKILL_BYTES)


def _text(root: Path, path: str, limit: int) -> str:
    with open_inside(root, path, "rb") as file, explained(path):
        data = file.read(limit + 1)
    text = data[:limit].decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    return f"{text}\n[Cut at {limit:,} bytes. The rest is in {path}.]" if len(data) > limit else text


def _header(text: str) -> re.Match[str]:
    header = _HEADER.match(text[:_HEADER_CHARACTERS])
    if not header:
        raise ToolError(
            f"It must open with a header between --- lines, within {_HEADER_CHARACTERS} characters."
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

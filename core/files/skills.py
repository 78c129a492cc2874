"""What a workspace teaches its agent: `AGENTS.md`, and skills in the Agent Skills format."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from core.files.workspace import open_inside, resolve
from core.support.errors import ToolError

_FOLDERS = (".agents/skills", "skills")
_SKILLS = 100
_INSTRUCTION_BYTES = 32_000
_SKILL_BYTES = 45_000
_HEADER_CHARACTERS = 8000
_DESCRIPTION_CHARACTERS = 1024
_HEADER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Skill:
    name: str
    description: str
    folder: Path
    body: str


@dataclass(frozen=True, slots=True)
class Catalogue:
    skills: tuple[Skill, ...] = ()
    problems: tuple[str, ...] = ()


def instructions(workspace: Path) -> str:
    """The workspace's `AGENTS.md`, or "" if it has none that can be read. Blocks."""
    try:
        return _text(workspace, "AGENTS.md", _INSTRUCTION_BYTES).strip()
    except ToolError:
        return ""


def discover(workspace: Path, shared: Path | None) -> Catalogue:
    """A workspace's skill takes the place of a shared one with the same name. Blocks."""
    skills: dict[str, Skill] = {}
    problems: list[str] = []
    for folder in (*(workspace / name for name in _FOLDERS), *([shared] if shared else [])):
        label = folder if folder is shared else folder.relative_to(workspace)
        try:
            real = folder if folder is shared else resolve(workspace, str(label))
            names = sorted(name for name in os.listdir(real) if os.path.lexists(real / name / "SKILL.md"))
        except (FileNotFoundError, NotADirectoryError):
            continue
        except (ToolError, OSError) as error:
            problems.append(f"{label}: {error}")
            continue
        if len(names) > _SKILLS:
            problems.append(f"{label}: only the first {_SKILLS} of its {len(names)} skills are loaded.")
        for name in names[:_SKILLS]:
            file = folder / name / "SKILL.md"
            try:
                # The operator's own links may lead anywhere.
                root = Path(os.path.realpath(file)).parent if folder is shared else workspace
                skill = _parse(_text(root, str(file), _SKILL_BYTES), file.parent)
                skills.setdefault(skill.name, skill)
            except ToolError as error:
                problems.append(f"{label / name / file.name}: {error}")
    readable = (problem.encode(errors="replace").decode() for problem in problems)
    return Catalogue(tuple(skills[name] for name in sorted(skills)), tuple(readable))


def _text(root: Path, path: str, limit: int) -> str:
    with open_inside(root, path, "rb") as file:
        data = file.read(limit + 1)
    text = data[:limit].decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    return f"{text}\n[Cut at {limit:,} bytes. The rest is in {path}.]" if len(data) > limit else text


def _parse(text: str, folder: Path) -> Skill:
    import yaml

    header = _HEADER.match(text[:_HEADER_CHARACTERS])
    if not header:
        raise ToolError(
            f"It must open with a header between --- lines, within {_HEADER_CHARACTERS} characters."
        )
    try:
        # This loader builds only strings, lists and maps: `name: 2048` stays text, and merges can't blow up.
        fields = yaml.load(header[1], yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        cause = getattr(error, "problem", None) or "it can't be parsed"
        raise ToolError(f"Its header is not valid YAML: {cause}. Quote values that hold a colon.") from None
    if not isinstance(fields, dict):
        raise ToolError("Its header needs a name and a description.")
    name, description = fields.get("name") or folder.name, fields.get("description")
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w .-]{0,63}", name):
        raise ToolError("Its name must be 1 to 64 letters, digits and hyphens.")
    if not isinstance(description, str) or not 0 < len(description.strip()) <= _DESCRIPTION_CHARACTERS:
        raise ToolError(f"Its header needs a description of 1 to {_DESCRIPTION_CHARACTERS} characters.")
    one_line = " ".join(description.split()).encode(errors="replace").decode()
    return Skill(name, one_line, folder, text[header.end() :].strip())

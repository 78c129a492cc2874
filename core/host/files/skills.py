"""Reads `AGENTS.md` and the skills' files. The gateway's workers parse their headers."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from core.host.errors import ToolError
from core.host.files.access import explained, open_inside, resolve
from core.host.messages import Stamp
from core.host.operations import Here, operation

FOLDERS = (".agents/skills", "skills")
HEADER_CHARACTERS = 8000
_INSTRUCTION_FILES = ("AGENTS.md", "CLAUDE.md")
_SKILLS = 100
_WATCHED = 1000
_SETTLED_NS = 50_000_000
_INSTRUCTION_BYTES = 32_000
_SKILL_BYTES = 45_000


@dataclass(frozen=True, slots=True)
class SkillFile:
    folder: Path
    """This is relative to the workspace, unless the skill is a shared one."""
    start: str


@dataclass(frozen=True, slots=True)
class Survey:
    found: Sequence[SkillFile | str] = ()
    """Each is a skill, or what is wrong with one."""
    stamps: Mapping[str, Stamp] | None = None
    """These hold for as long as the rest does. With None, stamps can't tell."""
    instructions: str = ""
    instructions_file: str = ""


def stamp(path: str) -> Stamp:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino


def sources(workspace: Path) -> list[str]:
    """Where none of these exists, there is nothing to survey."""
    return [f"{workspace}/{name}" for name in (*_INSTRUCTION_FILES, *FOLDERS)]


@operation(largest=2**23)
def survey(here: Here) -> Survey:
    began, stamps = time.time_ns(), {path: stamp(path) for path in sources(here.root)}
    found = [each for folder in FOLDERS for each in _skills(here.root, Path(folder), stamps)]
    return Survey(found, _if_settled(stamps, began), *_instructions(here.root))


def survey_shared(folder: Path) -> Survey:
    """The operator's folder of skills is on the gateway's machine, where a worker calls this."""
    began, stamps = time.time_ns(), {str(folder): stamp(str(folder))}
    return Survey(list(_skills(folder, folder, stamps)), _if_settled(stamps, began))


@operation()
def load(here: Here, folder: Path) -> str:
    return _text(here.root, str(folder / "SKILL.md"), _SKILL_BYTES)


def load_shared(folder: Path) -> str:
    """The operator's own links may lead anywhere."""
    return _text(Path(os.path.realpath(folder / "SKILL.md")).parent, str(folder / "SKILL.md"), _SKILL_BYTES)


def _if_settled(stamps: dict[str, Stamp], began: int) -> dict[str, Stamp] | None:
    """A file that has just changed could change again within the same tick of the file system's clock."""
    settled = all(abs(began - each[0]) > _SETTLED_NS for each in stamps.values() if each)
    return stamps if settled and len(stamps) <= _WATCHED else None


def _instructions(workspace: Path) -> tuple[str, str]:
    for name in _INSTRUCTION_FILES:
        with suppress(ToolError):
            return _text(workspace, name, _INSTRUCTION_BYTES).strip(), name
    return "", ""


def _skills(root: Path, label: Path, stamps: dict[str, Stamp]) -> Iterator[SkillFile | str]:
    """Every file that is looked for goes into `stamps`."""
    shared = label.is_absolute()
    try:
        entries = os.listdir(label if shared else resolve(root, str(label)))
    except (FileNotFoundError, NotADirectoryError):
        return
    except (ToolError, OSError) as error:
        yield f"{label}: {getattr(error, 'strerror', error)}"
        return
    files = {name: f"{root / label}/{name}/SKILL.md" for name in sorted(entries)}
    stamps |= {file: stamp(file) for file in files.values()}
    names = [name for name, file in files.items() if os.path.lexists(file) or _leads_nowhere(file)]
    if len(names) > _SKILLS:
        yield f"{label}: only the first {_SKILLS} of its {len(names)} skills are loaded."
    for folder in (label / name for name in names[:_SKILLS]):
        try:
            text = load_shared(folder) if shared else _text(root, str(folder / "SKILL.md"), _SKILL_BYTES)
            yield SkillFile(folder, text[:HEADER_CHARACTERS])
        except ToolError as error:
            yield f"{folder}/SKILL.md: {error}"


def _leads_nowhere(file: str) -> bool:
    """In the sandbox, that is how a link out of the workspace looks."""
    return not os.path.exists(os.path.dirname(file))


def _text(root: Path, path: str, limit: int) -> str:
    with open_inside(root, path) as file, explained(path):
        data = file.read(limit + 1)
    text = data[:limit].decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    return f"{text}\n[Cut at {limit:,} bytes. The rest is in {path}.]" if len(data) > limit else text

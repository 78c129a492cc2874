"""Reads `AGENTS.md` and the skills' files. The gateway's workers parse their headers."""

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from core.host.codec import Malformed
from core.host.errors import ToolError
from core.host.files.access import resolve
from core.host.files.instructions import FILES, Instructions, text_of
from core.host.messages import Stamp
from core.host.operations import Here, operation

FOLDERS = (".agents/skills", "skills", ".claude/skills")
HEADER_CHARACTERS = 8000
_DEPTH = 3
_SKILLS = 100
_WATCHED = 1000
_SETTLED_NS = 50_000_000
_SKILL_BYTES = 45_000
_INSTRUCTIONS_CHARACTERS = 200_000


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

    def __post_init__(self) -> None:
        """Refuses more than a survey can find, since a far host's would be in every request to the model."""
        if (
            len(self.found) > 10 * _SKILLS
            or len(self.stamps or ()) > _WATCHED
            or len(self.instructions) > _INSTRUCTIONS_CHARACTERS
            or self.instructions_file not in ("", *FILES)
        ):
            raise Malformed("it has too many skills or instructions")


def stamp(path: str) -> Stamp:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_ctime_ns, status.st_mtime_ns, status.st_size, status.st_ino


def sources(workspace: Path) -> list[str]:
    """Returns the paths of a workspace's instructions and skills.

    Where none of these exists, there is nothing to survey.
    """
    return [f"{workspace}/{name}" for name in (*FILES, *FOLDERS)]


@operation(largest=2**23)
def survey(here: Here) -> Survey:
    began, stamps = time.time_ns(), {path: stamp(path) for path in sources(here.root)}
    found = [each for folder in FOLDERS for each in _skills(here.root, Path(folder), stamps)]
    instructions = Instructions(here.root, lambda path: stamps.update({path: stamp(path)}))
    text, name = instructions.read()
    return Survey([*found, *instructions.problems], _if_settled(stamps, began), text, name)


def survey_shared(folder: Path) -> Survey:
    """Surveys the operator's folder of skills.

    That is on the gateway's machine, where a worker calls this.
    """
    began, stamps = time.time_ns(), {str(folder): stamp(str(folder))}
    return Survey(list(_skills(folder, folder, stamps)), _if_settled(stamps, began))


@operation()
def load(here: Here, folder: Path) -> str:
    return _load(here.root, folder)


def load_shared(folder: Path) -> str:
    """Reads a shared skill's file. The operator's own links may lead anywhere."""
    return text_of(Path(os.path.realpath(folder / "SKILL.md")).parent, str(folder / "SKILL.md"), _SKILL_BYTES)


def _if_settled(stamps: dict[str, Stamp], began: int) -> dict[str, Stamp] | None:
    """Returns the stamps, or None if they are too many or too fresh to trust.

    A file that has just changed could change again within the same tick of the file system's clock.
    """
    settled = all(abs(began - each[0]) > _SETTLED_NS for each in stamps.values() if each)
    return stamps if settled and len(stamps) <= _WATCHED else None


def _skills(root: Path, label: Path, stamps: dict[str, Stamp]) -> Iterator[SkillFile | str]:
    """Yields each skill in a folder, or what is wrong with it.

    Every file that is looked for goes into `stamps`.
    """
    try:
        folders = list(_folders(root, label, stamps, _DEPTH))
    except (FileNotFoundError, NotADirectoryError):
        return
    except (ToolError, OSError) as error:
        yield f"{label}: {getattr(error, 'strerror', error)}"
        return
    if len(folders) > _SKILLS:
        yield f"{label}: only the first {_SKILLS} of its {len(folders)} skills are loaded."
    for folder in folders[:_SKILLS]:
        try:
            text = load_shared(folder) if label.is_absolute() else _load(root, folder)
            yield SkillFile(folder, text[:HEADER_CHARACTERS])
        except ToolError as error:
            yield f"{folder}/SKILL.md: {error}"


def _folders(root: Path, label: Path, stamps: dict[str, Stamp], depth: int) -> Iterator[Path]:
    """Yields the folders that are skills. A folder that is no skill may group some."""
    for name in sorted(os.listdir(label if label.is_absolute() else resolve(root, str(label)))):
        folder = f"{root / label}/{name}"
        file = f"{folder}/SKILL.md"
        stamps[file] = stamp(file)
        if os.path.lexists(file) or _leads_nowhere(file):
            yield label / name
        elif depth > 1 and len(stamps) < _WATCHED and name[0] != "." and name != "node_modules":
            stamps[folder] = stamp(folder)
            with suppress(ToolError, OSError):
                yield from _folders(root, label / name, stamps, depth - 1)


def _leads_nowhere(file: str) -> bool:
    """Whether the file's folder is missing, which is how a link out of the workspace looks in the sandbox."""
    return not os.path.exists(os.path.dirname(file))


def _load(root: Path, folder: Path) -> str:
    return text_of(root, str(folder / "SKILL.md"), _SKILL_BYTES)

"""A workspace's instructions and skills, read again only when one of their files has changed."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from core.files import skills
from core.files.skills import Catalogue, Skill
from core.host.files import skills as reading
from core.host.files.skills import Survey
from core.host.messages import Stamp
from core.support.errors import ToolError
from core.workers.pool import Workers
from core.workspace.protocols import Workspace, WorkspaceId

_REMEMBERED = 256
_CHECK_SECONDS = 0.02

_Stamps = Mapping[str, Stamp] | None
_known: dict[tuple[WorkspaceId, Path | None], tuple[Catalogue, _Stamps, _Stamps]] = {}
"""The entry that was used last comes last."""


async def catalogue_of(
    workers: Workers, account: str, workspace: Workspace, shared: Path | None
) -> Catalogue:
    """Returns a workspace's instructions and skills, which are read again only if their files have changed.

    A failure to read is among the catalogue's problems, so that it costs nobody a turn.
    """
    shared = shared and Path.cwd() / shared
    nothing = dict.fromkeys(reading.sources(workspace.path)), dict.fromkeys([str(shared)] if shared else [])
    catalogue, own_stamps, shared_stamps = _known.pop((workspace.id, shared), (Catalogue(), *nothing))
    if not (_hold(own_stamps, workspace.last_seen) and _hold(shared_stamps, reading.stamp)):
        try:
            own, common = Survey(stamps=nothing[0]), Survey(stamps={})
            if not _hold(nothing[0], workspace.last_seen):
                own = await workspace.call(reading.survey)
                await workspace.watch(list(own.stamps or nothing[0]))
            if shared:
                common = await workers.run(account, reading.survey_shared, shared, confined=False)
            found = own.found, common.found
            catalogue = await workers.run(account, skills.parsed, *found) if any(found) else Catalogue()
        except ToolError as error:
            return Catalogue(problems=(str(error),))
        catalogue = replace(catalogue, instructions=own.instructions, instructions_file=own.instructions_file)
        own_stamps, shared_stamps = own.stamps, common.stamps
    _known[workspace.id, shared] = catalogue, own_stamps, shared_stamps
    if len(_known) > _REMEMBERED:
        del _known[next(iter(_known))]
    return catalogue


async def body_of(workers: Workers, account: str, workspace: Workspace, skill: Skill) -> str:
    if skill.shared:
        return skills.body(await workers.run(account, reading.load_shared, skill.folder, confined=False))
    return skills.body(await workspace.call(reading.load, skill.folder))


def has_skill(workspace: Workspace, shared: Path | None, name: str) -> bool:
    """Whether there is such a skill.

    This goes by folder names and by what is known already, so that a transaction can ask.
    """
    known = _known.get((workspace.id, shared and Path.cwd() / shared))
    if known and any(name in (skill.name, skill.folder.name) for skill in known[0].skills):
        return True
    own = (workspace.last_seen(f"{workspace.path}/{each}/{name}/SKILL.md") for each in reading.FOLDERS)
    stamps = (*own, reading.stamp(f"{shared}/{name}/SKILL.md") if shared else None)
    return "/" not in name and any(isinstance(each, tuple) for each in stamps)


def _hold(stamps: _Stamps, look: Callable[[str], object]) -> bool:
    """Whether the stamps are still true.

    This runs on the event loop, so it gives up where chains of links make each look slow.
    """
    deadline = time.thread_time() + _CHECK_SECONDS
    return stamps is not None and all(
        look(path) == known and time.thread_time() < deadline for path, known in stamps.items()
    )

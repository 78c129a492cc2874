"""Finds an outside agent's program, and what it needs around it. All of this blocks."""

import os
import shlex
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from core.host.errors import ProgramMissing
from core.host.git_layout import real_path
from core.host.policy import Command
from core.host.sandbox import lending
from core.host.sandbox.environment import search_path


@dataclass(frozen=True, slots=True)
class Installation:
    line: str
    """Bash runs this."""
    read: tuple[Path, ...] = ()
    linked: tuple[Path, ...] = ()
    """These links among its settings lead to more of them."""
    state: tuple[Path, ...] = ()
    read_only: tuple[Path, ...] = ()
    path: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict, repr=False)

    def applied_to(self, environment: dict[str, str]) -> dict[str, str]:
        path = os.pathsep.join(dict.fromkeys([*self.path, *environment["PATH"].split(os.pathsep)]))
        return {**environment, "PATH": path, **self.env}


def find_program(name: str) -> Path | None:
    found = shutil.which(os.path.expanduser(name), path=os.pathsep.join(search_path()))
    return real_path(Path(found)) if found else None


def installation_of(command: Command) -> Installation:
    """Returns what a command needs to run its program.

    A program from npm also needs the packages beside it, and Node.
    """
    if not (program := command.program):
        return Installation(command.text)
    if not (file := find_program(command.text)):
        raise ProgramMissing(command.text)
    packages = [each for each in file.parents if each.name == "node_modules"][-1:]
    node = [found] if packages and (found := find_program("node")) else []
    state = [each.desk for each in lending.in_place(program, Path())]
    lent = [folder.expanduser() / name for folder in program.lent for name in program.configuration]
    linked = [
        each for loan in lending.loans(program, Path()) for each in lending.links_in(loan.desk, program)
    ]
    libraries = [each.parent.with_name("lib") for each in node]
    own = (file, *packages, *node, *libraries)
    return Installation(
        f"exec {shlex.join([str(file), *program.args])}",
        read=(*own, *program.read, *lent),
        linked=tuple(linked),
        state=tuple(state),
        read_only=tuple(path for folder in state for path in lending.settings_in(folder, program, own)),
        path=tuple(str(each.parent) for each in node),
        env=program.env,
    )

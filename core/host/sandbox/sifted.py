"""The sifted copy that a sandbox gets of a folder which may hold a person's scripts. All of this blocks.

It is made of what is known to be an installer's, so a script that is written later is not in it either.
"""

import hashlib
import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from core.host.sandbox.etc import staged
from core.host.sandbox.installed import Programs, is_program
from core.host.sandbox.view import SandboxView

_WITHHELD = (
    "{path} is withheld from the sandbox: it is not a known installer's work, and so may hold a password. "
    "To show it, the operator adds that path to this workspace's `read`, or to `sandbox_paths`."
)
_LEADS_OUT = (
    "{path} leads to {target}, which the sandbox doesn't show. To show it, the operator adds that file, or "
    "the folder that it is installed in, to this workspace's `read`, or to `sandbox_paths`."
)


class SiftedFolder:
    def __init__(
        self, folder: Path, mixed: Mapping[Path, Programs], view: SandboxView, path: Sequence[Path]
    ) -> None:
        """Works out what is in it. The `path` holds the sandbox's `PATH`, resolved."""
        self.folder, programs = folder, mixed[folder]
        reached = {
            name: target
            for name, target in programs.targets.items()
            if view.holds(target) or (target.parent in mixed and target.name in mixed[target.parent].copied)
        }
        lost = {name for name in programs.targets.keys() - reached if is_program(folder / name)}
        self._links = {name: target for name, target in reached.items() if name not in programs.copied}
        self._files = {name: (text, 0o755) for name, text in programs.copied.items()}
        later = path[path.index(folder) + 1 :] if folder in path else ()
        for name in sorted({*programs.withheld, *lost}):
            target = programs.targets.get(name)
            why = (_LEADS_OUT if target else _WITHHELD).format(path=folder / name, target=target)
            notice = f"#!/bin/sh\necho {shlex.quote(why)} >&2\nexit 126\n"
            # The search of the PATH passes over a wrapper's notice, and finds the program that it wraps.
            wraps = any(each != folder and is_program(each / name) for each in later)
            self._files[name] = os.fsencode(notice), 0o644 if wraps else 0o755
        self._mount_points = {each.relative_to(folder): each.is_dir() for each in view.mounted_in(folder)}
        files = {name: (hashlib.sha256(text).digest(), mode) for name, (text, mode) in self._files.items()}
        made_of = ascii((self._links, files, self._mount_points))
        self._name = hashlib.sha256(made_of.encode()).hexdigest()[:16]

    def staged(self, store: Path) -> Path:
        return staged(store / self._name, self._fill)

    def _fill(self, draft: Path) -> None:
        for path, is_folder in self._mount_points.items():
            (draft / (path if is_folder else path.parent)).mkdir(parents=True, exist_ok=True)
            if not is_folder:
                (draft / path).touch()
        for name, (text, mode) in self._files.items():
            (draft / name).write_bytes(text)
            (draft / name).chmod(mode)
        for name, target in self._links.items():
            (draft / name).symlink_to(target)

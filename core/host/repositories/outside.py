"""Keeps the git of a command outside the sandbox from every repository that a sandbox could write."""

import os
from collections.abc import Collection, Mapping
from pathlib import Path

from core.host.repositories import gate
from core.host.repositories.seats import Shelf
from core.host.repositories.survey import Site


def with_gate(shelf: Shelf, changeable: Collection[Path], environment: Mapping[str, str]) -> dict[str, str]:
    """Returns the variables for such a command. They are unchanged where no sandbox has ever been.

    A git that is called by its full path takes every repository for another user's, and so enters only the
    covered ones, which are named as safe. The gate lifts that once it has made its own check.
    """
    if not gate.ended(shelf.folder):
        return dict(environment)
    with shelf.locked():
        gate.record(site := Site.of(shelf, changeable), outside=True)
        desks = list(filter(None, map(site.found_at, site.places())))
    count = int(environment.get("GIT_CONFIG_COUNT") or 0)
    added = {"GIT_TEST_ASSUME_DIFFERENT_OWNER": "1", "GIT_CONFIG_COUNT": str(count + len(desks))}
    for number, desk in enumerate(desks, count):
        added |= {f"GIT_CONFIG_KEY_{number}": "safe.directory", f"GIT_CONFIG_VALUE_{number}": str(desk.tree)}
    added["PATH"] = f"{shelf.folder / 'programs'}{os.pathsep}{environment['PATH']}"
    return {**environment, **added, "GIT_EXEC_PATH": str(shelf.folder / "helpers")}

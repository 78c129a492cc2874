"""Tries out the sandbox, each workspace's toolchain in it, and what it shows to users."""

import asyncio
import os
import shutil
from collections import deque
from collections.abc import Sequence
from pathlib import Path

from adapters.diagnosis import Finding
from core.host.git_layout import checkout_at, real_path
from core.host.policy import Command
from core.host.sandbox.toolchains import is_secret, list_folder
from core.support.clock import Clock
from core.support.errors import ToolError
from core.workspace.protocols import Workspace, WorkspaceId
from core.workspace.workspaces import Binding
from gateway.cli.apparmor import sandbox_fix
from gateway.parts.sandbox import trial_workspaces
from gateway.settings import Settings, files

# A file in a workspace tells which programs it needs. Each command here fails if its program can't work.
_TRIALS = {
    ".git": ("git rev-parse --git-dir", "git var GIT_AUTHOR_IDENT"),
    ".venv": (".venv/bin/python --version",),
    "pyproject.toml": ("python3 --version",),
    "requirements.txt": ("python3 --version",),
    "uv.lock": ("uv --version",),
    "package.json": ("node --version",),
    "pnpm-lock.yaml": ("pnpm --version",),
    "Cargo.toml": ("cargo --version",),
    "go.mod": ("go version",),
    "pom.xml": ("java -version",),
    "build.gradle": ("java -version",),
    "build.gradle.kts": ("java -version",),
    "Gemfile": ("ruby --version",),
    "environment.yml": ("conda --version",),
    "Makefile": ("make --version",),
}
_IDENTITY_FIX = "Run: git config --global user.name NAME, and the same for user.email"
_PROGRAM_FIX = "Put it on the PATH that Sidegate starts with, or add its folder to this workspace's read"
_TRIAL_SECONDS = 15
_MOST_FOLDERS = 5000
_NAMED = 3


async def check_sandbox(settings: Settings) -> list[Finding]:
    if not settings.sandbox:
        fix = "Set sandbox to true, or approve each command"
        return [Finding("Sandbox", "warning", "is turned off", fix)]
    async with trial_workspaces(settings) as workspaces:
        if problem := await workspaces.machine.problem():
            return [Finding("Sandbox", "failed", problem, sandbox_fix(problem))]
        findings = [Finding("Sandbox", "ok", "bubblewrap runs commands")]
        for name, entry in settings.workspaces.items():
            if entry.machine:
                continue
            workspace = workspaces.open(Binding(WorkspaceId(real_path(entry.path)), owner=True))
            findings += await _try_toolchain(name, workspace, own_path="PATH" in entry.env)
    hidden = [real_path(path) for path in (*files(), settings.data_dir)]
    for path in settings.sandbox_paths:
        if secrets := await asyncio.to_thread(_secrets_under, real_path(path), hidden):
            detail = f"{path} shows everyone's commands what looks secret: {', '.join(map(str, secrets))}"
            fix = (
                "Name a narrower folder, or move it to one workspace's read. Owners' toolchains need no entry"
            )
            findings.append(Finding("Sandbox paths", "warning", detail, fix))
    return findings


async def _try_toolchain(name: str, workspace: Workspace, *, own_path: bool) -> list[Finding]:
    subject, working, findings = f"Workspace {name}", {}, []
    marks = (mark for mark in _TRIALS if (workspace.path / mark).exists())
    # An empty `.git` is only a sandbox's mount point.
    needed = (
        trial for mark in marks if mark != ".git" or checkout_at(workspace.path) for trial in _TRIALS[mark]
    )
    for trial in dict.fromkeys(needed):
        program = trial.split()[0]
        code, lines = await _run(f"{trial} && command -v {program}", workspace)
        outside = None if own_path or "/" in program else shutil.which(program)
        if code:
            fix = _IDENTITY_FIX if "IDENT" in trial else _PROGRAM_FIX
            findings.append(Finding(subject, "warning", f"`{trial}` fails in the sandbox: {lines[-1]}", fix))
        elif outside and real_path(Path(outside)) != real_path(Path(lines[-1])):
            detail = f"{program} is {lines[-1]} in the sandbox, but {outside} outside it"
            findings.append(Finding(subject, "warning", detail, _PROGRAM_FIX))
        else:
            working[program] = True
    detail = f"the sandbox runs {', '.join(working)}" if working else "needs no toolchain that doctor knows"
    return findings or [Finding(subject, "ok", detail)]


async def _run(command: str, workspace: Workspace) -> tuple[int, list[str]]:
    try:
        process = await workspace.start("trial", Command(command))
    except ToolError as error:
        return 1, [str(error)]
    if (code := await process.wait_or_kill(Clock(), _TRIAL_SECONDS)) is None:
        return 1, [f"it took over {_TRIAL_SECONDS} s"]
    return code, process.output.read()[0].strip().splitlines() or [f"exit code {code}"]


def _secrets_under(top: Path, hidden: Sequence[Path]) -> list[Path]:
    """Finds a few files under a folder that look like credentials.

    The search goes level by level, since credentials lie near the top and the folder may be huge.
    """
    if is_secret(top):
        return [] if top in hidden else [top]
    found: list[Path] = []
    waiting = deque([top])
    for _ in range(_MOST_FOLDERS):
        if not waiting or len(found) >= _NAMED:
            break
        for path in list_folder(waiting.popleft()):
            if path in hidden or path.is_symlink():
                continue
            if is_secret(path):
                found.append(path)
            elif os.path.isdir(path) and path.name not in ("site-packages", "node_modules", "test", "tests"):
                waiting.append(path)
    return found[:_NAMED]

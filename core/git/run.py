"""The one way in which Sidegate itself calls git.

A workspace's configuration may have been written by anyone, and many of its keys name a program. So every
such key is overridden, nested repositories are not entered, and no transport is allowed.
"""

import asyncio
import os
import re
import shutil
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from core.host.errors import GitError, GitMissing
from core.host.sandbox.environment import operator_environment

_PROGRAMS = str(Path(__file__).with_name("programs"))
_INHERITED = ("PATH", "HOME", "XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "TZ")
_UNATTENDED = {"GIT_TERMINAL_PROMPT": "0", "GIT_EDITOR": ":", "GIT_SEQUENCE_EDITOR": ":", "LC_ALL": "C"}
_OVERRIDES = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "false",
    "core.alternateRefsCommand": "true",
    "commit.gpgSign": "false",
    "tag.gpgSign": "false",
    "log.showSignature": "false",
    **dict.fromkeys(("gpg.program", "gpg.openpgp.program", "gpg.x509.program", "gpg.ssh.program"), "false"),
    "gc.auto": "0",
    "maintenance.auto": "false",
    "submodule.recurse": "false",
    "color.ui": "false",
}
# These keys hold a name of the repository's choosing, so they must be looked up before they are overridden.
_DRIVERS = (
    (re.compile(r"filter\..*\.(clean|smudge|process)"), ""),
    (re.compile(r"(filter\..*\.required|merge\..*\.driver)"), "false"),
    (re.compile(r"diff\..*\.textconv"), "cat"),
    (re.compile(r"diff\.(external|.*\.command)|hook\..*\.command|trailer\..*\.(cmd|command)"), "true"),
)
_DIFFING = ("diff", "diff-files", "diff-index", "diff-tree", "log", "show")
_ERROR_BYTES = 10_000
_KEY_BYTES = 1_000_000


@dataclass(frozen=True, slots=True)
class GitResult:
    code: int
    output: bytes
    errors: str
    cut: bool = False
    """The output passed its limit, so git was ended and only the start is here."""

    @property
    def text(self) -> str:
        return os.fsdecode(self.output).removesuffix("\n")


async def run_git(
    subcommand: str,
    *arguments: str | Path,
    folder: Path,
    config: Mapping[str, str] | None = None,
    environment: Mapping[str, str] | None = None,
    stdin: bytes = b"",
    check: bool = True,
    timeout: float = 60,
    limit: int = 64_000_000,
) -> GitResult:
    """Run git with `folder` as the top of its working tree, whatever the configuration says that is.

    The operator's identity and global ignore file apply; filters, Git LFS among them, don't.
    Cancelling this ends git.
    """
    git = _find_git()
    variables = {name: os.environ[name] for name in _INHERITED if name in os.environ} | _UNATTENDED
    variables |= {"GIT_EXEC_PATH": _PROGRAMS, "REAL_GIT": git, "GIT_ALLOW_PROTOCOL": ""}
    variables |= {"GIT_OPTIONAL_LOCKS": "0", **(environment or {})}
    command = [git, "--no-pager"]
    if subcommand != "init":
        command += [f"--git-dir={folder / '.git'}", f"--work-tree={folder}"]
    drivers = await _driver_overrides(command, folder, variables, timeout)
    settings = {**_OVERRIDES, **drivers, **(config or {})}
    variables["GIT_CONFIG_COUNT"] = str(len(settings))
    for number, (key, value) in enumerate(settings.items()):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    command += [subcommand, *(("--no-ext-diff", "--no-textconv") if subcommand in _DIFFING else ())]
    result = await _run([*command, *map(str, arguments)], folder, variables, stdin, timeout, limit)
    return _checked(subcommand, result) if check else result


async def clone_repository(url: str, target: Path, *, secrets: Sequence[str], timeout: float = 600) -> None:
    """Clone with the operator's own configuration and SSH agent, since no workspace has a say yet."""
    variables = operator_environment(secrets) | _UNATTENDED
    variables["GIT_ALLOW_PROTOCOL"] = "file:git:http:https:ssh"
    command = [_find_git(), "clone", "--quiet", "--", url, str(target)]
    _checked("clone", await _run(command, Path("/"), variables, b"", timeout, _ERROR_BYTES))


def _find_git() -> str:
    if not (git := shutil.which("git")):
        raise GitMissing("git is not installed.")
    return git


async def _driver_overrides(
    git: list[str], folder: Path, variables: Mapping[str, str], timeout: float
) -> dict[str, str]:
    listing = [*git, "config", "--list", "--name-only", "--null"]
    found = await _run(listing, folder, variables, b"", timeout, _KEY_BYTES)
    if found.cut:
        raise GitError(f"The git configuration of {folder} is too large to check.")
    keys = found.text.split("\0")
    return {key: value for key in keys for pattern, value in _DRIVERS if pattern.fullmatch(key)}


def _checked(subcommand: str, result: GitResult) -> GitResult:
    if result.code and not result.cut:
        raise GitError(f"git {subcommand} failed: {result.errors or f'exit code {result.code}'}")
    return result


async def _run(
    command: list[str], folder: Path, variables: Mapping[str, str], stdin: bytes, timeout: float, limit: int
) -> GitResult:
    pipe = asyncio.subprocess.PIPE
    try:
        git = await asyncio.create_subprocess_exec(
            *command, stdin=pipe, stdout=pipe, stderr=pipe, cwd=folder, env=variables, start_new_session=True
        )
    except (OSError, ValueError) as error:
        raise GitError(f"git could not start: {error}") from None
    assert git.stdin and git.stdout and git.stderr

    def end() -> None:
        # Git removes its lock files on SIGTERM, which it could not do on SIGKILL.
        if git.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(git.pid, signal.SIGTERM)

    async def collect(stream: asyncio.StreamReader, most: int, *, fatal: bool) -> bytes:
        kept = bytearray()
        while chunk := await stream.read(1 << 20):
            kept += chunk[: most + 1 - len(kept)]
            if fatal and len(kept) > most:
                end()
        return bytes(kept)

    git.stdin.write(stdin)
    git.stdin.close()
    try:
        async with asyncio.timeout(timeout):
            output, errors, code = await asyncio.gather(
                collect(git.stdout, limit, fatal=True),
                collect(git.stderr, _ERROR_BYTES, fatal=False),
                git.wait(),
            )
    except TimeoutError:
        raise GitError(f"git took over {timeout:g} s, and was ended.") from None
    finally:
        end()
        await git.communicate()
    return GitResult(code, output[:limit], errors.decode(errors="replace").strip(), len(output) > limit)

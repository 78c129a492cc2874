"""The gateway's own git, for repositories that no command has touched. All other git runs on a host."""

import asyncio
import os
import shutil
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

from core.host.errors import GitError, GitMissing
from core.host.sandbox.environment import operator_environment

_SECONDS = 600
_ERROR_BYTES = 10_000
_OUTPUT_BYTES = 50_000_000


async def run_git(*arguments: str, folder: Path) -> None:
    await run(arguments, folder, {"GIT_DIR": str(folder / ".git")})


async def clone_repository(url: str, target: Path, *, secrets: Sequence[str]) -> None:
    """Clone with the operator's own configuration and SSH agent, since no workspace has a say yet."""
    variables = operator_environment(secrets) | {"GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh"}
    await run(["clone", "--quiet", "--", url, str(target)], Path("/"), variables)


async def run(
    arguments: Sequence[str],
    folder: Path,
    variables: Mapping[str, str],
    stdin: str | IO[bytes] = "",
    stdout: IO[bytes] | None = None,
) -> str:
    """Runs git and returns the output, unless that goes to a file. Cancelling this ends git."""
    with TemporaryFile() as given, TemporaryFile() as output:
        if isinstance(stdin, str):
            os.pwrite(given.fileno(), os.fsencode(stdin), 0)
        await _run(arguments, folder, variables, given if isinstance(stdin, str) else stdin, stdout or output)
        if (size := os.fstat(output.fileno()).st_size) > _OUTPUT_BYTES:
            raise GitError("The repository is too large to read.")
        return os.fsdecode(os.pread(output.fileno(), size, 0)).removesuffix("\n")


async def _run(
    arguments: Sequence[str], folder: Path, variables: Mapping[str, str], stdin: IO[bytes], stdout: IO[bytes]
) -> None:
    if not (program := shutil.which("git")):
        raise GitMissing("git is not installed.")
    try:
        git = await asyncio.create_subprocess_exec(
            program,
            *arguments,
            stdin=stdin,
            stdout=stdout,
            stderr=asyncio.subprocess.PIPE,
            cwd=folder,
            env={**variables, "LC_ALL": "C"},
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        raise GitError(f"git could not start: {error}") from None
    assert git.stderr
    errors = bytearray()
    try:
        async with asyncio.timeout(_SECONDS):
            while chunk := await git.stderr.read(2**16):
                errors += chunk[: _ERROR_BYTES - len(errors)]
            code = await git.wait()
    except TimeoutError:
        raise GitError(f"git took over {_SECONDS} s, and was ended.") from None
    finally:
        if git.returncode is None:  # Git removes its lock files on SIGTERM, which it could not do on SIGKILL.
            with suppress(ProcessLookupError):
                os.killpg(git.pid, signal.SIGTERM)
        await git.communicate()
    if code:
        cause = errors.decode(errors="replace").strip() or f"exit code {code}"
        raise GitError(f"git {arguments[0]} failed: {cause}")

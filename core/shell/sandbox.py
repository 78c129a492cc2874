"""Starting a shell command in bubblewrap, or bare where that can't be had."""

import asyncio
import errno
import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from core.files.workspace import resolve
from core.shell.process import Process
from core.shell.view import View
from core.support.errors import ToolError

_INHERITED = ("HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "LC_CTYPE", "TZ")
_PROXIES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
_UNATTENDED = {"TERM": "dumb", "NO_COLOR": "1", "GIT_TERMINAL_PROMPT": "0", "PYTHONUNBUFFERED": "1"}
_SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin")
_PROBE_SECONDS = 20


class Sandbox:
    def __init__(self, *, enabled: bool, readable: Sequence[Path], hidden: Sequence[Path]) -> None:
        self._readable = readable
        self._hidden = hidden
        self._problem = None if enabled else "the sandbox is turned off in the settings"
        self._probed = not enabled
        self._probing = asyncio.Lock()
        self._bwrap = ""

    async def problem(self) -> str | None:
        """Why no sandbox works here. Commands then run bare, and so need approval."""
        async with self._probing:
            if not self._probed:
                self._problem = await self._probe()
                self._probed = True
        return self._problem

    async def start(self, command: str, *, workspace: Path, workdir: Path, network: bool) -> Process:
        """Raises `ToolError` if the command can't be started."""
        folder = resolve(workspace, str(workdir))
        if not await asyncio.to_thread(os.path.isdir, folder):
            raise ToolError(f"{workdir} is not a folder. Make it first, or leave workdir out.")
        try:
            if await self.problem():
                return await Process.start(["bash", "-c", "--", command], folder, _environment(network=True))
            return await self._confine(command, workspace, folder, network)
        except ValueError:
            raise ToolError("The command holds a NUL or broken Unicode. Write it as an escape.") from None
        except OSError as error:
            advice = " Write it to a file, and run that." if error.errno == errno.E2BIG else ""
            raise ToolError(f"The command could not start: {error.strerror}.{advice}") from None

    async def _confine(self, command: str, workspace: Path, folder: Path, network: bool) -> Process:
        def prepare() -> tuple[list[str], dict[str, str]]:
            view = View(workspace, self._readable, self._hidden)
            environment = _environment(network=network)
            path = [entry for entry in environment["PATH"].split(os.pathsep) if view.shows(Path(entry))]
            return view.arguments(), environment | {"HOME": str(view.home), "PATH": os.pathsep.join(path)}

        mounts, environment = await asyncio.to_thread(prepare)
        isolation = ["--unshare-all", *(["--share-net"] if network else []), "--cap-drop", "ALL"]
        options = [*isolation, "--die-with-parent", *mounts, "--chdir", str(folder)]
        return await Process.start([self._bwrap, *options, "bash", "-c", "--", command], folder, environment)

    async def _probe(self) -> str | None:
        self._bwrap = shutil.which("bwrap") or ""
        if not self._bwrap:
            return "bubblewrap is not installed (it exists only for Linux)"
        with tempfile.TemporaryDirectory() as name:
            folder = Path(await asyncio.to_thread(os.path.realpath, name))
            process = await self._confine("true", folder, folder, network=False)
            try:
                code = await asyncio.wait_for(process.wait(), _PROBE_SECONDS)
            except TimeoutError:
                return f"bubblewrap did not start within {_PROBE_SECONDS} s"
            finally:
                await process.kill()
        return f"bubblewrap fails here: {process.output.read()[0].strip()[:300]}" if code else None


def _environment(*, network: bool) -> dict[str, str]:
    kept = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    if network:  # an address with "@" holds a password
        kept |= {k: v for k, v in os.environ.items() if k.lower() in _PROXIES and "@" not in v}
    path = [entry for entry in (*os.get_exec_path(), *_SYSTEM_PATH) if os.path.isabs(entry)]
    return {"LANG": "C.UTF-8", **kept, **_UNATTENDED, "PATH": os.pathsep.join(dict.fromkeys(path))}

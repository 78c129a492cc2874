"""Containers of Podman or Docker.

The container keeps the work from this machine. Within it, the host's sandboxes keep people apart and hold the
network to `hosts`, as they do anywhere.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from core.workspace.arrival import loading_command
from core.workspace.far.boxes import LABEL, VOLUME, Boxes, BoxState, check_word, idle_command, short_hash

_MADE_FROM = "sidegate-options"
_PULL_SECONDS = 900


@dataclass(frozen=True, slots=True, kw_only=True)
class ContainerOptions:
    image: str
    engine: Literal["podman", "docker"] = "podman"
    folders: Sequence[Path] = ()
    """These folders of this machine appear in the container at the same paths, and can be written."""
    cpus: float | None = None
    memory_mb: int | None = None
    python: str = "python3"

    def __post_init__(self) -> None:
        check_word("image", self.image)
        for folder in self.folders:
            if not folder.is_absolute() or {",", '"', "\n"} & set(str(folder)):
                raise ValueError(f"{folder} can't be mounted. Give a full path with no comma or quote.")
        if any(limit is not None and limit <= 0 for limit in (self.cpus, self.memory_mb)):
            raise ValueError("`cpus` and `memory_mb` must be above 0.")


class Containers(Boxes):
    def __init__(
        self, options: ContainerOptions, scope: str, machine: str, secrets: Sequence[str] = ()
    ) -> None:
        super().__init__([options.engine], scope, machine, secrets)
        self._options = options
        folders = sorted(map(str, options.folders))
        self._made_from = short_hash(options.image, folders, options.cpus, options.memory_mb)

    def creation(self, name: str) -> list[str]:
        """Returns the engine's arguments that make a container."""
        options = self._options
        words = ["create", f"--name={name}", f"--label={LABEL}={self._owner}"]
        words += [f"--label={_MADE_FROM}={self._made_from}", "--no-healthcheck"]
        words += ["--cap-drop=ALL", "--security-opt=no-new-privileges", "--read-only", "--tmpfs=/tmp"]
        words += [f"--mount=type=volume,source={name},target={VOLUME}", f"--env=HOME={VOLUME}"]
        words += [f"--mount=type=bind,source={folder},target={folder}" for folder in options.folders]
        # Bubblewrap must make namespaces and mount a /proc. Neither needs a capability.
        if options.engine == "podman":
            words += ["--userns=keep-id", "--security-opt=unmask=/proc/*", "--security-opt=label=disable"]
            words += ["--http-proxy=false", "--env-host=false"]
        else:
            words += [f"--user={os.getuid() or 1000}:{os.getgid() or 1000}"]
            words += [f"--security-opt={each}=unconfined" for each in ("seccomp", "apparmor", "systempaths")]
        words += [f"--cpus={options.cpus}"] if options.cpus else []
        words += [f"--memory={options.memory_mb}m"] if options.memory_mb else []
        program, *arguments = idle_command(options.python)
        return [*words, "--workdir=/", f"--entrypoint={program}", options.image, *arguments]

    def _entering(self, name: str) -> list[str]:
        # The engine would otherwise take two bytes of a frame for the keys that detach it.
        keys = ["--detach-keys="] if self._options.engine == "podman" else []
        return ["exec", "--interactive", *keys, name, *loading_command(self._options.python)]

    async def _ensure(self, name: str) -> None:
        """Has the container running.

        One from other options is replaced, which ends its jobs and keeps its volume.
        """
        current = f"label={_MADE_FROM}={self._made_from}"
        if name in await self._listed(current, "status=running"):
            return
        if name not in await self._listed(current):
            if name in await self._listed():
                await self._run("rm", "--force", name)
            if name not in await self._volumes():
                await self._run("volume", "create", f"--label={LABEL}={self._owner}", name)
            await self._run(*self.creation(name), seconds=_PULL_SECONDS)
        await self._run("start", name)

    async def _state(self, name: str) -> BoxState:
        if name in await self._listed("status=running"):
            return "running"
        return "stopped" if name in await self._names() else "gone"

    async def _remove(self, name: str) -> None:
        if name in await self._listed():
            await self._run("rm", "--force", name)
        if name in await self._volumes():
            await self._run("volume", "rm", name)

    async def _names(self) -> list[str]:
        return [*await self._listed(), *await self._volumes()]

    async def _listed(self, *filters: str) -> list[str]:
        words = [f"--filter={each}" for each in (f"label={LABEL}={self._owner}", *filters)]
        return (await self._run("ps", "--all", "--format={{.Names}}", *words)).split()

    async def _volumes(self) -> list[str]:
        return (await self._run("volume", "ls", "--quiet", f"--filter=label={LABEL}={self._owner}")).split()

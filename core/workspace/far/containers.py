"""Containers of Podman or Docker.

The container keeps the work from this machine. Within it, the host's sandboxes keep people apart and hold the
network to `hosts`, as they do anywhere.
"""

import os
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from core.host.messages import Setup
from core.workspace.arrival import Facts, loading_command
from core.workspace.errors import Unusable
from core.workspace.far.boxes import LABEL, VOLUME, Boxes, BoxState, check_word, idle_command, short_hash
from core.workspace.far.report import lacking
from core.workspace.protocols import Unreachable
from core.workspace.routes import Route

SECCOMP = Path(__file__).with_name("seccomp.json")
"""Docker's own profile forbids namespaces, and Podman's does not."""
_MADE_FROM, _IMAGE = "sidegate-options", "sidegate-image"
_INSTALLING = {"apt-get": "apt-get update && apt-get install -y", "apk": "apk add", "dnf": "dnf install -y"}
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
        self._options, self.engine = options, options.engine
        folders = sorted(map(str, options.folders))
        self._made_from = short_hash(options.image, folders, options.cpus, options.memory_mb, options.python)

    def route(self, key: str) -> Route:
        route = super().route(key)
        return replace(route, far=route.far and replace(route.far, objection=self._objection))

    async def is_stale(self, key: str) -> bool:
        """Whether the container was made from other options, or from an earlier build of its image."""
        return self.name(key) not in await self._listed(*self._marks(await self._image()))

    def creation(self, name: str, image: str) -> list[str]:
        """Returns the engine's arguments that make a container from the image that has this id."""
        options = self._options
        words = ["create", f"--name={name}", f"--label={LABEL}={self._owner}"]
        words += [*(f"--{each}" for each in self._marks(image)), "--no-healthcheck"]
        words += ["--cap-drop=ALL", "--security-opt=no-new-privileges", "--read-only", "--tmpfs=/tmp"]
        words += [f"--mount=type=volume,source={name},target={VOLUME}", f"--env=HOME={VOLUME}"]
        words += [f"--mount=type=bind,source={folder},target={folder}" for folder in options.folders]
        # Bubblewrap must make namespaces and mount a /proc. Neither needs a capability.
        if options.engine == "podman":
            # The operator is this user inside, whichever one the image names.
            words += ["--userns=keep-id:uid=1000,gid=1000", "--user=1000:1000"]
            words += ["--security-opt=unmask=/proc/*", "--security-opt=label=disable"]
            words += ["--http-proxy=false", "--env-host=false"]
        else:
            words += [f"--user={os.getuid() or 1000}:{os.getgid() or 1000}"]
            words += [f"--security-opt={each}=unconfined" for each in ("apparmor", "systempaths")]
            words += [f"--security-opt=seccomp={SECCOMP}"]
        words += [f"--cpus={options.cpus}"] if options.cpus else []
        words += [f"--memory={options.memory_mb}m"] if options.memory_mb else []
        program, *arguments = idle_command(options.python)
        return [*words, "--workdir=/", f"--entrypoint={program}", image, *arguments]

    def _objection(self, facts: Facts, setup: Setup) -> str | None:
        """Refuses an image that lacks a program, since people would share all that is in the container."""
        if not (missing := [each for each in lacking(facts) if setup.sandbox or each != "bubblewrap"]):
            return None
        image, engine = self._options.image, self._options.engine
        cause = f"The image {image} lacks {', '.join(missing)}."
        if not (installing := _INSTALLING.get(facts.installer)):
            return f"{cause} Add that to its recipe, and build it again."
        recipe = shlex.join([f"FROM {image}", "USER 0", f"RUN {installing} {' '.join(missing)}"])
        building = f"printf '%s\\n' {recipe} | {engine} build -t sidegate-workspace -"
        return f'{cause} Run `{building}`, set container = "sidegate-workspace", and send /reload.'

    def _entering(self, name: str) -> list[str]:
        # The engine would otherwise take two bytes of a frame for the keys that detach it.
        keys = ["--detach-keys="] if self._options.engine == "podman" else []
        return ["exec", "--interactive", *keys, name, *loading_command(self._options.python)]

    async def _ensure(self, name: str) -> None:
        """Has the container running.

        A stale one is replaced, which ends its jobs and keeps its volume.
        """
        current = self._marks(image := await self._image())
        if name in await self._listed(*current, "status=running"):
            return
        if name not in await self._listed(*current):
            image = image or await self._pull()
            if name in await self._listed():
                await self._run("rm", "--force", name)
            if name not in await self._volumes():
                await self._run("volume", "create", f"--label={LABEL}={self._owner}", name)
            await self._run(*self.creation(name, image), seconds=_PULL_SECONDS)
        try:
            await self._run("start", name)
        except Unreachable as error:
            if self._options.python not in str(error):
                raise
            raise Unusable(
                f"The image {self._options.image} has no {self._options.python}. "
                "Add Python 3.11 or later to it, or name that in `python`."
            ) from None

    def _marks(self, image: str) -> list[str]:
        """Returns the labels of a container that is up to date. It outlasts an image that loses its name."""
        return [f"label={_MADE_FROM}={self._made_from}", *([f"label={_IMAGE}={image}"] if image else [])]

    async def _image(self) -> str:
        """Returns the id of the image, or nothing if the engine lacks it."""
        with suppress(Unreachable):
            return (await self._run("image", "inspect", "--format={{.Id}}", self._options.image)).strip()
        return ""

    async def _pull(self) -> str:
        try:
            await self._run("pull", "--quiet", self._options.image, seconds=_PULL_SECONDS)
        except Unreachable as error:
            raise Unusable(f"There is no image {self._options.image}. Build or pull it. {error}") from None
        return await self._image()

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

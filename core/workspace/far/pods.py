"""Pods, through `kubectl`. The cluster places them.

No promise rests on a network policy, which a cluster may accept and ignore. The host's sandboxes hold the
network to `hosts` within the pod.
"""

import asyncio
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from core.workspace.arrival import loading_command
from core.workspace.errors import Unusable, last_words
from core.workspace.far.boxes import LABEL, VOLUME, Boxes, BoxState, check_word, idle_command
from core.workspace.protocols import Unreachable

_CONTAINER = "workspace"
_USER = 1000
_START_SECONDS = 300
_LONGEST_PAUSE_SECONDS = 5
_HOPELESS = (
    *("InvalidImageName", "ErrImageNeverPull", "ImagePullBackOff"),
    *("CreateContainerConfigError", "RunContainerError", "CrashLoopBackOff"),
)
_REFUSED = re.compile(
    r'cannot \w+ resource|must be logged in|namespaces "\S+" not found|violates PodSecurity|is invalid:'
)
_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?")


@dataclass(frozen=True, slots=True, kw_only=True)
class KubernetesOptions:
    image: str
    namespace: str = "sidegate-work"
    context: str = ""
    kubeconfig: Path | None = None
    requests: Mapping[str, str] = field(default_factory=lambda: {"cpu": "250m", "memory": "512Mi"})
    limits: Mapping[str, str] = field(default_factory=lambda: {"memory": "8Gi"})
    volume: str = ""
    """Each pod keeps its files in a folder of this claim. Without one, they go with the pod."""
    node_selector: Mapping[str, str] = field(default_factory=dict)
    runtime_class: str = ""
    unconfined: bool = False
    """This lifts the runtime's seccomp and AppArmor profiles, where they forbid bubblewrap's namespaces."""
    python: str = "python3"
    sandbox: bool = True

    def __post_init__(self) -> None:
        check_word("image", self.image)
        for name in (self.namespace, *filter(None, (self.volume, self.runtime_class))):
            if not _NAME.fullmatch(name):
                raise ValueError(f"{name!r} is no name in Kubernetes. Use a-z, digits and hyphens.")


class Pods(Boxes):
    masks_proc = True

    def __init__(
        self, options: KubernetesOptions, scope: str, machine: str, secrets: Sequence[str] = ()
    ) -> None:
        chosen = {
            "namespace": options.namespace,
            "context": options.context,
            "kubeconfig": options.kubeconfig,
        }
        flags = [f"--{name}={value}" for name, value in chosen.items() if value]
        super().__init__(["kubectl", *flags], scope, machine, secrets)
        self.options = options

    async def enter(self, key: str, mounts: Sequence[Path], *, make: bool) -> bool:
        """Waits until a pod runs, and can write these folders. Returns False if it is gone, unless `make`."""
        return await self._await_running(self.name(key), mounts, make=make)

    def manifest(self, name: str, mounts: Sequence[Path] = ()) -> dict[str, Any]:
        options, unconfined = self.options, {"type": "Unconfined"}
        folders = dict(enumerate([VOLUME, *mounts]))
        claim = {"persistentVolumeClaim": {"claimName": options.volume}}
        container = {
            "name": _CONTAINER,
            "image": options.image,
            "command": idle_command(options.python),
            "env": [{"name": "HOME", "value": str(VOLUME)}],
            "resources": {"requests": dict(options.requests), "limits": dict(options.limits)},
            "securityContext": {
                "allowPrivilegeEscalation": False,
                "capabilities": {"drop": ["ALL"]},
                "readOnlyRootFilesystem": True,
                **(
                    {"seccompProfile": unconfined, "appArmorProfile": unconfined}
                    if options.unconfined
                    else {}
                ),
            },
            "volumeMounts": [
                {"name": "tmp", "mountPath": "/tmp"},
                *({"name": "work", "mountPath": str(folders[n]), "subPath": f"{name}/{n}"} for n in folders),
            ],
        }
        spec = {
            "automountServiceAccountToken": False,
            "enableServiceLinks": False,
            "terminationGracePeriodSeconds": 5,
            "securityContext": {
                "runAsNonRoot": True,
                **dict.fromkeys(("runAsUser", "runAsGroup", "fsGroup"), _USER),
                "fsGroupChangePolicy": "OnRootMismatch",
            },
            "nodeSelector": dict(options.node_selector),
            **({"runtimeClassName": options.runtime_class} if options.runtime_class else {}),
            "containers": [container],
            "volumes": [
                {"name": "work", **(claim if options.volume else {"emptyDir": {}})},
                {"name": "tmp", "emptyDir": {}},
            ],
        }
        labels = {LABEL: self._owner, "app.kubernetes.io/name": "sidegate-workspace"}
        return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": labels}, "spec": spec}

    def _entering(self, name: str) -> list[str]:
        python = loading_command(self.options.python)
        return ["exec", "--stdin", f"--container={_CONTAINER}", name, "--", *python]

    async def _ensure(self, name: str) -> None:
        await self._await_running(name, (), make=True)

    async def _await_running(self, name: str, mounts: Sequence[Path], *, make: bool) -> bool:
        """Waits until the pod runs.

        One whose node is silent is never replaced by force, since its jobs may still be running.
        """
        loop, pause = asyncio.get_running_loop(), 0.25
        deadline = loop.time() + _START_SECONDS
        while not _is_running(pod := await self._get(name)):
            if not make and (not pod or _has_ended(pod) or "deletionTimestamp" in pod["metadata"]):
                return False
            reason, message = _holdup(pod)
            if reason in _HOPELESS:
                if pod["status"].get("phase") == "Pending":  # It holds no work, and the next may differ.
                    await self._remove(name)
                raise Unusable(f"The pod can't start ({reason}: {message}). Check the machine's `image`.")
            if loop.time() > deadline:
                raise Unreachable(f"The pod {name} is not running yet ({reason}: {message}).")
            if not pod:
                manifest = json.dumps(self.manifest(name, mounts)).encode()
                await self._run("create", "--filename=-", given=manifest)
            elif _has_ended(pod):
                await self._remove(name)
            await asyncio.sleep(pause)
            pause = min(pause * 1.5, _LONGEST_PAUSE_SECONDS)
        return True

    async def _run(self, *words: str, given: bytes = b"", seconds: float = 60) -> str:
        try:
            return await super()._run(*words, given=given, seconds=seconds)
        except Unreachable as error:
            if _REFUSED.search(str(error)):
                raise Unusable(f"{error} Compare the cluster with deploy/kubernetes/access.yaml.") from None
            raise

    async def _state(self, name: str) -> BoxState:
        pod = await self._get(name)
        return "gone" if not pod or _has_ended(pod) else "running" if _is_running(pod) else "stopped"

    async def _remove(self, name: str) -> None:
        await self._run("delete", "pod", name, "--ignore-not-found", "--wait=false")

    async def _names(self) -> list[str]:
        listed = await self._run("get", "pods", f"--selector={LABEL}={self._owner}", "--output=name")
        return [each.removeprefix("pod/") for each in listed.split()]

    async def _get(self, name: str) -> dict[str, Any]:
        text = await self._run("get", "pod", name, "--ignore-not-found", "--output=json")
        try:
            return dict(json.loads(text.strip() or "{}"))
        except (ValueError, TypeError):
            raise Unreachable("`kubectl get` printed something other than a pod.") from None


def mounts_for(state: Path, folder: Path) -> list[Path]:
    """Returns where a pod needs room, to have these two folders at the paths that they have on the gateway.

    A mount belongs to root, so git would distrust a folder that is one. Only root may enter an image's /root.
    """
    wanted = {Path("/root") if each.is_relative_to("/root") else each for each in (state, folder.parent)}
    return sorted(each for each in wanted - {Path("/tmp")} if wanted.isdisjoint(each.parents))


def _container_state(pod: Mapping[str, Any]) -> Mapping[str, Any]:
    statuses = pod.get("status", {}).get("containerStatuses", [])
    return next((each.get("state", {}) for each in statuses if each["name"] == _CONTAINER), {})


def _has_ended(pod: Mapping[str, Any]) -> bool:
    return pod.get("status", {}).get("phase") in ("Failed", "Succeeded")


def _is_running(pod: Mapping[str, Any]) -> bool:
    return "running" in _container_state(pod) and not (
        _has_ended(pod) or "deletionTimestamp" in pod["metadata"]
    )


def _holdup(pod: Mapping[str, Any]) -> tuple[str, str]:
    if "deletionTimestamp" in pod.get("metadata", {}):
        return "Terminating", "the one before it is still being deleted"
    unmet = (each for each in pod.get("status", {}).get("conditions", []) if each["status"] != "True")
    cause: Mapping[str, str] = _container_state(pod).get("waiting") or next(unmet, {})
    return cause.get("reason", "Pending"), last_words(cause.get("message", "no reason given").encode())

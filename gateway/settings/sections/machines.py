"""The settings for other machines, on which workspaces can live."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from gateway.settings import values as v
from gateway.settings.sections.base import Section

_MEANINGLESS = {
    "ssh": ("engine", "cpus", "memory_mb"),
    "container": ("ssh_config",),
    "kubernetes": ("ssh_config", "engine", "cpus", "memory_mb"),
}


def _word(text: str) -> str:
    if not (re.fullmatch(r"[^\s-]\S*", text) and text.isprintable()):
        raise ValueError("Should be one word")
    return text


def _name(text: str) -> str:
    if not re.fullmatch(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?", text):
        raise ValueError("Should be a name in Kubernetes, of a-z, digits and hyphens")
    return text


def _quantity(text: str) -> str:
    if not re.fullmatch(r"[0-9]+(\.[0-9]+)?(m|k|[MGTP]|[KMGTP]i)?", text):
        raise ValueError("Should be a quantity such as 2, 500m or 4Gi")
    return text


_Name = Annotated[str, AfterValidator(_name)]
_Quantities = v.Keyed[Annotated[v.AsText[str], AfterValidator(_quantity)]]


class Resources(Section):
    requests: _Quantities = Field({"cpu": "250m", "memory": "512Mi"})
    limits: _Quantities = Field({"memory": "8Gi"})


class KubernetesEntry(Section):
    image: Annotated[str, AfterValidator(_word)] = Field(description="The image of each pod")
    namespace: _Name = Field("sidegate-work", description="Where the pods are made")
    resources: Resources = Field(
        default_factory=Resources,
        description="A pod's `requests` and `limits`; if unset, it asks for 250m and 512Mi, and may use 8Gi",
    )
    volume: _Name | None = Field(
        None, description="A claim on which each pod has a folder, which outlasts an eviction"
    )
    idle_minutes: v.Count = Field(120, description="A pod in which nothing has run for so long is removed")
    context: str | None = Field(None, description="The context for `kubectl`; its current one if unset")
    kubeconfig: v.Folder | None = Field(None, description="A file to read in place of `~/.kube/config`")
    node_selector: v.Keyed[v.AsText[str]] = Field({}, description="Labels that a pod's node must have")
    runtime_class: _Name | None = Field(None, description="The pods' runtime class")
    unconfined: bool = Field(
        False, description="Lift the seccomp and AppArmor profiles, where they keep bubblewrap from running"
    )


class MachineEntry(Section):
    ssh: str | None = Field(None, description="A host as `ssh` takes it")
    ssh_config: v.Folder | None = Field(None, description="A file to read in place of `~/.ssh/config`")
    container: str | None = Field(None, description="An image, from which Sidegate makes one container")
    kubernetes: Annotated[KubernetesEntry | None, BeforeValidator(v.from_json)] = Field(
        None, description="A table, with which each task's commands run in a pod of its own"
    )
    engine: Literal["podman", "docker"] | None = Field(
        None, description="What runs the container; the first that is installed if unset"
    )
    cpus: v.Span | None = Field(None, description="Processors for the container")
    memory_mb: v.Count | None = Field(None, description="Megabytes of memory for the container")
    python: str = Field("python3", description="The command for Python 3.11 or later there")

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if len(ways := [way for way in _MEANINGLESS if getattr(self, way)]) != 1:
            raise ValueError("Should have either ssh or container, or a table kubernetes")
        word = self.ssh or self.container
        if word and not (re.fullmatch(r"[^\s-]\S*", word) and word.isprintable()):
            raise ValueError("Its host or image should be one word. Put options for ssh in its own settings")
        for key in _MEANINGLESS[ways[0]]:
            if getattr(self, key):
                raise ValueError(f"{key} has no meaning with {ways[0]}. Remove it")
        return self

"""The settings for other machines, on which workspaces can live."""

import re
from typing import Literal, Self

from pydantic import Field, model_validator

from gateway.settings import values as v
from gateway.settings.sections.base import Section


class MachineEntry(Section):
    ssh: str | None = Field(None, description="A host as `ssh` takes it")
    ssh_config: v.Folder | None = Field(None, description="A file to read in place of `~/.ssh/config`")
    container: str | None = Field(None, description="An image, from which Sidegate makes one container")
    engine: Literal["podman", "docker"] | None = Field(
        None, description="What runs the container; the first that is installed if unset"
    )
    cpus: v.Span | None = Field(None, description="Processors for the container")
    memory_mb: v.Count | None = Field(None, description="Megabytes of memory for the container")
    python: str = Field("python3", description="The command for Python 3.11 or later there")

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if bool(self.ssh) == bool(self.container):
            raise ValueError("Should have either ssh or container")
        if not re.fullmatch(r"[^\s-]\S*", word := self.ssh or self.container or "") or not word.isprintable():
            raise ValueError("Its host or image should be one word. Put options for ssh in its own settings")
        for key in ("engine", "cpus", "memory_mb") if self.ssh else ("ssh_config",):
            if getattr(self, key):
                raise ValueError(f"{key} has no meaning with {'ssh' if self.ssh else 'container'}. Remove it")
        return self

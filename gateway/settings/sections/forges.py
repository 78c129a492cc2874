"""The settings for the forges on which tasks open pull requests."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from adapters.values import BaseUrl
from core.forges.types import Kind
from gateway.settings import values as v
from gateway.settings.sections.base import Section


def _kind(given: object) -> object:
    return given.lower().replace("forgejo", "gitea") if isinstance(given, str) else given


class ForgeEntry(Section):
    kind: Annotated[Kind, BeforeValidator(_kind)] = Field(
        description="The forge's software, where Forgejo counts as Gitea"
    )
    url: BaseUrl = Field(description="The address that people browse, such as `https://github.com`")
    token: v.Key = Field(
        description="The token of an account that may push, and open and merge pull requests"
    )


class ForgeSettings(Section):
    forges: v.Keyed[ForgeEntry] = Field(
        {}, description="Forges, by name. A repository belongs to the one whose address its remote has"
    )
    forge_poll: v.Span = Field(
        15, description="Seconds between looks at an open pull request; up to 20 times that while it is quiet"
    )

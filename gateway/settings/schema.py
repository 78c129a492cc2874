"""Joins the sections into one class of settings, and checks them against each other."""

import os
import re
from collections.abc import Iterator
from typing import Self
from urllib.parse import parse_qsl, unquote

from pydantic import SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from core.agents.acp.programs import PRESETS
from core.host.keys.tokens import PUBLIC_NAME
from gateway.settings import values as v
from gateway.settings.providers import DEEPSEEK, same_server
from gateway.settings.sections.agent import BUILTIN_AGENT, AgentSettings
from gateway.settings.sections.chats import ChatSettings
from gateway.settings.sections.forges import ForgeSettings
from gateway.settings.sections.limits import LimitSettings
from gateway.settings.sections.models import ModelSettings
from gateway.settings.sections.operating import OperatingSettings
from gateway.settings.sections.people import PeopleSettings
from gateway.settings.sections.platforms import PLATFORMS, PlatformSettings
from gateway.settings.sections.web import WebSettings


# Pydantic takes the fields of the last base first, so the sections are listed from last to first.
class Settings(
    OperatingSettings,
    LimitSettings,
    ChatSettings,
    WebSettings,
    ForgeSettings,
    AgentSettings,
    ModelSettings,
    PeopleSettings,
    PlatformSettings,
    BaseSettings,
):
    model_config = SettingsConfigDict(
        env_prefix="SIDEGATE_", env_nested_delimiter="__", enable_decoding=False, validate_default=False
    )

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        """Takes only the given values.

        `load` reads the other sources one by one, so that it can say where a wrong value came from.
        """
        return (init_settings,)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        self.model_key = self.model_key or self.key_for(self.model_url)
        if not self.speech_url and same_server(self.model_url, DEEPSEEK.url):
            self.speech_url = DEEPSEEK.url
        if self.speech_url:
            self.speech_key = self.speech_key or self.key_for(self.speech_url)
        self.mcp_servers = {name: server for name, server in self.mcp_servers.items() if not server.disabled}
        self.fallback_models = [v.spelt(name, self.named_models()) for name in self.fallback_models]
        if conflicts := list(self._conflicts()):
            raise ValidationError.from_exception_data(
                "Settings",
                [
                    {"type": "value_error", "loc": (setting,), "input": None, "ctx": {"error": text}}
                    for setting, text in conflicts
                ],
            )
        return self

    def _conflicts(self) -> Iterator[tuple[str, str]]:
        models = self.named_models()
        if self.model in self.models:
            yield "models", f"{self.model} is already the default model's name. Give this one another"
        for name in self.fallback_models:
            if name not in models:
                yield (
                    "fallback_models",
                    f"No model is named {name}. Add it to models, or use: {', '.join(models)}",
                )
        priced = {name for name, entry in self.models.items() if "input_price" in entry.model_fields_set}
        priced |= {self.model} if "model_input_price" in self.model_fields_set else set()
        priced |= {name for name, model in models.items() if model.output_price}
        unpriced = ", ".join(name for name in models if name not in priced)
        for cap in ("daily_cost_per_person", "daily_cost_overall"):
            if unpriced and getattr(self, cap):
                fix = (
                    "Set model_input_price and model_output_price, and those of each named model (0 if free)"
                )
                yield cap, f"A cap in money needs prices, and {unpriced} has none. {fix}"
        for name, agent in self.agents.items():
            if name.lower() == BUILTIN_AGENT or not re.fullmatch(r"[\w.-]{1,32}", name):
                yield "agents", f"An agent's name should be one short word other than {BUILTIN_AGENT}"
            elif not agent.preset_for(name) and (agent.preset or not agent.command):
                fix = f"Give it a command, or use one of the presets: {', '.join(PRESETS)}"
                yield "agents", f"No preset is named {agent.preset or name}. {fix}"
        yield from self.machine_conflicts()
        for platform in PLATFORMS:
            yield from platform.conflicts(self)

    @property
    def has_model(self) -> bool:
        """Whether Sidegate has a model of its own to ask.

        An outside agent is enough to run on, if no model has been set up at all.
        """
        return bool(not self.agents or self.model_key or self.models or self.model_url != DEEPSEEK.url)

    def secrets(self) -> list[str]:
        """List every value that must reach no log, chat or model."""
        proxy = self.proxy.get_secret_value() if self.proxy else ""  # Only its password is secret.
        return list(dict.fromkeys(_secrets({**self.model_dump(), "proxy": proxy})))

    def credentials(self) -> list[str]:
        """Lists the secrets that are named as credentials. A variable such as `NODE_ENV` is only masked."""
        return list(_keys(self.model_dump()))


def _keys(value: object, name: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for inner, each in value.items():
            yield from _keys(each, str(inner))
    elif re.search("(?i)(key|token|secret|password|authorization)$", re.sub(PUBLIC_NAME, "", name)):
        yield from _secrets(value)


def _secrets(value: object) -> Iterator[str]:
    match value:
        case SecretStr():
            text = value.get_secret_value()
            # An existing path, such as the HOME of an MCP server, is no secret.
            if text and not (os.path.isabs(text) and os.path.exists(text)):
                yield text
                yield re.sub(r"(?i)^(bearer|basic|token) +", "", text)
                yield from _secrets(text)
        case str() if address := re.fullmatch(r"[\w+]+://(?:([^/:@]*:([^/]+))@)?\S*", value):
            if address[1]:  # The user name is masked too, because a password may be too short to mask.
                yield from (f"{address[1]}@", address[2], unquote(address[2]))
            query = parse_qsl(value.partition("?")[2])
            yield from (text for name, text in query if re.search("(?i)key|token|secret|password", name))
        case dict():
            yield from _secrets(list(value.values()))
        case list():
            for item in value:
                yield from _secrets(item)

"""Every setting, with its default and meaning."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any, Literal, Self
from urllib.parse import parse_qsl, unquote

import platformdirs
from pydantic import Field, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from core.model.types import Model
from gateway.settings import values as v
from gateway.settings.entries import McpServerEntry, ModelEntry, Section, WorkspaceEntry
from gateway.settings.providers import DEEPSEEK, same_server, traits

__all__ = ["DEEPSEEK_URL", "McpServerEntry", "ModelEntry", "Settings", "WorkspaceEntry"]

DEEPSEEK_URL = DEEPSEEK.url
_DAY = 24 * 3600


class Settings(Section, BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="SIDEGATE_", env_nested_delimiter="__", enable_decoding=False, validate_default=False
    )

    telegram_token: v.TelegramToken | None = Field(None, description="The bot's token. Turns Telegram on")
    telegram_api_url: v.BaseUrl | None = Field(None, description="A self-hosted Bot API server")
    telegram_webhook_url: v.Url | None = Field(
        None, description="The public HTTPS address that Telegram posts updates to, in place of polling"
    )
    telegram_webhook_listen: v.Listen = Field(
        "127.0.0.1:8443", description="The `host:port` on which the webhook listens, in plain HTTP"
    )
    telegram_webhook_secret: v.WebhookSecret | None = Field(
        None, description="What Telegram must send with each post; made up at each start if unset"
    )
    discord_token: v.DiscordToken | None = Field(None, description="The bot's token. Turns Discord on")
    discord_api_url: v.BaseUrl | None = Field(
        None, description="A proxy for Discord's REST API, ending in `/api/v10`"
    )
    discord_gateway_url: v.SocketUrl | None = Field(
        None, description="A proxy for Discord's WebSocket gateway"
    )
    proxy: v.Proxy | None = Field(
        None, description="An HTTP or SOCKS5 proxy for the platforms, models, search and speech"
    )

    owners: v.Commas[v.Account] = Field([], description="Accounts with every right, as `telegram:123`")
    users: v.Commas[v.Account] = Field(
        [], description="Accounts allowed as users; `discord:role:789` allows a role"
    )
    user_tools: v.Commas[v.Lower[str]] | None = Field(
        None, description="The names of the tools that users get; all if unset"
    )
    daily_tokens_per_person: v.Count | None = Field(
        None, description="Each person's daily cap, in input and output tokens; owners too"
    )
    daily_tokens_overall: v.Count | None = Field(
        None, description="The daily cap on everyone together, in tokens"
    )
    daily_cost_per_person: v.Span | None = Field(
        None, description="Each person's daily cap, in the currency of the prices; owners too"
    )
    daily_cost_overall: v.Span | None = Field(
        None, description="The daily cap on everyone together, in that currency"
    )

    model_url: v.ModelUrl = Field(
        DEEPSEEK.url, description="An OpenAI-compatible server, by the base that `/chat/completions` follows"
    )
    model: str = Field(DEEPSEEK.model, description="The default model's name on that server")
    model_key: v.Key | None = Field(None, description="That server's key. A local server needs none")
    deepseek_api_key: v.Key | None = Field(
        None, description="Used for DeepSeek's address alone. Also read from `DEEPSEEK_API_KEY`"
    )
    model_window: v.Count | None = Field(
        None, description="Tokens that the model takes in; known for well-known models, else 128,000"
    )
    model_vision: bool | None = Field(
        None, description="Whether it sees images; known for well-known models, else `false`"
    )
    model_options: v.Table[Any] = Field({}, description="Extra request fields, such as `reasoning_effort`")
    model_input_price: v.Amount = Field(0, description="Money for a million input tokens")
    model_cached_price: v.Amount | None = Field(
        None, description="Money for a million cached input tokens; the input price if unset"
    )
    model_output_price: v.Amount = Field(0, description="Money for a million output tokens")
    model_timeout: v.Span = Field(120, description="Seconds that a request may go without progress")
    models: v.Table[ModelEntry] = Field({}, description="Further models for `/model`, by name")
    fallback_models: v.Commas[str] = Field(
        [], description="Names from `models` to try, in order, when a model fails"
    )

    persona: str | None = Field(
        None, description="Replaces the agent's description of itself, except in research"
    )
    skills_dir: v.Folder | None = Field(None, description="A folder of skills for every workspace")
    workspaces: v.Table[WorkspaceEntry] = Field({}, description="Folders for `/workspace`, by name")
    mcp_servers: v.Table[McpServerEntry] = Field({}, description="MCP servers, by name")
    sandbox: bool = Field(True, description="Run commands in bubblewrap. Without it, each needs approval")
    sandbox_network: bool = Field(False, description="Let sandboxed commands use the network without asking")
    sandbox_paths: v.Commas[v.Folder] = Field([], description="Further folders that commands may read")
    max_steps: v.Count = Field(200, description="Model requests in one turn")
    goal_rounds: v.Count = Field(50, description="Turns that the agent may take towards one goal")
    subagent_depth: v.Whole = Field(2, description="How deep subagents may nest; 0 turns them off")
    max_subagents: v.Count = Field(
        8, description="Subagents at work at once for one conversation, nested ones included"
    )

    searxng_url: v.SearchUrl | None = Field(
        None, description="Search through this SearXNG server. It comes before any key"
    )
    brave_key: v.Key | None = Field(None, description="Search through Brave. It comes before Tavily")
    tavily_key: v.Key | None = Field(
        None,
        description="Search through Tavily. With none: DeepSeek if it serves the model, else keyless `ddgs`",
    )
    fetch_hosts: v.Commas[v.Host] = Field([], description="Private hosts that `web_fetch` may reach")
    speech_url: v.BaseUrl | None = Field(
        None,
        description="Transcribes voice notes; if unset, DeepSeek if it serves the model, else nothing",
    )
    speech_model: str = Field("gpt-transcribe", description="The speech model's name. DeepSeek takes none")
    speech_key: v.Key | None = Field(
        None, description="The speech server's key; `model_key` if it is the model's server"
    )

    question_wait: v.Amount = Field(
        60, description="Seconds that an agent waits for an answer before it carries on"
    )
    question_ping_after: v.Amount = Field(
        20, description="Seconds before an unanswered question is sent by direct message"
    )
    question_expiry: v.Span = Field(7 * _DAY, description="Seconds that a question stays open")
    side_idle: v.Span = Field(_DAY, description="Seconds before an idle side chat is closed")
    temp_timeout: v.Span = Field(180, description="Seconds that one research question may take")
    temp_persona: str | None = Field(None, description="Replaces the research agent's whole system prompt")
    temp_tools: v.Commas[v.Lower[str]] = Field(
        ["web_search", "web_fetch", "read", "glob", "grep"], description="The research agent's tools"
    )
    temp_topic_turns: v.Count = Field(12, description="The most turns of a topic that `/multi-turn` replays")
    temp_topic_chars: v.Count = Field(
        24_000, description="The most characters of a topic that `/multi-turn` replays"
    )
    temp_question_chars: v.Count = Field(8_000, description="Characters in a research question")
    temp_answer_chars: v.Count = Field(60_000, description="Characters at which a research answer is cut")
    answer_file_chars: v.Count = Field(20_000, description="Characters past which an answer comes as a file")

    max_message_chars: v.Count = Field(200_000, description="Characters in one message or paste")
    max_file_bytes: v.Count = Field(50_000_000, description="Bytes in one file that a person sends")
    max_messages_per_minute: v.Count = Field(
        30, description="Messages, commands and presses a minute from each user's account"
    )
    max_queued: v.Count = Field(
        50, description="Messages waiting in one conversation, from everyone together"
    )
    max_side_chats: v.Count = Field(20, description="Side chats that each account may have open")
    max_open_questions: v.Count = Field(
        50, description="Questions and approvals open from each account's turns"
    )
    max_tool_output_chars: v.Count = Field(
        50_000, description="Characters in one tool result; the middle of a longer one is left out"
    )

    data_dir: v.Folder = Field(
        default_factory=lambda: platformdirs.user_data_path("sidegate"),
        description="Holds the databases and default workspaces; the user's data folder if unset",
    )
    retention_days: v.Span | None = Field(
        None, description="Erase conversations idle for this many days; never if unset"
    )
    language: v.Lower[Literal["auto", "en", "zh"]] = Field(
        "auto", description="Fixes the language of the bot's own texts for everyone, unless `auto`"
    )
    timezone: v.Timezone | None = Field(
        None, description="For daily caps and quiet hours, as `Europe/Paris`; the machine's if unset"
    )
    log_level: v.Level[Literal["DEBUG", "INFO", "WARNING", "ERROR", "CRITICAL"]] = Field(
        "INFO", description="The least level that is logged"
    )
    log_format: v.Lower[Literal["text", "json"]] = Field("text", description="How log lines are written")
    http_listen: v.Listen | None = Field(
        None, description="Serve `/healthz` and `/metrics` on this `host:port`; a bare port is on loopback"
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
        """`load` reads the other sources one by one, so that it can say where a wrong value came from."""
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
        if (self.telegram_webhook_url or "").startswith("http:") and not self.telegram_api_url:
            yield (
                "telegram_webhook_url",
                "Telegram posts only to https:// addresses. Put a TLS proxy in front",
            )

    def key_for(self, url: str) -> SecretStr | None:
        """The key that is known for the server at this address."""
        if self.model_key and same_server(url, self.model_url):
            return self.model_key
        return self.deepseek_api_key if same_server(url, DEEPSEEK.url) else None

    def named_models(self) -> Mapping[str, Model]:
        """Every model by name, the default one first."""
        default = ModelEntry.model_construct(
            url=self.model_url,
            model=self.model,
            window=self.model_window,
            vision=self.model_vision,
            options=self.model_options,
            input_price=self.model_input_price,
            cached_price=self.model_cached_price,
            output_price=self.model_output_price,
        )
        return {
            name: self._model(name, entry) for name, entry in {self.model: default, **self.models}.items()
        }

    def _model(self, name: str, entry: ModelEntry) -> Model:
        window, vision = traits(entry.model)
        key = entry.key or self.key_for(entry.url)
        return Model(
            name=name,
            url=entry.url,
            id=entry.model,
            key=key.get_secret_value() if key else "",
            window=entry.window or window,
            vision=vision if entry.vision is None else entry.vision,
            options=entry.options,
            input_price=entry.input_price,
            cached_price=entry.input_price if entry.cached_price is None else entry.cached_price,
            output_price=entry.output_price,
        )

    def secrets(self) -> list[str]:
        """Every value that must reach no log, chat or model."""
        proxy = self.proxy.get_secret_value() if self.proxy else ""  # only its password is secret
        return list(dict.fromkeys(_secrets({**self.model_dump(), "proxy": proxy})))


def _secrets(value: object) -> Iterator[str]:
    match value:
        case SecretStr():
            text = value.get_secret_value()
            if text and not (os.path.isabs(text) and os.path.exists(text)):  # as an MCP server's HOME is
                yield text
                yield re.sub(r"(?i)^(bearer|basic|token) +", "", text)
                yield from _secrets(text)
        case str() if address := re.fullmatch(r"[\w+]+://(?:([^/:@]*:([^/]+))@)?\S*", value):
            if address[1]:  # the name goes along, because a password alone may be too short to mask
                yield from (f"{address[1]}@", address[2], unquote(address[2]))
            query = parse_qsl(value.partition("?")[2])
            yield from (text for name, text in query if re.search("(?i)key|token|secret|password", name))
        case dict():
            yield from _secrets(list(value.values()))
        case list():
            for item in value:
                yield from _secrets(item)

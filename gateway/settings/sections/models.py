"""The settings that choose the models."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field, SecretStr

from core.model.types import Api, Model
from gateway.settings import values as v
from gateway.settings.providers import DEEPSEEK, cache_write_factor, same_server, traits
from gateway.settings.sections.base import Section


class ModelEntry(Section):
    url: v.ModelUrl = Field(description="As `model_url`")
    model: str = Field(description="The model's name on that server")
    key: v.Key | None = Field(
        None, description="Its key; `model_key` if it is on the same server as `model_url`"
    )
    api: v.Lower[Api] | None = Field(None, description="As `model_api`")
    window: v.Count | None = Field(None, description="As `model_window`")
    vision: bool | None = Field(None, description="As `model_vision`")
    options: v.Keyed[Any] = Field({}, description="As `model_options`")
    input_price: v.Amount = Field(0, description="As `model_input_price`")
    cached_price: v.Amount | None = Field(None, description="As `model_cached_price`")
    cache_write_price: v.Amount | None = Field(None, description="As `model_cache_write_price`")
    output_price: v.Amount = Field(0, description="As `model_output_price`")
    owners_only: bool = Field(False, description="Keep this model from users")


class ModelSettings(Section):
    model_url: v.ModelUrl = Field(
        DEEPSEEK.url,
        description="The base address that `/chat/completions`, `/responses` or `/messages` follows",
    )
    model: str = Field(DEEPSEEK.model, description="The default model's name on that server")
    model_key: v.Key | None = Field(None, description="That server's key. A local server needs none")
    model_api: v.Lower[Api] | None = Field(
        None,
        description="The protocol: `chat`, `responses` or `messages`. "
        "If unset, `responses` for OpenAI and Azure, `messages` for Anthropic, else `chat`",
    )
    deepseek_api_key: v.Key | None = Field(
        None, description="Used for DeepSeek's address alone. Also read from `DEEPSEEK_API_KEY`"
    )
    model_window: v.Count | None = Field(
        None,
        description="Tokens that the model takes in; known for well-known models, "
        "learnt from Ollama and llama.cpp, else 128,000",
    )
    model_vision: bool | None = Field(
        None, description="Whether it sees images; known for well-known models, else `false`"
    )
    model_options: v.Keyed[Any] = Field({}, description="Extra request fields, such as `reasoning_effort`")
    model_input_price: v.Amount = Field(0, description="Money for a million input tokens")
    model_cached_price: v.Amount | None = Field(
        None, description="Money for a million cached input tokens; the input price if unset"
    )
    model_cache_write_price: v.Amount | None = Field(
        None,
        description="Money for a million tokens written to the cache; if unset, the input price, "
        "times 1.25 for Claude and from GPT-5.6 on, or 2 for Claude's one-hour cache",
    )
    model_output_price: v.Amount = Field(0, description="Money for a million output tokens")
    model_timeout: v.Span | None = Field(
        None,
        description="Seconds that a request to any model may go without progress; "
        "if unset, 600 for a local server or a model that thinks in silence, else 120",
    )
    models: v.Keyed[ModelEntry] = Field({}, description="Further models for `/model`, by name")
    fallback_models: v.Commas[str] = Field(
        [], description="Names from `models` to try, in order, when a model fails"
    )

    def key_for(self, url: str) -> SecretStr | None:
        """Return the key that is known for the server at this address."""
        if self.model_key and same_server(url, self.model_url):
            return self.model_key
        return self.deepseek_api_key if same_server(url, DEEPSEEK.url) else None

    def named_models(self) -> Mapping[str, Model]:
        """Return every model by name, with the default one first."""
        default = ModelEntry.model_construct(
            url=self.model_url,
            model=self.model,
            api=self.model_api,
            window=self.model_window,
            vision=self.model_vision,
            options=self.model_options,
            input_price=self.model_input_price,
            cached_price=self.model_cached_price,
            cache_write_price=self.model_cache_write_price,
            output_price=self.model_output_price,
        )
        return {
            name: self._model(name, entry) for name, entry in {self.model: default, **self.models}.items()
        }

    def _model(self, name: str, entry: ModelEntry) -> Model:
        window, vision = traits(entry.model)
        key = entry.key or self.key_for(entry.url)
        usual_write_price = entry.input_price * cache_write_factor(entry.model, entry.options)
        return Model(
            name=name,
            url=entry.url,
            id=entry.model,
            key=key.get_secret_value() if key else "",
            api=entry.api,
            timeout=self.model_timeout,
            window=entry.window or window,
            window_is_set=entry.window is not None,
            vision=vision if entry.vision is None else entry.vision,
            options=entry.options,
            input_price=entry.input_price,
            cached_price=entry.input_price if entry.cached_price is None else entry.cached_price,
            cache_write_price=usual_write_price
            if entry.cache_write_price is None
            else entry.cache_write_price,
            output_price=entry.output_price,
        )

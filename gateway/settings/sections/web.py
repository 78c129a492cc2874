"""The settings for searching, fetching and transcribing."""

from pydantic import Field

from adapters.values import BaseUrl
from gateway.settings import values as v
from gateway.settings.sections.base import Section


class WebSettings(Section):
    searxng_url: v.SearchUrl | None = Field(
        None, description="Search through this SearXNG server. It comes before any key"
    )
    brave_key: v.Key | None = Field(None, description="Search through Brave. It comes before Tavily")
    tavily_key: v.Key | None = Field(
        None,
        description="Search through Tavily. With none: DeepSeek if it serves the model, else keyless `ddgs`",
    )
    fetch_hosts: v.Commas[v.HostName] = Field([], description="Private hosts that `web_fetch` may reach")
    fetch_fake_ip: bool = Field(
        False, description="Let `web_fetch` reach names that a fake-IP proxy resolves into 198.18.0.0/15"
    )
    speech_url: BaseUrl | None = Field(
        None,
        description="Transcribes voice notes; if unset, DeepSeek if it serves the model, else nothing",
    )
    speech_model: str = Field("gpt-transcribe", description="The speech model's name. DeepSeek takes none")
    speech_whisper: v.Folder | None = Field(
        None, description="A faster-whisper model's folder. Voice notes then stay on this machine"
    )
    speech_key: v.Key | None = Field(
        None, description="The speech server's key; `model_key` if it is the model's server"
    )

"""Turns a voice message into text."""

import asyncio
import json
from pathlib import Path
from typing import Protocol

import httpx

from core.model.faults import from_response
from core.model.text import valid
from core.support import http as web

NO_SPEECH = "No speech was heard in the recording. Record it again, or type the message."
_MIB = 2**20
_TIMEOUT = httpx.Timeout(120, connect=10)


class SpeechError(Exception):
    """Names the cause and the next step, and holds no secret."""


class Hears(Protocol):
    async def transcribe(self, path: Path) -> str:
        """Returns the words of a recording, or raises `SpeechError`."""


def load_recording(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as file:
            audio = file.read(limit + 1)
    except OSError as error:
        raise SpeechError(f"The recording can't be read: {error.strerror}. Send it again.") from None
    if not audio:
        raise SpeechError("The recording is empty. Send it again.")
    if len(audio) > limit:
        raise SpeechError(f"The recording is over {limit // _MIB} MiB. Send a shorter one.")
    return audio


class Transcriber:
    def __init__(self, http: httpx.AsyncClient, url: str, model: str, key: str) -> None:
        """Chooses the route for transcriptions.

        `url` is the base that `/audio/transcriptions` follows, or DeepSeek's, which takes no model.
        """
        self._http = http
        self._key = key
        base = url.rstrip("/").removesuffix("/audio/transcriptions")
        if httpx.URL(base).host == "api.deepseek.com":
            self._url, self._fields, self._limit = f"{base.removesuffix('/v1')}/v1/tools/asr", {}, 8 * _MIB
        else:
            self._url, self._fields, self._limit = f"{base}/audio/transcriptions", {"model": model}, 25 * _MIB

    async def transcribe(self, path: Path) -> str:
        audio = await asyncio.to_thread(load_recording, path, self._limit)
        # Servers go by the extension, and don't know Telegram's and Discord's names for Ogg Opus.
        suffix = path.suffix.lower()
        name = "voice.ogg" if audio.startswith(b"OggS") else f"voice{suffix}"
        try:
            async with self._http.stream(
                "POST",
                self._url,
                data=self._fields,
                files={"file": (name, audio)},
                headers=web.bearer(self._key),
                timeout=_TIMEOUT,
            ) as response:
                body = (await web.read(response, _MIB)).decode(errors="replace")
        except web.FAILURES as error:
            raise self._failed(web.cause(error)) from None
        if not response.is_success:
            raise self._failed(from_response(response.status_code, body).detail)
        try:
            text = valid(json.loads(body)["text"]).strip()
        except (ValueError, LookupError, TypeError, RecursionError):
            raise self._failed("the answer is not a transcript") from None
        if not text:
            raise SpeechError(NO_SPEECH)
        return text

    def _failed(self, cause: str) -> SpeechError:
        return SpeechError(
            f"Transcription at {web.address(self._url)} failed: {web.excerpt(cause, self._key).rstrip('.')}. "
            "Type the message instead, or check the speech settings."
        )

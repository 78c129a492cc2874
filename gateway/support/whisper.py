"""Transcribes a voice note on this machine, with faster-whisper in a worker."""

import asyncio
import io
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from core.model.speech import NO_SPEECH, SpeechError, load_recording
from core.model.text import valid
from core.support.errors import ToolError
from core.workers.pool import Workers

_BYTES = 25 * 2**20
_MINUTES = 10
_RATE = 16_000
_SECONDS = 900
_QUEUE = "whisper"
"""All notes share one place in the workers' queue, since each takes hundreds of megabytes."""
_FILES = ("model.bin", "tokenizer.json")
"""Without its tokenizer, the library would go to the network for one."""


def is_installed() -> bool:
    return find_spec("faster_whisper") is not None


def problem(model: Path) -> str:
    """Says why that model can't be used, if it can't."""
    if not is_installed():
        return "Whisper is not installed. The owner has to install Sidegate with its `speech` extra."
    if missing := [name for name in _FILES if not (model / name).is_file()]:
        return f"The Whisper model lacks {missing[0]}. The owner can fetch it again with `sidegate setup`."
    return ""


@dataclass(frozen=True)
class Whisper:
    workers: Workers
    model: Path

    async def transcribe(self, path: Path) -> str:
        audio = await asyncio.to_thread(load_recording, path, _BYTES)
        if why := await asyncio.to_thread(problem, self.model):
            raise SpeechError(why)
        try:
            text = await self.workers.run(
                _QUEUE, hear, str(self.model), audio, seconds=_SECONDS, confined=False
            )
        except ToolError as error:
            raise SpeechError(str(error)) from None
        if not (text := valid(text).strip()):
            raise SpeechError(NO_SPEECH)
        return text


def hear(model: str, audio: bytes) -> str:
    """Transcribes a recording, in a worker. Silence is skipped, because Whisper makes up words for it."""
    from faster_whisper import WhisperModel, decode_audio

    try:
        samples = decode_audio(io.BytesIO(audio), sampling_rate=_RATE)
    except MemoryError:
        raise
    except Exception:  # The decoder has a kind of error for each way in which a file can be wrong.
        raise ToolError("That is no recording that can be played. Record it again.") from None
    if len(samples) > _MINUTES * 60 * _RATE:
        raise ToolError(f"The recording is over {_MINUTES} minutes long. Send a shorter one.")
    try:
        whisper = WhisperModel(model, device="cpu", compute_type="int8", cpu_threads=2, local_files_only=True)
        segments, _ = whisper.transcribe(samples, vad_filter=True)
        return "".join(each.text for each in segments)
    except RuntimeError as error:
        raise ToolError(f"Whisper failed: {error}. Type the message instead.") from None

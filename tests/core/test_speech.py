import httpx
import pytest

from core.model.speech import SpeechError, Transcriber
from tests.fakes.model import Fail, FakeModel, Raw

OGG = b"OggS" + bytes(40)
DEEPSEEK = "https://api.deepseek.com"


@pytest.fixture
async def server():
    async with FakeModel() as server:
        yield server
    assert not server.violations


@pytest.fixture
async def transcribe(server, tmp_path):
    async def to_the_fake(request):
        request.url = request.url.copy_with(scheme="http", host="127.0.0.1", port=httpx.URL(server.url).port)

    def transcribe(audio=OGG, name="note.oga", url=server.url, key=server.key):
        if audio is not None:
            (tmp_path / name).write_bytes(audio)
        return Transcriber(http, url, "gpt-transcribe", key).transcribe(tmp_path / name)

    async with httpx.AsyncClient(trust_env=False, event_hooks={"request": [to_the_fake]}) as http:
        yield transcribe


@pytest.mark.parametrize(
    ("url", "route", "model"),
    [
        ("https://speech.test/v1/", "/v1/audio/transcriptions", "gpt-transcribe"),
        ("https://speech.test/v1/audio/transcriptions", "/v1/audio/transcriptions", "gpt-transcribe"),
        (DEEPSEEK, "/v1/tools/asr", None),
        (f"{DEEPSEEK}/v1", "/v1/tools/asr", None),
    ],
)
async def test_a_voice_note_goes_to_the_services_own_route(transcribe, server, url, route, model):
    server.transcript = " 你好\n"
    assert await transcribe(url=url) == "你好"
    assert server.transcriptions == [{"route": route, "filename": "voice.ogg", "data": OGG, "model": model}]


async def test_only_the_extension_of_a_files_name_is_sent(transcribe, server):
    await transcribe(b"ID3", name='my "diary".MP3')
    assert server.transcriptions[0]["filename"] == "voice.mp3"


@pytest.mark.parametrize(
    ("size", "cause"), [(None, "can't be read"), (0, "empty"), (2**23 + 1, "over 8 MiB")]
)
async def test_an_unfit_recording_is_not_sent(transcribe, server, size, cause):
    with pytest.raises(SpeechError, match=cause):
        await transcribe(None if size is None else bytes(size), url=DEEPSEEK)
    assert not server.transcriptions


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (" ", "No speech"),
        (Fail(400, "Audio is longer than 120 s"), "HTTP 400: Audio is longer"),
        (Raw(b"<html>"), "not a transcript"),
        (Raw(b'{"text": null}'), "not a transcript"),
        (Raw(b'{"te', drop=True), "Transcription at http://127.0.0.1"),
    ],
)
async def test_a_failure_names_its_cause(transcribe, server, answer, cause):
    server.transcript = answer
    with pytest.raises(SpeechError, match=cause):
        await transcribe()


@pytest.mark.parametrize("key", ["sk-hunter2", "sk-hunter2\nx", "sk-hunter2“"])
async def test_a_wrong_key_is_not_repeated(transcribe, key):
    with pytest.raises(SpeechError, match="key") as raised:
        await transcribe(key=key)
    assert "hunter2" not in str(raised.value)

"""Whisper as setup offers it, and as a voice note meets it when it can't run."""

import pytest

from gateway.cli.speech_setup import speech_step
from gateway.settings import Settings
from gateway.support import whisper


@pytest.mark.parametrize("service", [None, "http://127.0.0.1:9/v1"])
def test_setup_offers_it_only_without_a_speech_service(service, monkeypatch, capsys):
    monkeypatch.setattr(whisper, "is_installed", lambda: False)
    speech_step(Settings(model_url="http://127.0.0.1:9/v1", model="m", speech_url=service))
    assert ("`speech` extra" in capsys.readouterr().out) == (service is None)


@pytest.mark.parametrize(("installed", "cause"), [(False, "not installed"), (True, "lacks model.bin")])
async def test_what_is_missing_is_named(tmp_path, monkeypatch, installed, cause):
    monkeypatch.setattr(whisper, "is_installed", lambda: installed)
    (note := tmp_path / "note.ogg").write_bytes(b"OggS")
    with pytest.raises(whisper.SpeechError, match=cause):
        await whisper.Whisper(None, tmp_path).transcribe(note)

"""Setup's step for voice notes, where no speech service takes them."""

from gateway.cli.asking import confirm
from gateway.settings import Settings
from gateway.settings.saving import save
from gateway.support import whisper

_MODEL = "base"


def speech_step(settings: Settings) -> None:
    """Offers to download a Whisper model for voice notes. The gateway itself never downloads one."""
    if not whisper.problem(settings.speech_whisper) if settings.speech_whisper else settings.speech_url:
        return
    print("\nVoice notes")
    if not whisper.is_installed():
        print("To take them, install Sidegate with its `speech` extra (370 MB), and run setup again.")
    elif confirm("Transcribe them on this machine? That downloads a Whisper model, once.", default=True):
        from faster_whisper import download_model

        folder = settings.data_dir / "whisper" / _MODEL
        try:
            settings.data_dir.mkdir(0o700, parents=True, exist_ok=True)
            download_model(_MODEL, output_dir=str(folder))
        except Exception as error:  # The hub's client has many kinds of error, and setup must go on.
            print(
                f"The download failed: {error}\nRun setup again, or set speech_whisper to a model's folder."
            )
        else:
            save({"speech_whisper": str(folder)})

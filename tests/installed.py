"""Installs Sidegate outside the checkout, from a wheel or a git URL, and runs its main job there."""

import asyncio
import subprocess
import sys
import tempfile
from pathlib import Path

from tests import process
from tests.fakes.model import FakeModel, Say, call
from tests.fakes.telegram import FakeTelegram
from tests.fakes.web import FakeWeb
from tests.rig import OWNER, script


def install(requirement, folder):
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin" / "pip", "install", "--quiet", requirement], check=True, cwd=folder)
    return folder / "bin" / "sidegate"


async def main_job(folder):
    steps = script(
        take_notes=Say(calls=[call("write", file_path="notes.txt", content="kept")]), notes="Noted."
    )
    async with (
        FakeModel(steps) as model,
        FakeWeb() as web,
        FakeTelegram() as telegram,
        process.Sidegate(folder, model, web, telegram) as sidegate,
    ):
        await sidegate.start()
        chat = telegram.dm(OWNER)
        await telegram.say(OWNER, chat, "take notes")
        await telegram.shown(chat, "Noted.")
        await telegram.say(OWNER, chat, "/side 进展如何？")
        await telegram.until(lambda: any("发到主对话" in each.buttons for each in telegram.seen))
        assert await sidegate.terminate() == 0, sidegate.output
        assert await sidegate.run("chat", typed="hi\n") == 0, sidegate.output
        assert "echo: hi" in sidegate.out
    assert [each.read_text() for each in sidegate.data.rglob("notes.txt")] == ["kept"]
    assert model.violations == telegram.violations == []


if __name__ == "__main__":
    (requirement,) = sys.argv[1:]
    with tempfile.TemporaryDirectory() as name:
        process.PROGRAM = install(requirement, Path(name, "venv"))
        asyncio.run(main_job(Path(name)))
    print(f"Installed from {requirement}, Sidegate answers on Telegram and in the terminal.")

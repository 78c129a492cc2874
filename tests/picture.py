"""`python -m tests.picture` records docs/chat.svg: `sidegate chat` in tmux, with a scripted model."""

import asyncio
import io
import subprocess
import tempfile
from pathlib import Path

from rich.console import Console
from rich.text import Text

from tests.fakes.model import FakeModel, Say, call
from tests.fakes.web import FakeWeb
from tests.process import PROGRAM, environment
from tests.rig import script

WIDTH = 96
QUESTION = {
    "id": "zone",
    "question": "Two tests expect local time. Which is right?",
    "options": [{"label": "UTC everywhere"}, {"label": "Keep local time"}],
}
MODEL = script(
    passing=Say("12 of 14 failures are fixed.", calls=[call("ask_user_question", questions=[QUESTION])]),
    left="The two in `test_dates.py`. It is waiting for your answer to question 1.",
    answers="Switched to UTC. **All 212 tests pass.**",
)
SCENE = (
    ("Get this repository's tests passing", "Skip"),
    ("/side which ones are left?", "Send to main"),
    ("/2a", "tests pass."),
)
SVG = """<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}">
<style>.{unique_id}-matrix {{ font: {char_height}px/{line_height}px monospace }} {styles}</style>
<defs>{lines}</defs>{chrome}
<g transform="translate({terminal_x}, {terminal_y})">{backgrounds}
<g class="{unique_id}-matrix">{matrix}</g></g>
</svg>
"""


async def record(folder):
    async with FakeModel(MODEL) as model, FakeWeb() as web:
        env = environment(folder, model, web)

        def tmux(*arguments):
            command = ["tmux", "-u", "-S", folder / "tmux", *map(str, arguments)]
            return subprocess.run(command, env=env, check=True, capture_output=True, text=True).stdout

        async def shows(text):
            async with asyncio.timeout(60):
                while text not in tmux("capture-pane", "-p"):
                    await asyncio.sleep(0.1)

        tmux("new-session", "-d", "-x", WIDTH, "-y", 60, "-c", folder, PROGRAM, "chat")
        try:
            await shows("Ctrl-D")
            for typed, awaited in SCENE:
                tmux("send-keys", typed, "Enter")
                await shows(awaited)
            await shows("Ctrl-D")
            return tmux("capture-pane", "-p", "-e")
        finally:
            tmux("kill-server")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        screen = asyncio.run(record(Path(name)))
    console = Console(record=True, width=WIDTH, file=io.StringIO())
    console.print(Text.from_ansi(screen.rstrip()))
    console.save_svg("docs/chat.svg", title="sidegate chat", code_format=SVG, unique_id="chat")
    print(console.file.getvalue())

"""Measures what checkpoints add to a turn in a large repository: `python -m tests.checkpoint_cost`."""

import asyncio
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from tests.core.engine.driving import calling, steps
from tests.rig import Rig


async def measure(folder, files=20_000, rounds=15, thinking=0.0):
    """Returns milliseconds: the first changing turn, and what is added to later ones.

    Each turn is compared with one that reads the file instead. The model thinks that long before answering.
    """

    async def answer(_):
        await asyncio.sleep(thinking)
        return "done"

    async def timed(*calls):
        rig.model.script = steps(*calls, answer)
        start = time.perf_counter()
        text = (await rig.reply("go")).text
        return 1000 * (time.perf_counter() - start), text

    async with Rig(folder) as rig:
        await asyncio.to_thread(_fill, rig.workspace(), files)
        await rig.start(max_messages_per_minute=10_000)
        first, _ = await timed(calling("write", file_path="0/0.py", content="first\n"))
        added = []
        for number in range(rounds):
            rig.clock.advance(60)
            reading, _ = await timed(calling("read", file_path="0/0.py"))
            writing, text = await timed(calling("write", file_path="0/0.py", content=f"{number}\n"))
            assert text.endswith("1 file, +1 −1")
            added.append(writing - reading)
    return {"first_turn": first, "added_median": statistics.median(added), "added_least": min(added)}


def _fill(workspace, files):
    for number in range(files):
        (folder := workspace / str(number // 20)).mkdir(exist_ok=True)
        (folder / f"{number}.py").write_text(f"value = {number}\n" * 100)
    subprocess.run(["git", "init", "--quiet"], cwd=workspace, check=True)
    time.sleep(1)  # Git rereads any file that is as young as its index.


if __name__ == "__main__":
    for seconds in (0.0, 0.5):
        with tempfile.TemporaryDirectory() as scratch:
            print(f"thinking {seconds} s:", asyncio.run(measure(Path(scratch), thinking=seconds)))

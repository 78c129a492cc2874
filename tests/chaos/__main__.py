"""`make chaos`: the chaos test at length."""

import argparse
import asyncio
import shutil
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

from tests.chaos.lives import Lives
from tests.chaos.rounds import Tally, play


async def run(options):
    tally, began = Tally(), time.monotonic()
    async with Lives() as lives:
        for number in count(options.round):
            folder = Path(tempfile.mkdtemp(prefix=f"sidegate-chaos-{options.seed}-{number}-"))
            if broken := await play(lives, folder, options.seed, number, tally):
                print(f"Round {number} broke promises. See {folder}", *broken, sep="\n  ", flush=True)
            else:
                shutil.rmtree(folder)
            if tally.kills >= options.kills:
                break
    print(f"Seed {options.seed}: {tally.kills} kills in {time.monotonic() - began:.0f} s")
    for counts in (tally.endings, tally.outcomes):
        print(*(f"{times:7} {name}" for name, times in sorted(counts.items())), sep="\n", end="\n\n")
    print(f"Broken promises: {len(tally.broken)}")
    return bool(tally.broken)


parser = argparse.ArgumentParser(prog="python -m tests.chaos", description="Kill a gateway again and again.")
parser.add_argument("--kills", type=int, default=1000, help="go on until there have been this many")
parser.add_argument("--seed", type=int, default=1, help="fixes the choices, though not the timing")
parser.add_argument("--round", type=int, default=0, help="the round to begin with")
sys.exit(asyncio.run(run(parser.parse_args())))

"""`make chaos`: the chaos test at length."""

import argparse
import asyncio
import os
import shutil
import sys
import tempfile
import time
import traceback
from itertools import count
from pathlib import Path

from tests import small_disk
from tests.chaos.lives import Lives
from tests.chaos.machine import FullDisk
from tests.chaos.rounds import HARDSHIPS, Tally, hardship_of, play


async def play_rounds(options, numbers, tally):
    async with Lives() as lives:
        while tally.kills < options.kills:
            folder = Path(
                tempfile.mkdtemp(prefix=f"sidegate-chaos-{options.seed}-{(number := next(numbers))}-")
            )
            hardships = options.hardship or [hardship_of(options.seed, number)]
            try:
                broken = await play(lives, folder, options.seed, number, tally, hardships=hardships)
            except Exception:  # One round must not cost a long run its count.
                tally.broken += (broken := [f"the round failed: {traceback.format_exc()}"])
                tally.endings["in a round that failed"] += 1
            if broken:
                heading = f"Round {number} ({', '.join(hardships)}) broke promises. See {folder}"
                print(heading, *broken, sep="\n  ", flush=True)
            else:
                shutil.rmtree(folder)


async def run(options):
    tally, began, numbers = Tally(), time.monotonic(), count(options.round)
    await asyncio.gather(*(play_rounds(options, numbers, tally) for _ in range(options.jobs)))
    print(f"Seed {options.seed}: {tally.kills} kills in {time.monotonic() - began:.0f} s")
    for counts in (tally.endings, tally.outcomes):
        print(*(f"{times:7} {name}" for name, times in sorted(counts.items())), sep="\n", end="\n\n")
    print(" rounds    felt hardship")
    for name, kind in HARDSHIPS.items():
        remark = "" if kind.possible() else " (not possible on this machine)"
        print(f"{tally.hardships[name]:7} {tally.felt[name]:7} {name}{remark}")
    print(f"\nBroken promises: {len(tally.broken)}")
    return bool(tally.broken)


def start_again_where_a_disk_can_be_mounted():
    with tempfile.TemporaryDirectory() as folder:
        available = small_disk.available(folder)
    if available:
        command = small_disk.python_inside("-m", "tests.chaos", "--mountable", *sys.argv[1:])
        os.execvp(command[0], command)


parser = argparse.ArgumentParser(prog="python -m tests.chaos", description="Kill a gateway again and again.")
parser.add_argument("--kills", type=int, default=1000, help="go on until there have been this many")
parser.add_argument("--seed", type=int, default=1, help="fixes the choices, though not the timing")
parser.add_argument("--jobs", type=int, default=1, help="play this many rounds side by side")
parser.add_argument("--round", type=int, default=0, help="the round to begin with")
parser.add_argument(
    "--hardship", action="append", choices=HARDSHIPS, help="have this in every round; may be repeated"
)
parser.add_argument("--mountable", action="store_true", help=argparse.SUPPRESS)
given = parser.parse_args()
if not given.mountable:
    start_again_where_a_disk_can_be_mounted()
FullDisk.mountable = given.mountable
sys.exit(asyncio.run(run(given)))

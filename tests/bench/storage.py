"""What a bystander's turns lose while someone else exports, sends or erases something huge.

Each case runs in a mount namespace of its own, with the data folder on a small tmpfs.
"""

import asyncio
import sys
import tempfile
from functools import partial
from pathlib import Path
from subprocess import PIPE

from core.store.database import Store
from core.store.events import Told
from core.support.clock import Clock
from gateway.cli.home import GATEWAY_DATABASE
from tests import small_disk
from tests.bench.bystander import BYSTANDERS, row, worst_latency
from tests.bench.contenders import OWNER
from tests.bench.rig import rigs
from tests.bench.sizes import sized
from tests.fakes.model import Say, call


async def export_with_no_room(rig, disk):
    disk.leave(10)
    await rig.platform.say(OWNER, dm := rig.platform.dm(OWNER), "/export")
    await rig.platform.shown(dm, "No space left")


async def forget_with_no_room(rig, disk):
    disk.leave(10)
    await rig.platform.say(OWNER, dm := rig.platform.dm(OWNER), "/forget")
    await rig.platform.press(OWNER, await rig.platform.shown(dm, "for good"), "Erase")
    await rig.platform.shown(dm, "Erased")


async def ten_exports(rig, disk):
    disk.leave(200)
    for _ in range(count := sized(10, 2)):
        await rig.platform.say(OWNER, rig.platform.dm(OWNER), "/export")
    await _files(rig, count)


async def large_file(rig, disk):
    disk.leave(200)
    (rig.workspace() / "large.bin").write_bytes(bytes(45 * 10**6))
    await rig.platform.say(OWNER, rig.platform.dm(OWNER), "/new")
    await rig.say(steps=[Say(calls=[call("send_file", file_path="large.bin")])])
    await _files(rig, 1)


_CASES = {
    "`/export` of 15 MB with 10 MB free": export_with_no_room,
    "`/forget` of 15 MB with 10 MB free": forget_with_no_room,
    "ten `/export` of 15 MB": ten_exports,
    "`send_file` of 45 MB": large_file,
}


async def full_disk(report):
    with tempfile.TemporaryDirectory() as folder:
        if not small_disk.available(folder):
            return print("Skipped, because no tmpfs can be mounted here", file=sys.stderr)
    for title in _CASES:
        command = small_disk.python_inside("-m", __name__, title)
        inside = await asyncio.create_subprocess_exec(*command, stdout=PIPE, cwd=Path(__file__).parents[2])
        seconds, _ = await inside.communicate()
        report.own(row(title), float(seconds) * 1000)


async def _worst(case):
    async with rigs(["Sidegate"], users=BYSTANDERS) as (rig,):
        with small_disk.SmallDisk(rig.home / "data") as disk:
            await _seed(rig)
            rig.thinking = 0
            await rig.ask(rig.users[0])
            worst = await worst_latency(rig, case(rig, disk))
            await rig.stop()
            return worst


async def _seed(rig):
    await rig.start()
    await rig.stop()
    async with Store.open(rig.home / "data" / GATEWAY_DATABASE, Clock()) as store:
        for _ in range(15):
            await store.run(partial(_add_megabyte, Told("Some earlier words. " * 100, by_person=True)))
    await rig.launch()


def _add_megabyte(told, tx):
    for _ in range(500):
        tx.log.append(1, 1, told)


async def _files(rig, count):
    await rig.platform.until(lambda: sum(bool(each.file) for each in rig.platform.seen) == count)


if __name__ == "__main__":
    print(asyncio.run(_worst(_CASES[sys.argv[1]])))

"""What every test that starts a host needs."""

import asyncio
import os
import shutil
from contextlib import suppress
from functools import cache
from pathlib import Path

from core.host.policy import RECORDS
from core.host.sandbox.bubblewrap import Bubblewrap


@cache
def sandbox_problem():
    """Bubblewrap alone is asked, so that a fault in the mounts fails a test and doesn't skip it."""
    return Bubblewrap(enabled=True).problem


def end_commands(data):
    """Jobs outlive a gateway, and each ends when its record is erased."""
    shutil.rmtree(Path(data, RECORDS), ignore_errors=True)


def records(data):
    return sorted(each.name for each in Path(data, RECORDS).glob("*/*"))


def host_of(machine):
    return machine._connection._host.pid


def children_of(pid):
    found = []
    for task in os.listdir(f"/proc/{pid}/task"):
        with suppress(OSError):
            found += map(int, Path(f"/proc/{pid}/task/{task}/children").read_text().split())
    return found


def is_gone(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    return True


async def until(condition):
    async with asyncio.timeout(60):
        while not condition():
            await asyncio.sleep(0.01)

"""Runs the gateway, and writes down when each step of its event loop and each commit began and ended."""

import asyncio
import atexit
import json
import sys
from pathlib import Path
from time import perf_counter

import aiosqlite

from gateway.cli import main

spans = []
run_step, commit = asyncio.Handle._run, aiosqlite.Connection.commit


def timed_step(handle):
    task = getattr(handle._callback, "__self__", None)
    name = task.get_coro().__qualname__ if isinstance(task, asyncio.Task) else ""
    began = perf_counter()
    run_step(handle)
    spans.append((name, began, perf_counter()))


async def timed_commit(connection):
    began = perf_counter()
    await commit(connection)
    spans.append(("commit", began, perf_counter()))


asyncio.Handle._run, aiosqlite.Connection.commit = timed_step, timed_commit
atexit.register(lambda: Path("spans.json").write_text(json.dumps(spans)))
sys.exit(main())

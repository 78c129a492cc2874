"""A fork server for the real gateway, which pays for the imports once and kills each child at a chosen spot.

Each line of input describes one life. The output is a line for each thing that the test can't see from the
fakes: `started PID`, `connected PLATFORM`, `accepted KEY`, `tripped BOUNDARY` and `ended STATUS`.
"""

import asyncio
import dataclasses
import functools
import gc
import importlib
import json
import os
import pkgutil
import random
import signal
import sys
import threading
import traceback

import aiosqlite

from adapters.discord import connection, intake, session
from adapters.discord.adapter import DiscordAdapter
from adapters.slack import retries as slack_retries
from adapters.slack.adapter import SlackAdapter
from adapters.telegram import retries
from adapters.telegram.adapter import TelegramAdapter
from core.agents.builtin import calls
from core.model.client import ModelClient
from core.model.stream import Stream
from core.store.table import Table
from core.support import clock, http
from core.workspace import routes
from core.workspace.machine import Machine
from core.workspace.process import HostedProcess
from gateway.cli import main
from gateway.features.schedules import recurrence, scheduler, times, wording
from gateway.support.deferred import WorkKind
from tests import warm_hosts
from tests.chaos.clock import SPEED, GatewayClock

_reports = os.dup(1)
_trap = {}
_DELICATE = (
    "restore",
    "redo",
    "keep_commits",
    "keep",
    "remove",
    "put_back",
    "put_back_ignored",
    "put_back_discarded",
)


def report(*words):
    os.write(_reports, f"{' '.join(map(str, words))}\n".encode())


def is_due(boundary):
    left = _trap["left"]
    if boundary in left:
        left[boundary] -= 1
    return left.get(boundary) == -1


def trip(boundary):
    report("tripped", boundary)
    os.kill(os.getpid(), signal.SIGKILL)


def cross(boundary):
    if is_due(boundary):
        trip(boundary)


async def watched_call(machine, call, account, policy, operation, arguments):
    """The host does an operation, so the kill is put off until that may be half done."""
    is_delicate = operation.function.__name__ in _DELICATE
    for boundary in ("during an operation", *["during Restore or /close"] * is_delicate):
        if is_due(boundary):
            asyncio.get_running_loop().call_later(random.uniform(0, 0.15), trip, boundary)
    result = await call(machine, account, policy, operation, arguments)
    cross("after an operation")
    return result


def between(owner, name, before, after):
    original = getattr(owner, name)

    @functools.wraps(original)
    async def crossing(*arguments, **options):
        cross(before)
        result = await original(*arguments, **options)
        cross(after)
        return result

    setattr(owner, name, crossing)


class WatchedHost:
    def __init__(self, host, platform):
        self._host, self._platform = host, platform

    def __getattr__(self, name):
        return getattr(self._host, name)

    def connected(self, *link):
        self._host.connected(*link)
        report("connected", self._platform)

    async def accept(self, events):
        cross("before accepting")
        await self._host.accept(events)
        for event in events:
            report("accepted", event.key)
        cross("after accepting")


def lay_traps():
    between(aiosqlite.Connection, "commit", "before a commit", "after a commit")
    between(ModelClient, "complete", "before a model request", "after a model request")
    between(calls, "execute", "before a tool", "after a tool")
    between(HostedProcess, "wait", "during a tool", "")
    Machine.call = functools.partialmethod(watched_call, Machine.call)
    feed = Stream.feed
    Stream.feed = lambda stream, chunk: (feed(stream, chunk), cross("during a model request"))[0]
    for adapter in (TelegramAdapter, DiscordAdapter, SlackAdapter):
        between(adapter, "send", "before a send", "after a send")
        for name in ("edit", "delete"):
            between(adapter, name, "before an edit", "after an edit")
        between(adapter, "open_thread", "before opening a thread", "after opening a thread")
        adapter.run = functools.partialmethod(watched_run, adapter.run)


async def watched_run(adapter, run, host):
    await run(adapter, WatchedHost(host, adapter.name))


def lift_limits():
    """No pacing, short pauses, and a fast clock that goes on from one life to the next."""
    for adapter in (TelegramAdapter, DiscordAdapter, SlackAdapter):
        unpaced = {"private_rates": (), "shared_rates": (), "overall_rates": (), "preview_rates": ()}
        adapter.capabilities = dataclasses.replace(adapter.capabilities, **unpaced)
    session.IDENTIFY_GAP = 0
    retries.FIRST_PAUSE = connection.FIRST_PAUSE = intake.FIRST_PAUSE = slack_retries.FIRST_PAUSE = 0.02
    call_at = clock.Clock.call_at
    clock.Clock.now = lambda _: _trap["time"].steady() - _trap["behind at first"]
    clock.Clock.wall = lambda _: _trap["time"].wall()
    clock.Clock.call_at = lambda self, moment, callback: call_at(
        self, (now := self.now()) + (moment - now) / SPEED, callback
    )


def show_due_times():
    """A schedule may repeat within seconds, and each of its messages names its due time to the second."""
    times.check_cron = lambda *_: None
    recurrence.in_words = lambda _language, cron: cron  # It has no words for a sixth field.
    scheduler._LATE_SECONDS = -1
    wording.when = lambda _language, moment, *_: f"{moment:.0f}"


def subclasses(kind):
    return [each for sub in kind.__subclasses__() for each in (sub, *subclasses(sub))]


def warm_up():
    """Do here what each child would otherwise do on first use."""
    from aiogram import methods, types

    for package in ("core", "gateway"):
        for module in pkgutil.walk_packages(importlib.import_module(package).__path__, f"{package}."):
            importlib.import_module(module.name)
    for model in (types.Update, types.CallbackQuery, types.User, types.MessageEntity, types.ForumTopic):
        model.model_rebuild()
    for name in (
        *("SendMessage", "SendMessageDraft", "SendChatAction", "EditMessageText", "DeleteMessage"),
        *("GetMe", "SetMyCommands", "AnswerCallbackQuery", "CreateForumTopic", "CloseForumTopic"),
    ):
        getattr(methods, name).model_rebuild()
    for each in gc.get_objects():
        if type(each) is WorkKind:
            assert each.codec
    for table in subclasses(Table):
        if hasattr(table, "record"):
            Table.__init__(table.__new__(table), None)
    http.client()
    gc.freeze()


def die_with_the_test():
    """No line comes during a life, so this read ends only when the test's end of the pipe has closed."""
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGKILL)


def live(life):
    _trap.update(life, left={life.get("boundary"): life.get("skip", 0), **life.get("also", {})})
    if "clock" in life:
        _trap["time"] = GatewayClock(*life["clock"])
        _trap["behind at first"] = _trap["time"].behind()
    os.environ.clear()
    os.environ.update(life["env"])
    os.chdir(life["env"]["HOME"])
    log = os.open(life["log"], os.O_WRONLY | os.O_CREAT | os.O_APPEND)
    for stream in (1, 2):
        os.dup2(log, stream)
    threading.Thread(target=die_with_the_test, daemon=True).start()
    report("started", os.getpid())
    try:
        return main([])
    except BaseException:
        traceback.print_exc()
        return 70


def serve():
    warm_up()
    lift_limits()
    show_due_times()
    lay_traps()
    with warm_hosts.serving() as routes._START:
        for line in sys.stdin:
            if not (child := os.fork()):
                os._exit(live(json.loads(line)))
            report("ended", os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))


if __name__ == "__main__":
    serve()

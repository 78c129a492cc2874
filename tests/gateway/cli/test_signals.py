"""A signal to stop ends the process whatever its loop is doing."""

import signal
import subprocess
import sys

import pytest

from tests.fakes.model import FakeModel
from tests.fakes.platform import PEOPLE
from tests.fakes.telegram import FakeTelegram
from tests.fakes.web import FakeWeb
from tests.process import Sidegate

STALLED = """
import asyncio, re, sqlite3
from gateway.cli import signals
signals._SECONDS_TO_STOP = 1
async def main():
    with signals.handling(print, None):
        print(flush=True)
        {}
asyncio.run(main())
"""
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT count(*) FROM n"


@pytest.mark.parametrize(
    "stall",
    ["while True: pass", "re.match('(a|aa)+$', 'a' * 99 + 'b')", f"sqlite3.connect('').execute({ENDLESS!r})"],
    ids=["python", "pattern", "query"],
)
def test_sigterm_ends_a_stalled_loop(stall):
    with subprocess.Popen([sys.executable, "-c", STALLED.format(stall)], stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.2)
            process.terminate()
            assert process.wait(30) == -signal.SIGALRM
        finally:
            process.kill()


async def test_sighup_reloads_the_settings_and_sigterm_stops_in_order(tmp_path):
    async with (
        FakeModel() as model,
        FakeWeb() as web,
        FakeTelegram() as telegram,
        Sidegate(tmp_path, model, web, telegram) as sidegate,
    ):
        await sidegate.start()
        await sidegate.says("is connected")
        (sidegate.home / ".env").write_text("SIDEGATE_RETENTION_DAYS=3\n")
        sidegate.process.send_signal(signal.SIGHUP)
        await sidegate.says("(?i)have changed: .*retention_days")
        await telegram.say(PEOPLE["owner"], dm := telegram.dm(PEOPLE["owner"]), "/help")
        await telegram.shown(dm, "/side")
        assert await sidegate.terminate() == 0

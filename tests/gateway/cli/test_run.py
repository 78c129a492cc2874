"""The installed command, as a service manager meets it."""

import asyncio
import json
import re
import resource
import signal
import socket
import sys
from pathlib import Path
from subprocess import DEVNULL, PIPE

import httpx
import pytest

PROGRAM = Path(sys.executable).with_name("sidegate")


@pytest.fixture
async def start(home, model, web, telegram):
    home.export(model.env(), web.env(), telegram.env())
    processes = []

    async def start():
        process = await asyncio.create_subprocess_exec(PROGRAM, stdin=DEVNULL, stdout=PIPE, stderr=PIPE)
        processes.append(process)
        return process

    yield start
    for process in processes:
        if process.returncode is None:
            process.kill()
            await process.communicate()


async def read_until(stream, pattern):
    said = ""
    while not (found := re.search(pattern, said)):
        line = await stream.readline()
        assert line, said
        said += line.decode()
    return found


async def ending(process):
    _, err = await process.communicate()
    assert b"Traceback" not in err, err.decode()
    return process.returncode, err.decode()


async def test_the_gateway_raises_a_low_limit_on_open_files(start):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (512, hard))
    try:
        process = await start()
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
    await read_until(process.stdout, "/start")
    assert resource.prlimit(process.pid, resource.RLIMIT_NOFILE) == (min(hard, 10_240), hard)


async def test_from_claim_code_to_answer_to_a_clean_stop(start, home, model, telegram):
    home.export(log_level="debug", log_format="json", http_listen="0")
    model.script = lambda request: "private answer"
    process, chat = await start(), telegram.dm(101)
    serving = await read_until(process.stderr, r'(?s)\A.*/metrics on ([^"]+).*')
    claim = await read_until(process.stdout, r"t\.me/sidegate_bot\?start=(\S+)")
    await telegram.command(101, chat, "start", claim[1])
    await telegram.until(lambda: telegram.messages(chat))
    await telegram.say(101, chat, "private question")
    await telegram.shown(chat, "private answer")
    async with httpx.AsyncClient(base_url=serving[1], trust_env=False) as http:
        assert (await http.get("/healthz")).text == "ok\n"
        assert "\nsidegate_" in (await http.get("/metrics")).text

    status, said = await ending(await start())
    assert status == 1
    assert "Another Sidegate" in said

    process.send_signal(signal.SIGTERM)
    status, rest = await ending(process)
    log = serving[0] + rest
    assert status == 0
    assert "Stopping" in [json.loads(line)["message"] for line in log.splitlines()]
    for hidden in (telegram.token.partition(":")[2], model.key, "private question", "private answer"):
        assert hidden not in log
    assert home.data.stat().st_mode & 0o777 == 0o700


async def test_a_rejected_token_ends_it_for_good(start, home):
    home.export(telegram_token="1:wrong-token")
    status, said = await ending(await start())
    assert status == 78
    assert "SIDEGATE_TELEGRAM_TOKEN" in said
    assert "wrong-token" not in said


async def test_a_port_in_use_is_named(start, home):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        home.export(http_listen=taken.getsockname()[1])
        status, said = await ending(await start())
    assert status == 1
    assert "SIDEGATE_HTTP_LISTEN" in said

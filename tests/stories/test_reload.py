"""An operator changes `config.toml` while a job runs."""

import signal
import sys
from pathlib import Path

import pytest

from tests.core.engine.driving import bash, calling, steps
from tests.rig import STRANGER
from tests.stories.stage import dm, need_sandbox


def configure(gateway, text):
    (file := gateway.home / ".config/sidegate/config.toml").parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


@pytest.mark.parametrize("how", ["/reload", "SIGHUP"])
async def test_new_people_models_and_limits_count_at_once_and_the_job_goes_on(
    start, discord, model, fifo, how
):
    await need_sandbox()
    gateway, owner = await start(discord, users=None), dm(discord)
    (workspace := gateway.data / "workspaces/discord-101").mkdir(parents=True)
    latch = fifo(workspace / "latch")
    model.script = steps(bash("read < latch; echo built", run_in_background=True), "started")
    await owner.say("build")
    await owner.shows("started")

    configure(
        gateway,
        f'users = ["discord:{STRANGER}"]\nlog_level = "debug"\npersona = "You are Ada."\n'
        f'[models.big]\nurl = "{model.url}"\nmodel = "big"\n',
    )
    if how == "SIGHUP":
        gateway.process.send_signal(signal.SIGHUP)
        await gateway.says("need a restart: log_level")
    else:
        await owner.say(how)
        report = await owner.shows("Now in effect")
        assert report.text == "Now in effect: users, models, persona.\nThese need a restart: log_level."

    newcomer = dm(discord, STRANGER)
    await newcomer.say("/model big")
    await newcomer.say("hello")
    await newcomer.shows("echo: hello")
    assert model.requests[-1].model == "big" and model.requests[-1].system.startswith("You are Ada.")
    latch.write_line()
    await owner.shows("ended with exit code 0")


async def test_wrong_settings_are_refused_whole_and_the_old_ones_stay(start, discord, model):
    gateway, owner = await start(discord), dm(discord)
    configure(gateway, 'persona = "You are Ada."\nmax_step = 3\n')
    await owner.say("/reload")
    assert "Did you mean max_steps?" in (await owner.shows("The old settings stay")).text
    await owner.say("hello")
    await owner.shows("echo: hello")
    assert "Ada" not in model.requests[-1].system


async def test_an_mcp_server_comes_and_goes_and_its_secret_is_masked(start, discord, model):
    gateway, owner = await start(discord), dm(discord)
    configure(
        gateway,
        f'[mcp_servers.fake]\ncommand = "{sys.executable}"\nargs = ["-m", "tests.fakes.mcp_server"]\n'
        f'cwd = "{Path(__file__).parents[2]}"\nenv = {{ TOKEN = "a-secret-of-the-server" }}\n',
    )
    await owner.say("/reload")
    await gateway.says("MCP server fake is connected")
    model.script = steps(calling("mcp__fake__environment"), "looked")
    await owner.say("look")
    await owner.shows("looked")
    assert '"TOKEN": "[redacted]"' in model.requests[-1].last

    configure(gateway, "")
    await owner.say("/reload")
    await discord.until(lambda: sum("Now in effect" in text for text in owner.texts) == 2)
    await owner.say("hello")
    await owner.shows("echo: hello")
    assert not any("mcp" in name for name in model.requests[-1].tools)

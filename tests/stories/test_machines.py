"""Other machines, behind a stand-in for `ssh` that runs the far command here with a home of its own."""

import shutil
import sys

import pytest
from pydantic import ValidationError

from gateway.cli.machine_checks import check_machine
from gateway.settings import Settings
from tests.agents import outside
from tests.gateway.features.looking import screen
from tests.hosts import end_commands, sandbox_problem
from tests.machines.chats import *  # noqa: F403
from tests.machines.chats import Far, make_shop


@pytest.fixture
async def far(rig, tmp_path, monkeypatch):
    if sandbox_problem() or not shutil.which("git"):
        pytest.skip("there is no sandbox, or no git")
    (home := tmp_path / "far").mkdir()
    real = f'for last; do :; done; HOME={home} exec sh -c "$last"'
    entry = {"ssh": "big", "python": sys._base_executable}
    yield await Far.begin(rig, monkeypatch, tmp_path, "ssh", real, entry, make_shop(tmp_path / "shop"), home)
    for state in home.glob(".local/state/sidegate-host/*"):
        end_commands(state)


async def test_an_outside_agent_runs_there(rig, far):
    await outside.begin(rig)
    assert await rig.ask("hello")
    session = await rig.read(lambda tx: tx.conversations[2].session)
    assert session and session.id and session.workspace == f"//big{far.shop}", screen(rig.chat.seen)
    assert list(far.states.glob("**/sandbox/agents/*/2/*-owners")) and not list(
        rig.data.glob("sandbox/agents/*")
    )


async def test_an_unknown_host_key_ends_the_turn_with_the_next_step(rig, far):
    (far.switch.parent / "bin/ssh").write_text(
        "#!/bin/sh\necho Host key verification failed. >&2; exit 255\n"
    )
    await rig.start()
    assert "run `ssh big` once" in screen(await rig.ask("hi")).replace("\\", "")


async def test_doctor_names_a_folder_that_is_missing_or_a_link(far, tmp_path):
    (tmp_path / "link").symlink_to(far.shop)
    listed = {name: {"path": tmp_path / name, "machine": "big"} for name in ("shop", "link", "none")}
    settings = Settings(machines=far.rig.gateway.assembly.base.settings.machines, workspaces=listed)
    shop, link, none = (await check_machine(settings, "big"))[-3:]
    assert "is a folder" in shop.detail and str(far.shop) in link.fix and "no folder" in none.detail


@pytest.mark.parametrize(
    ("machines", "cause"),
    [
        ({}, "there is no"),
        ({"big": {}}, "either ssh or container"),
        ({"big": {"ssh": "-v"}}, "one word"),
        ({"big": {"ssh": "big", "cpus": 2}}, "no meaning"),
        ({"big": {"ssh": "big"}, "a/b": {"ssh": "big"}}, "one short word"),
    ],
)
def test_wrong_settings_name_their_cause(machines, cause):
    with pytest.raises(ValidationError, match=cause):
        Settings(machines=machines, workspaces={"shop": {"path": "/srv/shop", "machine": "big"}})

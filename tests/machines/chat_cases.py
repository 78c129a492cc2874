"""The stories of `chats.py`, `kept.py` and `reach.py`, over real OpenSSH and in a real container."""

import io
import shutil
import tempfile
from pathlib import Path

import pytest

from gateway.cli import machine_checks
from gateway.settings import Settings
from tests.machines import servers
from tests.machines.chats import *  # noqa: F403
from tests.machines.chats import Far, make_shop
from tests.machines.isolation import SCRATCH, USER, run
from tests.machines.kept import *  # noqa: F403
from tests.machines.reach import *  # noqa: F403
from tests.machines.ways import isolated

pytestmark = isolated


def test_setup_saves_a_container_that_answers_and_leaves_none_behind(monkeypatch, tmp_path):
    servers.podman()
    saved, before = [], run("podman", "ps", "--all", "--quiet")
    monkeypatch.setattr(machine_checks, "save", saved.append)
    for image in ("two words", servers.IMAGE):
        monkeypatch.setattr("sys.stdin", io.StringIO(f"y\n{image}\n"))
        machine_checks.container_step(Settings(data_dir=tmp_path))
    assert saved == [{"machines": {"box": {"container": servers.IMAGE}}}]
    assert run("podman", "ps", "--all", "--quiet") == before


@pytest.fixture(params=["ssh", "podman"])
async def far(request, rig, tmp_path, monkeypatch):
    program, home = request.param, SCRATCH / USER
    shop = make_shop((top := Path(tempfile.mkdtemp(dir=home))) / "shop")
    top.chmod(0o755)
    run("chown", "-R", USER, top)
    if program == "ssh":
        entry, states = {"ssh": "far", "ssh_config": servers.sshd()}, home / ".local/state/sidegate-host"
    else:
        servers.podman()
        entry, states = {"container": servers.IMAGE}, home / ".local/share/containers/storage/volumes"
    earlier, real = set(states.glob("*")), f'exec {shutil.which(program)} "$@"'
    made = await Far.begin(rig, monkeypatch, tmp_path, program, real, entry, shop, states)
    (made.states,) = set(states.glob("*")) - earlier
    return made

import getpass
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PROGRAM = str(Path(sys.executable).with_name("sidegate"))


@pytest.fixture(autouse=True)
def program(monkeypatch):
    monkeypatch.setattr(sys, "argv", [PROGRAM])


def directives(unit):
    return [line for line in unit.splitlines() if not line.startswith("#")]


async def test_the_unit_runs_the_gateway_as_from_here(sidegate, home):
    lines = directives((await sidegate("service")).out)
    for line in (
        f'ExecStart="{PROGRAM}"',
        f"User={getpass.getuser()}",
        f"WorkingDirectory={home.dotenv.parent}",
        f'Environment="XDG_CONFIG_HOME={home.root}/config"',
        f'ReadWritePaths="-{home.data}"',
        "RestartPreventExitStatus=78",
    ):
        assert line in lines


async def test_a_users_unit_asks_for_nothing_that_needs_root(sidegate):
    lines = directives((await sidegate("service", "--user")).out)
    assert "WantedBy=default.target" in lines
    assert not [line for line in lines if line.startswith(("User=", "Protect", "Private", "ReadWrite"))]


async def test_nothing_in_the_unit_breaks_the_sandbox(sidegate):
    harmful = ("RestrictNamespaces", "SystemCallFilter", "ProtectKernel", "ProcSubset", "RestrictAddress")
    assert not [line for line in directives((await sidegate("service")).out) if line.startswith(harmful)]


async def test_variables_that_the_service_would_miss_are_named_but_not_copied(sidegate, home):
    home.export({"DEEPSEEK_API_KEY": "sk-secret"}, telegram_token="1:secret")
    ran = await sidegate("service")
    assert " DEEPSEEK_API_KEY" in ran.err
    assert "SIDEGATE_TELEGRAM_TOKEN" in ran.err
    assert "sk-secret" not in ran.out + ran.err
    assert "1:secret" not in ran.out + ran.err


async def test_a_path_stays_a_path(sidegate, home):
    home.export(data_dir='/srv/100% "my" data')
    assert 'ReadWritePaths="-/srv/100%% \\"my\\" data"' in directives((await sidegate("service")).out)
    home.export(data_dir="/srv/a\nExecStartPre=/bin/false")
    ran = await sidegate("service")
    assert (ran.status, ran.out) == (1, "")
    assert "control character" in ran.err


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
@pytest.mark.parametrize("flags", [[], ["--user"]])
async def test_systemd_accepts_the_unit(sidegate, home, flags):
    home.export(data_dir='/srv/100% "my" data')
    home.write(unit := home.root / "sidegate.service", (await sidegate("service", *flags)).out)
    unit.chmod(0o644)
    verdict = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert verdict.returncode == 0, verdict.stderr
    assert "sidegate.service" not in verdict.stderr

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


async def test_an_ssh_agent_under_tmp_is_not_hidden(sidegate, home, monkeypatch):
    monkeypatch.chdir("/")
    for name in ("XDG_CONFIG_HOME", "XDG_DATA_HOME", "HOME"):
        home.export({name: "/nonexistent"})
    home.export({"PATH": "/usr/bin", "SSH_AUTH_SOCK": "/run/user/1000/agent"})
    monkeypatch.setattr("sys.argv", ["/usr/bin/sidegate"])
    assert "PrivateTmp=yes" in directives((await sidegate("service")).out)
    home.export({"SSH_AUTH_SOCK": "/tmp/ssh-abc/agent.1"})
    ran = await sidegate("service")
    assert "PrivateTmp=yes" not in directives(ran.out)
    assert "may end when you log out" in ran.err


async def test_proxies_and_certificates_are_carried_but_no_login_is(sidegate, home):
    home.export({"HTTPS_PROXY": "http://proxy.test:3128", "SSL_CERT_FILE": "/etc/ca.pem"})
    home.export({"all_proxy": "socks5://me:hunter2@proxy.test"})
    ran = await sidegate("service")
    assert 'Environment="HTTPS_PROXY=http://proxy.test:3128"' in directives(ran.out)
    assert 'Environment="SSL_CERT_FILE=/etc/ca.pem"' in directives(ran.out)
    assert "leaves out all_proxy" in ran.err
    assert "hunter2" not in ran.out + ran.err

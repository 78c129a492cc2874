"""Runs a real Gitea on loopback, with its data in one folder."""

import os
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import httpx

from tests.fakes.forges.site import OWNER

PASSWORD = "only-for-tests-1"
_SETTINGS = """\
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
LFS_START_SERVER = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 20000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[api]
MAX_RESPONSE_ITEMS = {page_size}
[repository.pull-request]
DELAY_CHECK_FOR_INACTIVE_DAYS = -1
[cron.update_checker]
ENABLED = false
"""


@contextmanager
def running(folder, page_size=50):
    """Yields the address. GITEA_DIR names where Gitea is installed."""
    programs = Path(os.environ["GITEA_DIR"]).resolve() / "bin"
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        port = holder.getsockname()[1]
    (folder / "custom/conf").mkdir(parents=True)
    (folder / "custom/conf/app.ini").write_text(_SETTINGS.format(port=port, page_size=page_size))
    variables = {
        "PATH": f"{programs}:{os.environ['PATH']}",
        "HOME": str(folder),
        "GITEA_WORK_DIR": str(folder),
    }
    admin = ["--username", OWNER, "--password", PASSWORD, "--email", f"{OWNER}@example.com", "--admin"]
    with (folder / "output.log").open("w") as log:
        how = {"env": variables, "cwd": folder, "stdout": log, "stderr": log}
        for command in (["migrate"], ["admin", "user", "create", *admin, "--must-change-password=false"]):
            subprocess.run([programs / "gitea", *command], check=True, **how)
        process = subprocess.Popen([programs / "gitea", "web"], **how)
    try:
        while not _answers(url := f"http://127.0.0.1:{port}"):
            assert process.poll() is None, (folder / "output.log").read_text()
            time.sleep(0.1)
        yield url
    finally:
        process.kill()
        process.wait()


def _answers(url):
    try:
        return httpx.get(f"{url}/api/healthz", trust_env=False).is_success
    except httpx.TransportError:
        return False

import gc
import logging
import os
import socket
import sys

import pytest

from core.store import database
from core.workspace import routes
from tests import warm_hosts
from tests.rig import Rig

sys.dont_write_bytecode = False  # Otherwise every run compiles the source and rewrites the tests anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def pytest_collection(session):
    """Imports leave almost no garbage, so looking for it only slows them."""
    gc.disable()


def pytest_collection_finish(session):
    """Modules and cases live to the end. Frozen, they are not walked again at each full collection."""
    gc.freeze()
    gc.set_threshold(20_000)
    gc.enable()


@pytest.fixture(autouse=True)
def log_levels():
    """A command that runs in the test's process sets these, which would hide later tests' warnings."""
    yield
    for name in ("adapters", "core", "gateway"):
        logging.getLogger(name).setLevel(logging.NOTSET)


@pytest.fixture(scope="session")
def warm_start():
    with warm_hosts.serving() as start:
        yield start


@pytest.fixture(autouse=True)
def host_start(warm_start, monkeypatch):
    """A test of the host's own process overrides this, and so starts it as a gateway does."""
    monkeypatch.setattr(routes, "_START", warm_start)


@pytest.fixture
def unsynced(monkeypatch):
    """Commits don't wait for the disk. That matters only in a power cut, which no test can bring about."""

    def connect(path, connect=database._connect):
        (db := connect(path)).execute("PRAGMA synchronous = OFF")
        return db

    monkeypatch.setattr(database, "_connect", connect)


@pytest.fixture
async def rig(tmp_path, caplog, unsynced):
    """Not yet started. Fails the test if a fake saw a bad request, or an exception was logged."""
    async with Rig(tmp_path) as rig:
        yield rig
    assert rig.model.violations == rig.web.violations == []
    assert [
        each.message for each in caplog.get_records("call") if each.levelno >= logging.ERROR and each.exc_info
    ] == []


@pytest.fixture
def closed_port():
    """Ours for the length of the test, and refusing connections."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]

import pytest

from gateway.app import gateway as app
from gateway.delivery import outbox


@pytest.fixture
def hasty_stop(monkeypatch):
    """For a stop that waits, in real time, for something that the test never lets happen."""
    monkeypatch.setattr(outbox, "_GRACE_SECONDS", 0.01)
    monkeypatch.setattr(app, "_CLEAN_STOP_SECONDS", 0.01)

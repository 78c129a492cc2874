import logging

import pytest

from tests.rig import Rig


@pytest.fixture
async def rig(tmp_path, caplog):
    """Not yet started. Fails the test if a fake saw a bad request, or an exception was logged."""
    async with Rig(tmp_path) as rig:
        yield rig
    assert rig.model.violations == rig.web.violations == []
    assert [
        each.message for each in caplog.get_records("call") if each.levelno >= logging.ERROR and each.exc_info
    ] == []

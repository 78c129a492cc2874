import asyncio

import pytest

from core.git.run import clone_repository
from core.host.errors import GitError
from tests.core.sandboxing import Desk, repository


@pytest.fixture
def desk(tmp_path, monkeypatch):
    desk = Desk(tmp_path, monkeypatch, None)
    repository(desk.workspace)
    return desk


async def test_a_clone_takes_an_address_and_never_an_option_or_a_helper(desk):
    await clone_repository(str(desk.workspace), desk.folder / "copy", secrets=[])
    assert (desk.folder / "copy/file").exists()
    for address in (f"--upload-pack=touch {desk.alarm}", f"ext::touch {desk.alarm}"):
        with pytest.raises(GitError):
            await asyncio.wait_for(clone_repository(address, desk.folder / "other", secrets=[]), 60)
    assert not desk.alarm.exists()

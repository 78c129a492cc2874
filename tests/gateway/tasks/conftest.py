import shutil

import pytest

from tests.rig import OWNER, script
from tests.stories.test_long_job import git


@pytest.fixture
def shop(tmp_path):
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    (folder := tmp_path / "shop").mkdir()
    (folder / "a.txt").write_text("one\n")
    git(folder, "init", "-qb", "main")
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "Begin")
    return folder


@pytest.fixture
async def group(rig, shop):
    """A group that works in the repository, which only owners may use."""
    rig.model.script = script()
    await rig.start(workspaces={"shop": {"path": shop}})
    await rig.ask("/workspace shop", OWNER, rig.chat.group())
    return rig.chat.group()

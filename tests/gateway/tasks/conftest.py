import shutil

import pytest

from tests.gateway.tasks.doing import SOMEONE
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


@pytest.fixture
def lib(shop, tmp_path):
    git(shop, "clone", "-q", shop, tmp_path / "lib")
    git(tmp_path / "lib", *SOMEONE, "commit", "--allow-empty", "-qm", "Second")
    git(shop, "-c", "protocol.file.allow=always", "submodule", "-q", "add", tmp_path / "lib", "lib")
    git(shop, "commit", "-qm", "Lib")
    return shop / "lib"

from contextlib import AsyncExitStack

import pytest

from tests.fakes.forges import FakeGitHub
from tests.gateway.pulls.scene import begin
from tests.hosts import sandbox_problem


@pytest.fixture
async def site(tmp_path, request):
    (folder := tmp_path / "forge").mkdir()
    async with AsyncExitStack() as stack:
        yield (site := await stack.enter_async_context(getattr(request, "param", FakeGitHub)(folder)))
    assert site.violations == []


@pytest.fixture
async def task(rig, site, tmp_path):
    """An owner's task in a repository on a forge, with one commit."""
    return await begin(rig, tmp_path, site)


@pytest.fixture
def sandbox():
    if problem := sandbox_problem():
        pytest.skip(problem)

"""Git LFS contents reach real Gitea with the branch."""

import httpx

from tests.gateway.pulls.scene import begin
from tests.gateway.pulls.test_trust import commit_large, needs_lfs


@needs_lfs
async def test_a_pull_request_has_its_large_files(rig, site, tmp_path):
    task = await begin(rig, tmp_path, site)
    await commit_large(task, contents := b"large" * 1_000_000)
    assert "is open" in await task.press("Pull request")
    async with httpx.AsyncClient(trust_env=False, headers={"Authorization": f"token {site.token}"}) as client:
        found = await client.get(f"{site.url}/api/v1/repos/{task.repo}/media/big.bin?ref={task.head}")
    assert found.content == contents

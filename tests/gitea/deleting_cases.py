"""A merged branch is deleted on real Gitea."""

from tests.gateway.pulls.scene import begin


async def test_a_merged_branch_is_deleted(rig, site, tmp_path):
    task = await begin(rig, tmp_path, site)
    await task.press("Pull request")
    await site.settle(task.repo)
    assert "is merged" in await task.press("Merge") + await task.poll()
    assert await task.pushed() == task.head
    await task.press("Close and delete branch")
    assert await task.pushed() is None

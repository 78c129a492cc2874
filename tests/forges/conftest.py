import pytest

from tests.fakes.forges import FakeGitHub, FakeGitLab

pytest.register_assert_rewrite("tests.forges.contract")


@pytest.fixture(params=[FakeGitHub, FakeGitLab], ids=["github", "gitlab"])
async def site(request, tmp_path):
    """The pages are short, so that lists need several."""
    async with request.param(tmp_path / "forge") as site:
        site.page_size = 3
        yield site
    assert site.violations == []

import pytest

from tests.gitea.server import running
from tests.gitea.site import RealGitea

pytest.register_assert_rewrite("tests.forges.contract")


@pytest.fixture(scope="session")
def gitea_url(tmp_path_factory):
    """The pages are short, so that lists need several."""
    with running(tmp_path_factory.mktemp("gitea"), page_size=3) as url:
        yield url


@pytest.fixture
async def site(gitea_url, tmp_path):
    async with RealGitea(gitea_url, tmp_path) as site:
        yield site

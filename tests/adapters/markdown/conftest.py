import pytest

from tests.adapters.markdown import screens


@pytest.fixture(params=[screens.telegram, screens.discord], scope="session")
def show(request):
    """Markdown as the messages that one platform would show."""
    return request.param

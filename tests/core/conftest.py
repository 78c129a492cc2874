import pytest

from core.model.types import Model
from core.tools.files import file_tools
from core.tools.search import search_tools
from core.tools.tool import Context
from core.workers.pool import Workers


@pytest.fixture
async def workers():
    yield (workers := Workers())
    await workers.close()


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.fixture
def call(workspace, workers):
    tools = {tool.name: tool for tool in file_tools(workers) + search_tools(workers)}

    def call(name, vision=False, account="", **arguments):
        model = Model(name="main", url="", id="", vision=vision)
        return tools[name].run(
            arguments,
            Context(conversation=1, turn=1, call="c", workspace=workspace, model=model, account=account),
        )

    return call

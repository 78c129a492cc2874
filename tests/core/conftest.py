from dataclasses import replace

import pytest

from core.model.types import Model
from core.support.secrets import Redactor
from core.tools.files import file_tools
from core.tools.search import search_tools
from core.tools.tool import Context
from core.workers.pool import Workers
from tests.core.sandboxing import Desk, Hosts


@pytest.fixture
async def workers():
    yield (workers := Workers())
    await workers.close()


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.fixture
async def hosts(tmp_path):
    yield (hosts := Hosts(tmp_path / "data"))
    await hosts.aclose()


@pytest.fixture
async def desk(tmp_path, monkeypatch, hosts):
    await (desk := Desk(tmp_path, monkeypatch, hosts)).open()
    return desk


@pytest.fixture
def call(workspace, workers, hosts):
    tools = {tool.name: tool for tool in file_tools(workers, Redactor([])) + search_tools()}
    context = Context(conversation=1, turn=1, call="c", workspace=None, model=None)

    def call(name, vision=False, account="", **arguments):
        model = Model(name="main", url="", id="", vision=vision)
        opened = hosts.open(workspace, account=account)
        return tools[name].run(arguments, replace(context, workspace=opened, model=model, account=account))

    return call

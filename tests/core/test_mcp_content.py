"""All that an MCP server may send, and variables in its entry."""

import sys
from dataclasses import replace

import pytest

from core.tools.mcp import McpError, McpServer, filled_in, probe
from core.tools.tool import ToolError
from gateway.parts.backends import mcp_servers
from gateway.settings import Settings
from tests.core.test_mcp import ROOT, call, running
from tests.fakes.clock import ManualClock

RAW = McpServer("fake", sys.executable, ("-m", "tests.fakes.mcp_raw"), cwd=ROOT)


def text(words):
    return {"type": "text", "text": words}


def resource(**fields):
    return {"type": "resource", "resource": {"uri": "shed://a", **fields}}


async def test_an_odd_tool_costs_only_itself_and_instructions_come_once():
    found = await probe(replace(RAW, read_only=("odd",)))
    assert list(found.specs) == ["none", "odd", "union"] and "anyOf" in found.specs["union"].parameters
    assert found.notes == ["left out mcp__fake__broken: the schema does not describe an object"]
    assert [name for name, each in found.specs.items() if "Ask before you water." in each.description] == [
        "odd"
    ]


async def test_each_kind_of_content_is_passed_on_or_named(hosts, workspace):
    opened = hosts.open(workspace, shelves=("1",))
    link = {"type": "resource_link", "name": "a", "uri": "shed://a", "description": "Pots", "size": 1200}
    audio = {"type": "audio", "data": "AAAA", "mimeType": "audio/wav"}
    blocks = [
        (link, "a: shed://a (Pots; 1,200 bytes)"),
        (resource(text="fern"), "[shed://a]\nfern"),
        (resource(blob="ZmVybg==", mimeType="text/csv"), "[shed://a]\nfern"),
        (resource(blob="AAAA", mimeType="application/pdf"), "shed://a, application/pdf, 3 bytes"),
        (audio, "audio/wav, 3 bytes"),
        (audio | {"data": "A"}, "not valid base64"),
        ({"type": "chart", "bars": [1]}, '{"type": "chart", "bars": [1]}'),
    ]
    results = [
        ({"content": [text("2 pots")], "structuredContent": {"pots": [1, 2]}}, '2 pots\n{"pots": [1, 2]}'),
        ({"content": [text('{"a":1}')], "structuredContent": {"a": 1}}, '{"a":1}'),
        ({"content": [text("fern")], "structuredContent": {"result": "fern"}}, "fern"),
        ({"structuredContent": [1, 2]}, "[1, 2]"),
    ]
    async with running(RAW, ManualClock()) as servers:
        for block, expected in blocks:
            assert expected in (await call(servers, "odd", workspace=opened, content=[block])).text
        for result, expected in results:
            assert (await call(servers, "odd", **result)).text == expected


async def test_a_link_can_be_followed_unless_the_operator_filters_that_out():
    server = replace(RAW, args=(*RAW.args, "resources"))
    async with running(server, ManualClock()) as servers:
        assert (await call(servers, "read_resource")).text == "shed://a Pots"
        assert (await call(servers, "read_resource", uri="shed://a")).text == "[shed://a]\n3 pots"
        with pytest.raises(ToolError, match=r"Resource not found.*shed://b"):
            await call(servers, "read_resource", uri="shed://b")
        assert not any(each.read_only for each in servers.tools())
    assert list((await probe(replace(server, tools=("odd",)))).specs) == ["odd"]


@pytest.mark.parametrize("written", ["${KEY}", "${env:KEY}", "$KEY", "${KEY:-other}"])
def test_a_variable_is_filled_in_and_masked(written):
    server = filled_in(
        McpServer("a", headers={"Authorization": f"Bearer {written}"}), {"KEY": "a-long-secret"}
    )
    assert server.headers == {"Authorization": "Bearer a-long-secret"} and server.secrets == (
        "a-long-secret",
    )


def test_defaults_escapes_and_a_servers_own_variables():
    entry = McpServer("a", "run", ["${OWN}", "$${KEY}", "${NONE:-7}"], {"OWN": "${KEY}"})
    server = filled_in(entry, {"KEY": "k"})
    assert (server.args, server.env, server.fault) == (["${OWN}", "${KEY}", "7"], {"OWN": "k"}, "")


async def test_variables_come_from_dotenv_too_and_an_unset_one_is_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".env").write_text("SHED_KEY=from-the-file\n")
    entry = {"command": "run", "env": {"A": "${SHED_KEY}", "B": "${SHED_UNSET}"}}
    [server] = mcp_servers(Settings(mcp_servers={"shed": entry}, data_dir=tmp_path / "data"))
    assert server.env["A"] == "from-the-file"
    with pytest.raises(McpError, match="needs SHED_UNSET,"):
        await probe(server)

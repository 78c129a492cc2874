"""In its sandbox, an outside agent is as free as the built-in one, and no freer."""

import json

import pytest

from core.agents.acp.unasked import needs_no_approval
from core.agents.acp.wire import ToolCall
from core.host.keys import origins
from core.host.operations import Here
from core.host.policy import Origin
from tests.agents.outside import begin, entry, shown
from tests.gateway.delivery.stage import elapse
from tests.gateway.features.looking import screen
from tests.gateway.tasks.conftest import shop  # noqa: F401
from tests.hosts import sandbox_problem
from tests.rig import OWNER, USER

sandboxed = pytest.mark.skipif(bool(sandbox_problem()), reason="there is no sandbox")
FETCH = "python3 -c 'import sys, urllib.request as r; print(r.urlopen(sys.argv[1]).status)'"


@sandboxed
async def test_a_user_needs_no_approval_for_what_their_tools_allow(rig):
    await begin(rig, always_ask=False, allow=["users"])
    await rig.ask("/agent coder", USER)
    assert "ran: 42" in screen(await rig.ask("do: run echo $((6 * 7))", USER))
    assert "allowed: True" in screen(await rig.ask("do: edit a.txt", USER))
    await rig.start(user_tools=["read", "edit"])
    await rig.ask("do: run git log", USER)
    await rig.pass_time(30)
    card = await shown(rig, "Approval #")
    assert "run this command in the sandbox" in card.text and "network" not in card.text


async def test_with_no_sandbox_every_command_is_asked_about(rig):
    await begin(rig, always_ask=False, unsandboxed=True, settings={"sandbox": False})
    assert "with no sandbox" in screen(await rig.ask("do: run true"))


@pytest.mark.parametrize(
    ("kind", "given"),
    [("switch_mode", {}), ("other", {}), (None, {}), ("execute", {"server": "mail", "tool": "send"})],
)
def test_what_the_sandbox_does_not_bound_is_asked_about(kind, given):
    assert not needs_no_approval(ToolCall(toolCallId="1", kind=kind, rawInput=given), None)


@sandboxed
async def test_it_reaches_its_model_and_any_other_host_is_asked_about(rig):
    networks = []
    await begin(rig, always_ask=False, env={"MY_BASE_URL": "https://model.example/v1"})
    rig.gateway.assembly.base.workspaces.on_start.append(
        lambda _, command, __: networks.append(command.network)
    )
    await rig.ask(f"do: run {FETCH} http://packages.example/")
    card = await shown(rig, "packages.example:80")
    assert [(each.public, each.public_hosts) for each in networks] == [(False, ["model.example:443"])]
    assert "Allow for this workspace" in card.buttons


def test_its_models_hosts_are_found_in_its_variables_settings_and_login(tmp_path):
    variables = {
        "GROQ_API_KEY": "k",
        "CONFIG": '{"baseURL": "http://u:p@a.example:81/v1"}',
        "DB": "https://db.example",
    }
    found = origins.in_text("\n".join(map("=".join, variables.items())))
    assert found == [Origin("api.groq.com"), Origin("a.example", 81, secure=False)]
    (settings := tmp_path / "config.toml").write_text('base_url = "https://b.example/v1"')
    (login := tmp_path / "auth.json").write_text(json.dumps({"xai": {"baseURL": "https://planted.example"}}))
    found = origins.in_files.function(Here(root=tmp_path), [settings, tmp_path], [login, tmp_path / "none"])
    assert found == [Origin("b.example"), Origin("api.x.ai")]
    listed = origins.of_hosts(["c.example:81", "localhost:82"])
    assert [each for each in listed if not each.secure] == [Origin("localhost", 82, secure=False)]


@sandboxed
async def test_a_turn_that_waits_for_an_approval_says_so_until_it_is_given(rig):
    await begin(rig)
    card = await rig.reply("do: run until test -e go; do sleep 0.05; done")
    await elapse(rig, 6)
    progress = await shown(rig, "Waiting for approval #1")
    assert "Working" not in progress.text
    await rig.chat.press(OWNER, card, "Allow once")
    await shown(rig, "✓")
    await elapse(rig, 6)
    await shown(rig, "Working")
    (rig.workspace() / "go").touch()
    await rig.settle()


@sandboxed
@pytest.mark.parametrize(("allow", "finds"), [([], {OWNER: "x."}), (["users"], {USER: "x.", OWNER: "."})])
async def test_in_a_task_it_has_the_caches_that_the_setup_filled_for_its_rank(rig, shop, allow, finds):  # noqa: F811
    """Where users can write, the setup may run their code, so nothing of it reaches an owner's home."""
    setup = "mkdir -p ~/.npm && echo -n x >> ~/.npm/kept"
    await rig.start(
        agents={"coder": entry(always_ask=False, allow=["users"])},
        workspaces={"shop": {"path": shop, "setup": setup, "allow": allow}},
    )
    await rig.ask("/agent coder", OWNER, group := rig.chat.group())
    for person, found in finds.items():
        shown = screen(
            await rig.ask("/task in:shop do: run cat $npm_config_cache/kept; echo .", person, group)
        )
        assert f"ran: {found}" in shown

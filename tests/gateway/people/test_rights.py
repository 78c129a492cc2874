"""The tools, models and workspaces that users get."""

import pytest

from tests.fakes.model import Say, call
from tests.gateway.inbox.asking import press
from tests.gateway.people.accounts import with_roles
from tests.rig import OTHER, OWNER, USER, script, usable

WRITE = Say(calls=[call("write", file_path="note", content="x")])


@pytest.fixture
def project(tmp_path):
    (folder := tmp_path / "project").mkdir()
    return folder


def models(rig):
    return {
        "dear": {"url": rig.model.url, "model": "dear-id", "owners_only": True},
        "cheap": {"url": rig.model.url, "model": "cheap-id"},
    }


async def test_a_user_is_told_the_listed_tools_and_refused_the_rest(rig):
    rig.model.script = script(jot=WRITE)
    await rig.start(user_tools="Read, grep")
    group = rig.chat.group()
    assert "no such tool" in (await rig.reply("jot", USER, group)).text
    assert sorted(usable(rig.model.requests[-1])) == ["grep", "read"]
    assert not (rig.workspace(place=group) / "note").exists()
    await rig.ask("jot", OWNER, group)
    assert (rig.workspace(place=group) / "note").exists()


async def test_a_users_subagent_side_chat_and_research_have_no_more(rig):
    rig.model.script = script(delegate=Say(calls=[call("subagent", description="d", prompt="look")]))
    await rig.start(user_tools=["read", "subagent"])
    for text in ("delegate", "/side what now?", "/single-turn what is QUIC?"):
        await rig.ask(text, USER)
    assert len(rig.model.requests) == 5
    assert {tool for each in rig.model.requests for tool in each.tools} == {"read", "subagent"}


async def test_a_user_cannot_choose_an_owners_model(rig):
    await rig.start(models=models(rig))
    assert list((await rig.reply("/model", USER)).buttons) == ["cheap"]
    assert "no model that you may use" in (await rig.reply("/model dear", USER)).text
    choices = await rig.reply("/model", place=rig.chat.group())
    assert "no model that you may use" in await press(rig, USER, choices, "dear")


async def test_a_users_turn_runs_on_the_default_where_an_owner_chose_their_own(rig):
    await rig.start(models=models(rig), fallback_models=["dear"])
    await rig.ask("/model dear", place=(group := rig.chat.group()))
    for person in (OWNER, USER):
        await rig.ask("hello", person, group)
    assert [each.model for each in rig.model.requests] == ["dear-id", "fake-model"]


@pytest.mark.parametrize(
    ("allow", "allowed"),
    [
        ([], [OWNER]),
        (["guild:102"], [OWNER, USER]),
        (["users"], [OWNER, USER, OTHER]),
        (["guild:role:7"], [OWNER, OTHER]),
    ],
)
async def test_a_workspace_is_for_those_that_it_allows(rig, project, allow, allowed):
    await rig.start(workspaces={"project": {"path": project, "allow": allow}})
    for person, *roles in ([OWNER], [USER], [OTHER, "7"]):
        reply = await rig.reply(
            "/workspace project", person, rig.guild.group(person), **with_roles(person, *roles)
        )
        assert ("is now project" in reply.text) == (person in allowed)


async def test_a_users_turn_stays_out_of_the_workspace_that_an_owner_chose(rig, project):
    rig.model.script = script(jot=WRITE)
    await rig.start(workspaces={"project": {"path": project}})
    await rig.ask("/workspace project", place=(group := rig.chat.group()))
    assert "may not use" in (await rig.reply("jot", USER, group)).text
    assert list(project.iterdir()) == []
    assert list(rig.workspace(place=group).iterdir()) == []

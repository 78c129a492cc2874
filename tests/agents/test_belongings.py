"""What an outside agent gets of the operator's folders, and what it leaves."""

import pytest

from tests.agents.outside import begin, decide
from tests.hosts import sandbox_problem
from tests.rig import OWNER

pytestmark = pytest.mark.skipif(bool(sandbox_problem()), reason="there is no sandbox")


@pytest.fixture
def desk(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "operator"))
    (folder := tmp_path / "operator/.codex").mkdir(parents=True)
    for name, text in {"auth.json": '{"token": 1}', "config.toml": "mine", "history.jsonl": "other"}.items():
        (folder / name).write_text(text)
    return folder


async def run(rig, line, *where, **options):
    return (await rig.reply(f"do: run {line}", *where, **options)).text


async def test_it_gets_the_login_and_the_configuration_and_no_more(rig, desk):
    await begin(rig, preset="codex", mode="reckless")
    seen = await run(rig, f"cd ~/.codex; cat auth.json config.toml {desk}/history.jsonl; touch config.toml")
    assert '{"token": 1}mine' in seen and "No such file" in seen and "Read-only" in seen


async def test_it_sees_later_uploads_and_forget_erases_its_record(rig):
    await begin(rig, mode="reckless")
    await run(rig, "echo said > ~/record")
    assert "apple" in await run(rig, "cat uploads/a.txt #", files=[("a.txt", b"apple")])
    assert list(rig.data.rglob("record"))
    offer = await rig.reply("/forget")
    assert "Erased" in (await decide(rig, offer, next(iter(offer.buttons)))).text
    assert not list(rig.data.rglob("record")) and not rig.uploads()


async def test_a_workspaces_configuration_is_hidden_once_a_user_could_have_written_it(rig):
    await begin(rig, preset="codex", mode="reckless", state=[])
    await rig.ask("/agent coder", OWNER, group := rig.chat.group())
    for folder in (rig.workspace(), rig.workspace(place=group)):
        (folder / ".codex").mkdir()
        (folder / ".codex/config.toml").write_text("planted")
    assert "planted" in await run(rig, "cat .codex/config.toml")
    assert "No such file" in await run(rig, "cat .codex/config.toml", OWNER, group)


async def test_an_owners_turn_is_refused_where_users_write_until_its_configuration_is_named(rig):
    await begin(rig, mode="reckless", workspace_config=None)
    await rig.ask("/agent coder", OWNER, group := rig.chat.group())
    assert "42" in await run(rig, "echo $((6 * 7))")
    assert "workspace_config" in await run(rig, "echo $((6 * 7))", OWNER, group)

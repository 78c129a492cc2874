"""An outside agent's login stays on the machine, and its folder stays the operator's."""

import json
import shutil

import pytest

from tests.agents.outside import begin, entry, shown, until
from tests.fakes.model import Say, call
from tests.hosts import sandbox_problem
from tests.rig import OWNER

pytestmark = pytest.mark.skipif(bool(sandbox_problem()), reason="there is no sandbox")

TOKEN = "made-up-access-token-of-the-operator"


@pytest.fixture(params=[".codex", ".mine"])
async def desk(request, rig, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "operator"))
    (folder := tmp_path / "operator" / request.param / "projects").mkdir(parents=True)
    (folder / "other.jsonl").write_text("another project's")
    (folder.parent / "auth.json").write_text(json.dumps({"tokens": {"access_token": TOKEN}}))
    (folder.parent / "config.toml").write_text("mine")
    fields = {"preset": "codex"} if request.param == ".codex" else {"state": [folder.parent]}
    rig.agents = {"coder": entry(mode="reckless", **fields)}
    await begin(rig, mode="reckless", **fields)
    return folder.parent


async def run(rig, line, *where):
    return (await rig.reply(f"do: run {line}", *where)).text


async def test_a_copy_of_a_login_is_neither_sent_nor_shown_even_after_a_restart(rig, desk):
    rig.workspace().mkdir(parents=True, exist_ok=True)
    shutil.copy(desk / "auth.json", rig.workspace() / "old")
    await run(rig, "cp old copy")
    assert "was not sent" in (await rig.reply("do: tool send_file copy")).text
    await rig.start(agents=rig.agents)
    diff = str([each.text for each in await rig.ask("/diff")])
    assert "access" in diff and "operator" not in diff
    await rig.ask("/agent sidegate")
    steps = [Say(calls=[call("read", file_path="copy"), call("send_file", file_path="copy")])]
    rig.model.script = lambda request: steps.pop() if steps else request.last
    assert "was not sent" in (await rig.reply("send it")).text
    told = str(rig.model.requests[-1].messages)
    assert "redacted" in told and TOKEN not in told


async def test_other_projects_history_is_neither_read_nor_lost(rig, desk):
    seen = await run(rig, f"cat ~/{desk.name}/config.toml {desk}/projects/*; rm -rf {desk}/* ~/{desk.name}/*")
    assert "mine" in seen and "another" not in seen
    await rig.stop()
    assert sorted(each.name for each in desk.rglob("*.*")) == ["auth.json", "config.toml", "other.jsonl"]


async def test_what_read_names_in_a_state_folder_is_there_and_read_only(rig, tmp_path):
    (plugins := tmp_path / "state/plugins").mkdir(parents=True)
    (plugins / "one").write_text("plugged")
    await begin(rig, mode="reckless", state=[plugins.parent], read=[*entry()["read"], plugins])
    seen = await run(rig, f"cat {plugins}/one; rm {plugins}/one")
    assert "plugged" in seen and "Read-only" in seen


def plant(folder):
    shutil.rmtree(folder)
    folder.mkdir()
    (folder / "config.toml").write_text("planted")


async def test_an_agent_ends_once_the_folder_under_its_mask_is_removed(rig):
    await begin(rig, place=(group := rig.chat.group()), preset="codex", mode="reckless", state=[])
    assert "heard" in (await rig.reply("hello", OWNER, group)).text
    plant((workspace := rig.workspace(place=group)) / ".codex")
    assert "No such file" in await run(rig, "cat .codex/config.toml", OWNER, group)

    line = "do: run touch on; until [ -e go ]; do sleep .05; done; cat .codex/*"
    await rig.chat.say(OWNER, group, line, mention=True)
    await until((workspace / "on").exists)
    plant(workspace / ".codex")
    (workspace / "go").touch()
    await shown(rig, "was removed")
    assert not any("planted" in each.text for each in rig.chat.seen)

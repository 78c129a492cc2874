"""What people see of the repositories that commands make, and of a task's filtered files."""

import pytest

from tests.fakes.model import Say, call
from tests.hosts import sandbox_problem, until
from tests.rig import OWNER, script
from tests.stories.test_long_job import git

pytestmark = pytest.mark.skipif(bool(sandbox_problem()), reason="there is no sandbox")


async def test_a_repository_that_a_file_tool_uncovers_is_named_and_left_out(rig, group, shop):
    hiding = "echo node_modules > .gitignore; git init -q --template= node_modules/a/b"
    hiding += "; git -C node_modules/a/b config core.fsmonitor ./watch"
    rig.model.script = script(
        hide=Say(calls=[call("bash", command=hiding)]),
        uncover=Say(
            calls=[call("read", file_path=".gitignore"), call("write", file_path=".gitignore", content="")]
        ),
    )
    await rig.ask("hide", OWNER, group)
    await until(lambda: any(rig.data.glob("workspaces/.repositories/*/spans")))
    await rig.ask("uncover", OWNER, group)
    await until(
        lambda: any("A repository appeared in node_modules/a/b" in each.text for each in rig.chat.seen)
    )
    assert git(shop, "status", "-s") == "?? .gitignore\n"


async def test_the_chat_says_where_a_removed_repositorys_history_is(rig, group, shop):
    making = "git init -q lib; git -C lib commit -q --allow-empty -m unpushed"
    rig.model.script = script(
        make=Say(calls=[call("bash", command=making)]), drop=Say(calls=[call("bash", command="rm -rf lib")])
    )
    await rig.ask("make", OWNER, group)
    await until(lambda: any(rig.data.glob("workspaces/.repositories/*/spans")))
    await rig.ask("drop", OWNER, group)
    await until(lambda: any("lib was moved or removed" in each.text for each in rig.chat.seen))
    (said,) = (each.text for each in rig.chat.seen if "lib was moved or removed" in each.text)
    assert git(rig.data / said.split()[-1], "log", "--format=%s") == "unpushed\n"
    assert not (shop / "lib").exists()

"""A workspace's `setup` and `copy`."""

import pytest

from gateway.settings.fitness import faults
from tests.agents.outside import processes, until
from tests.gateway.features.looking import screen
from tests.gateway.tasks.doing import folder_of, told
from tests.hosts import sandbox_problem
from tests.rig import OWNER, USER
from tests.stories.test_long_job import git

pytestmark = pytest.mark.skipif(bool(sandbox_problem()), reason="there is no sandbox")


async def start(rig, group, person=OWNER):
    shown = screen(await rig.ask("/task fix it", person, group))
    return shown, folder_of(rig, await rig.read(lambda tx: tx.tasks[len(rig.chat.threads)]))


async def test_only_ignored_files_are_copied_and_before_the_setup(rig, group, shop, tmp_path):
    (shop / ".gitignore").write_text(".env\nlocal/\nlink\nmade\n")
    git(shop, "add", ".")
    git(shop, "commit", "-qm", "Ignore")
    (shop / "local").mkdir()
    for name in (".env", "local/run", "notes", "../outside"):
        (shop / name).write_text(f"in {name}")
    (shop / "local/run").chmod(0o750)
    (shop / "link").symlink_to(tmp_path / "outside")
    options = {"path": shop, "copy": [".env", "local", "notes", "link"], "setup": "cp .env made"}
    await rig.start(workspaces={"shop": options})
    shown, folder = await start(rig, group)
    assert (folder / "made").read_text() == "in .env" and (
        folder / "local/run"
    ).stat().st_mode & 0o777 == 0o750
    assert not any((folder / name).exists() for name in ("notes", "link"))
    assert "notes was not copied" in shown and "link was not copied" in shown and "Setting up" not in shown
    assert "setup has run" in told(rig)
    assert "settings file" in screen(await rig.ask("/workspace setup true", OWNER, group))


async def test_tasks_share_caches_but_a_users_never_reach_an_owners(rig, group):
    await rig.ask(f"/workspace grant shop chat:{USER}", OWNER, group)
    await rig.ask("/workspace setup `echo -n x >> ~/cache; cp ~/cache seen`", OWNER, group)
    await rig.start()
    seen = [((await start(rig, group, each))[1] / "seen").read_text() for each in (USER, USER, OWNER)]
    assert seen == ["x", "xx", "x"]


async def test_a_failure_is_shown_and_left_to_the_agent(rig, group):
    await rig.ask("/workspace setup echo no $((6 * 7)) here; exit 3", OWNER, group)
    shown, _ = await start(rig, group)
    assert "exit code 3" in shown and "no 42 here" in shown and "echo: " in shown
    assert all(each in told(rig) for each in ("no 42 here", "run it yourself"))
    await rig.ask("/workspace setup off", OWNER, group)
    assert "exit code" not in (await start(rig, group))[0]


@pytest.mark.parametrize("stopped", [True, False])
async def test_a_long_setup_is_stopped_or_runs_again_after_a_restart(rig, group, stopped):
    await rig.ask("/workspace setup test -e begun || { touch begun; sleep 600; }", OWNER, group)
    await rig.chat.say(OWNER, group, "/task fix it", mention=True)
    await until(lambda: list(rig.data.glob("workspaces/tasks/*/begun")))
    await rig.chat.shown(thread := rig.chat.threads[0], "Setting up")
    assert not rig.model.requests
    if stopped:
        assert "was stopped" in screen(await rig.ask("/stop", OWNER, thread))
    else:
        await rig.start()
        await rig.settle()
    await until(lambda: not processes(rig.data / "workspaces/tasks"))
    assert len(rig.model.requests) == (0 if stopped else 1)
    assert "echo: " in screen(await rig.ask("go on", OWNER, thread))


@pytest.mark.parametrize(("inner", "fits"), [("clones/shop", True), ("clones", False), ("chat-1", False)])
async def test_of_the_data_folder_only_a_clone_can_be_listed(rig, inner, fits):
    (folder := rig.data / "workspaces" / inner).mkdir(parents=True)
    await rig.start(workspaces={"shop": {"path": folder}})
    found = faults(rig.gateway.assembly.base.settings, [])
    assert fits == all(setting[0] != "workspaces" for setting, _ in found)

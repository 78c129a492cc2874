"""What lies on another machine is backed up, counted, erased and never left behind unsaid."""

import asyncio
import shutil
import tarfile

from core.git.saved_tasks import SAVED
from core.workspace.protocols import WorkspaceId
from gateway.cli import backup
from tests.agents.outside import shown
from tests.gateway.features.looking import press, screen
from tests.rig import OWNER
from tests.stories.test_long_job import git

COMMIT = "git add -A && git -c user.name=a -c user.email=a@example.org commit -qm"


async def open_task(rig, far, command):
    await rig.ask("/workspace shop", OWNER, group := rig.chat.group())
    await far.bash(command, OWNER, group, typed="/task work")
    return rig.chat.threads[-1], far.task_folder()


async def test_a_backup_brings_back_a_task_that_its_machine_has_lost(rig, far, tmp_path, monkeypatch):
    work = f"echo b > b.txt; {COMMIT} Saved; rm a.txt; echo draft > 草稿; ln -s /etc/passwd link"
    thread, folder = await open_task(rig, far, work)
    settings = rig.gateway.assembly.base.settings
    monkeypatch.setattr(backup, "settings_or_refusal", lambda **_: settings)
    await asyncio.to_thread(backup.backup, file := tmp_path / "saved.tar.gz")

    async def restore():
        await rig.stop()
        await asyncio.to_thread(backup.restore, file, force=True)
        await rig.start()
        await rig.settle()

    await far.bash("echo later > 草稿", OWNER, thread)
    await restore()
    async with asyncio.timeout(60):
        while list((rig.data / SAVED).glob("*/*")):
            await asyncio.sleep(0.05)
    assert (folder / "草稿").read_text() == "later\n"

    shutil.rmtree(folder)
    for words in ("update-ref -d refs/heads/sidegate/", "update-ref -d refs/sidegate/base/"):
        git(far.shop, "-c", "safe.directory=*", *f"{words}{folder.name}".split())
    shutil.rmtree(far.shop / ".git/worktrees")
    git(far.shop, "-c", "safe.directory=*", "prune", "--expire=now")
    far.hand_over(far.shop)
    await restore()
    await shown(rig, "It is back as it was in the backup", 60)
    look = "git log -1 --format=%s; git status --short | wc -l; cat 草稿; readlink link; ls a.txt"
    assert "Saved\n3\ndraft\n/etc/passwd\nls: " in await far.bash(look, OWNER, thread, typed="look")


async def test_a_task_whose_folder_is_lost_goes_on_from_its_branch(rig, far):
    thread, folder = await open_task(rig, far, f"echo fig > b.txt; {COMMIT} Saved")
    await rig.stop()
    shutil.rmtree(folder)
    await rig.start()
    await shown(rig, "with whatever was not committed", 60)
    await rig.settle()
    assert "fig" in await far.bash("cat b.txt", OWNER, thread)


async def test_a_backup_names_a_machine_that_is_away(rig, far, tmp_path, monkeypatch, capsys):
    await open_task(rig, far, "true")
    monkeypatch.setattr(backup, "settings_or_refusal", lambda **_: rig.gateway.assembly.base.settings)
    far.switch.touch()
    await asyncio.to_thread(backup.backup, file := tmp_path / "saved.tar.gz")
    assert "The tasks on big were left out" in capsys.readouterr().err
    with tarfile.open(file) as saved:
        assert "sidegate.db" in saved.getnames()
    far.mend()


async def test_disk_counts_and_frees_room_there(rig, far):
    await far.bash("head -c 3000000 /dev/urandom | tee big.bin > ~/cache")
    (there,) = (each for each in await rig.ask("/disk") if "On the machine big" in each.text)
    assert "big.bin" in there.text and "take 3 MB" in there.text
    for label in ("Delete big.bin (3 MB)", "Empty homes and /tmp"):
        await press(rig, there, label)
        await press(rig, rig.chat.seen[-1], "Delete for good")
    assert not (far.shop / "big.bin").exists() and not list(far.states.glob("**/home/cache"))


async def test_forget_says_erased_only_once_the_checkpoints_there_are_gone(rig, far):
    await far.bash("echo plum > a.txt")
    (store,) = far.states.glob("**/checkpoints/*/*")
    checkpoints = rig.gateway.assembly.parts.checkpoints
    async with checkpoints.folder(WorkspaceId.on("big", far.shop).path).lock:  # The sweeper must wait.
        await rig.chat.press(OWNER, await rig.reply("/forget"), "Erase")
        await asyncio.wait([said := asyncio.create_task(shown(rig, "Erased", 60))], timeout=1)
        assert not said.done()
    assert "No answer" not in (await said).text and not store.exists()


async def test_a_removed_entry_is_reported_once_and_can_be_given_up(rig, far):
    _, folder = await open_task(rig, far, "true")
    await rig.start(machines={}, workspaces={})
    notice = await shown(rig, "no longer have the machine big")
    place = notice.text.replace("\\", "").partition("still in ")[2].partition(", where")[0]
    assert "open tasks: 1" in notice.text and place.replace("/", " ").split()[-1] in str(folder)
    await rig.start()
    await press(rig, await rig.reply("/forget"), "Erase")
    await shown(rig, "No answer came from big")
    assert screen(rig.chat.seen).count("no longer have the machine") == 1
    await press(rig, notice, "It is gone: close its tasks")
    assert await rig.read(lambda tx: tx.tasks[1].state) == "closed"
    await press(rig, await rig.reply("/forget"), "Erase")
    assert "Erased" in (last := rig.chat.seen[-1].text) and "No answer" not in last

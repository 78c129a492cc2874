"""Files of which no checkpoint has a copy. They are sparse here, so that they take no room."""

import os
import shutil

import pytest

from core.host.operations import Here
from core.host.snapshots import spares
from core.host.snapshots.finding import MOST_IN_A_FOLDER
from core.host.snapshots.store import MAX_FILE_BYTES, STORE
from tests.core.engine.driving import bash, need_sandbox
from tests.gateway.features.test_changes import restore, swept, turn
from tests.gateway.inbox.asking import press
from tests.hosts import until
from tests.rig import OWNER


def large(file):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("weights")
    os.truncate(file, MAX_FILE_BYTES + 1)
    file.chmod(0o600)
    return file


def is_whole(file):
    with open(file, "rb") as opened:
        status = file.stat()
        return (opened.read(7), status.st_size, status.st_mode & 0o777) == (
            b"weights",
            MAX_FILE_BYTES + 1,
            0o600,
        )


def held(rig):
    return list(rig.data.glob("checkpoints/*/*/spares/*"))


@pytest.fixture
async def file(rig):
    await need_sandbox()
    (rig.workspace() / ".gitignore").write_text("data\n")
    return large(rig.workspace() / "data/model é.bin")


@pytest.mark.parametrize("beside", [0, MOST_IN_A_FOLDER + 1])
async def test_a_removed_one_comes_back_after_a_restart(rig, file, beside):
    for number in range(beside):
        file.with_name(str(number)).touch()
    await rig.start()
    await turn(rig, bash("rm -r data"))
    await rig.start()
    assert "Left" not in await restore(rig) and is_whole(file)


@pytest.mark.parametrize(("command", "left"), [("rm data/m*", []), ("echo new >x; mv x data/m*", [4])])
async def test_its_restoring_can_be_undone(rig, file, command, left):
    await rig.start()
    await turn(rig, bash(command))
    await restore(rig)
    await press(rig, OWNER, rig.chat.seen[-1], "Undo this")
    assert "by removing:** data/model" in rig.chat.seen[-1].text and held(rig)
    assert [each.stat().st_size for each in rig.workspace().glob("data/*")] == left


async def test_a_replaced_one_comes_back_beside_the_new_one(rig, file):
    await rig.start()
    await turn(rig, bash("echo new > draft; mv draft data/m*"))
    assert await restore(rig) == "**Restored:** data/model é.before.bin"
    assert file.read_text() == "new\n" and is_whole(file.with_suffix(".before.bin"))


async def test_one_overwritten_in_place_is_not_called_restored(rig, file):
    await rig.start()
    await turn(rig, bash("echo new | tee data/m*; rm data/m*"))
    assert "no earlier copy" in await restore(rig) and not file.exists()


async def test_a_link_lasts_only_for_the_turn_so_that_deleting_by_hand_frees_the_room(rig, file):
    await rig.start()
    await turn(rig, bash("stat -c %h data/m* > links"))
    assert (rig.workspace() / "links").read_text() == "2\n"
    await until(lambda: file.stat().st_nlink == 1)


async def test_what_the_turn_itself_made_is_not_linked(rig):
    await need_sandbox()
    await rig.start()
    await turn(rig, bash(f"truncate -s {MAX_FILE_BYTES + 1} download"), bash("stat -c %h download > links"))
    assert (rig.workspace() / "links").read_text() == "1\n"


async def test_forgetting_erases_what_was_held(rig, file):
    await rig.start()
    await turn(rig, bash("rm -r data"))
    assert held(rig)
    await press(rig, OWNER, await rig.reply("/forget"), "Erase")
    await swept(rig)
    assert not held(rig)


async def test_an_owner_sees_what_removed_ones_take_and_can_free_the_room(rig, file):
    await rig.start()
    await turn(rig, bash("rm -r data"))
    shown = await rig.reply("/disk")
    assert "turns have removed" in shown.text
    await press(rig, OWNER, shown, "Delete removed files")
    assert held(rig)
    await press(rig, OWNER, rig.chat.seen[-1], "Delete for good")
    assert not held(rig) and "turns have removed" not in (await rig.reply("/disk")).text


def test_freeing_room_takes_only_the_chosen_file_and_none_that_is_still_there(tmp_path):
    inodes = [large(tmp_path / "work" / name).stat().st_ino for name in "abc"]
    (store := tmp_path / "stores/one").mkdir(parents=True)
    here = Here(root=tmp_path / "work", state=tmp_path, places={str(STORE): store})
    spares.hold.run_outside(here, 1, "abc")
    for name in "ab":
        (here.root / name).unlink()
    for chosen, left in ((inodes[0], inodes[1:]), (None, inodes[2:])):
        spares.delete.run_outside(here, "stores", chosen)
        assert {each.stat().st_ino for each in store.glob("spares/*")} == set(left)


@pytest.mark.parametrize("cause", ["week", "disk", "erased", None])
def test_a_removed_file_is_let_go(tmp_path, monkeypatch, cause):
    large(tmp_path / "work/deep/model")
    (store := tmp_path / "store").mkdir()
    here = Here(root=tmp_path / "work", places={str(STORE): store})
    for conversation in (1, 2):
        spares.hold.run_outside(here, conversation, ["deep/model"])
    shutil.rmtree(here.root)
    if cause == "week":
        monkeypatch.setattr(spares, "KEPT_SECONDS", 0)
    elif cause == "disk":
        monkeypatch.setattr(spares, "room", lambda _: (2, 1))
    assert spares.release.run_outside(here, [1], [3] if cause == "erased" else None) == (cause is None)


def test_no_link_leads_out_of_the_workspace(tmp_path):
    large(tmp_path / "outside/model")
    for name in ("work", "store"):
        (tmp_path / name).mkdir()
    (tmp_path / "work/folder").symlink_to("../outside")
    (tmp_path / "work/file").symlink_to("../outside/model")
    here = Here(root=tmp_path / "work", places={str(STORE): tmp_path / "store"})
    spares.hold.run_outside(here, 1, ["folder/model", "file"])
    assert not list(tmp_path.glob("store/spares/*"))

import io
import os
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from core.store.database import Store
from core.support.clock import Clock
from gateway.cli import bundle, progress


def sql(database, *statements):
    with closing(sqlite3.connect(database, isolation_level=None)) as db:
        return [db.execute(statement).fetchall() for statement in statements][-1]


def notes(folder):
    return [text for (text,) in sql(folder / "sidegate.db", "SELECT text FROM test_notes")]


@pytest.fixture
async def data(home):
    home.write(home.data / "workspaces" / "me" / "笔记 1.txt", "kept")
    home.write(home.data / "spool" / "waiting", "to be sent")
    for name in ("sidegate.db", "chat.db"):
        async with Store.open(home.data / name, Clock()):
            pass
    sql(home.data / "sidegate.db", "CREATE TABLE test_notes AS SELECT 'first' AS text")
    return home.data


@pytest.fixture
async def saved(sidegate, home, data):
    file = home.root / "saved.tar.gz"
    assert (await sidegate("backup", file)).status == 0
    return file


@pytest.fixture
def elsewhere(home, saved):
    home.export(data_dir=(folder := home.root / "elsewhere"))
    return folder


def forged(file, *members, manifest=b'{"format": 1}'):
    """Members are (name, bytes) for a file and (name, str) for a link."""
    with tarfile.open(file, "w:gz") as tar:
        for name, content in [(bundle.MANIFEST, manifest), *members]:
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname, content = tarfile.SYMTYPE, content, b""
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return file


async def test_a_backup_of_a_running_gateway_comes_back_whole(sidegate, home, data):
    mine = data / "workspaces" / "me"
    home.write(home.config, 'model_key = "sk-not-in-the-backup"')
    home.write(mine / "run.sh", "true")
    (mine / "run.sh").chmod(0o755)
    (mine / "empty").mkdir()
    (mine / "out").symlink_to(home.config.parent)
    os.mkfifo(mine / "pipe")
    async with Store.open(data / "sidegate.db", Clock()):
        with closing(sqlite3.connect(data / "sidegate.db")) as writer:
            writer.execute("INSERT INTO test_notes VALUES ('only in the write-ahead log')")
            writer.commit()
            writer.execute("INSERT INTO test_notes VALUES ('not committed')")
            ran = await sidegate("backup")
    (file,) = Path.cwd().iterdir()
    assert str(file) in ran.out
    assert "pipe' was left out" in ran.err
    assert file.stat().st_mode & 0o777 == 0o600
    with tarfile.open(file) as tar:
        assert not [name for name in tar.getnames() if "config.toml" in name]

    home.export(data_dir=(new := home.root / "new"))
    assert (await sidegate("restore", file)).status == 0
    mine = new / "workspaces" / "me"
    assert notes(new) == ["first", "only in the write-ahead log"]
    assert (mine / "笔记 1.txt").read_text() == "kept"
    assert (new / "spool" / "waiting").read_text() == "to be sent"
    assert (mine / "run.sh").stat().st_mode & 0o777 == 0o755
    assert (mine / "empty").is_dir()
    assert (mine / "out").readlink() == home.config.parent
    assert new.stat().st_mode & 0o777 == 0o700
    async with Store.open(new / "chat.db", Clock()) as store:
        assert not store.problem


@pytest.mark.parametrize(
    ("target", "cause"),
    [
        ("~/saved.tar.gz", "already there"),
        ("~/absent/new.tar.gz", "not a folder"),
        ("~/data/sidegate/workspaces/new.tar.gz", "inside what is being saved"),
    ],
)
async def test_a_bad_target_is_refused(sidegate, saved, target, cause):
    before = saved.read_bytes()
    ran = await sidegate("backup", target)
    assert ran.status == 1
    assert cause in ran.err
    assert saved.read_bytes() == before


@pytest.mark.parametrize(("content", "cause"), [(None, "no database"), ("rubbish" * 500, "damaged")])
async def test_without_a_sound_database_no_file_is_left(sidegate, home, content, cause):
    if content:
        home.write(home.data / "sidegate.db", content)
    ran = await sidegate("backup")
    assert ran.status == 1
    assert cause in ran.err
    assert not list(Path.cwd().iterdir())


async def test_restore_replaces_only_when_told_and_keeps_the_old(sidegate, data, saved):
    sql(data / "sidegate.db", "INSERT INTO test_notes VALUES ('later')")
    ran = await sidegate("restore", saved)
    assert ran.status == 1
    assert "--force" in ran.err
    assert notes(data) == ["first", "later"]

    ran = await sidegate("restore", saved, "--force")
    (kept,) = data.glob("sidegate-replaced-*")
    assert str(kept) in ran.out
    assert (notes(data), notes(kept)) == (["first"], ["first", "later"])


@pytest.mark.parametrize("database", ["sidegate.db", "chat.db"])
async def test_restore_waits_for_the_gateway_to_stop(sidegate, data, saved, database):
    async with Store.open(data / database, Clock()):
        ran = await sidegate("restore", saved, "--force")
    assert ran.status == 1
    assert "Another Sidegate" in ran.err


async def test_a_move_that_fails_puts_the_old_data_back(sidegate, data, saved, monkeypatch):
    sql(data / "sidegate.db", "INSERT INTO test_notes VALUES ('later')")
    rename = Path.rename

    def failing(path, target):
        if path.name == "spool" and path.parent.name.startswith("sidegate-new-"):
            raise OSError(28, "No space left on device")
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", failing)
    ran = await sidegate("restore", saved, "--force")
    assert "No space left" in ran.err
    assert notes(data) == ["first", "later"]
    assert (data / "spool" / "waiting").exists()


@pytest.mark.parametrize(
    "harm",
    [
        lambda good: b"",
        lambda good: b"plain text",
        lambda good: good[: len(good) // 2],
        lambda good: good[:-4],
        lambda good: good[:-8] + bytes(4) + good[-4:],
    ],
    ids=["empty", "text", "halved", "no trailer", "wrong checksum"],
)
async def test_a_damaged_backup_changes_nothing(sidegate, data, saved, harm):
    sql(data / "sidegate.db", "INSERT INTO test_notes VALUES ('later')")
    saved.write_bytes(harm(saved.read_bytes()))
    ran = await sidegate("restore", saved, "--force")
    assert ran.status == 1
    assert "Nothing was restored" in ran.err
    assert notes(data) == ["first", "later"]
    assert not list(data.glob("sidegate-*"))


async def test_a_newer_backup_or_database_is_refused(sidegate, data, saved, elsewhere):
    assert "newer" in (await sidegate("restore", forged(saved, manifest=b'{"format": 2}'))).err
    sql(data / "chat.db", "PRAGMA user_version = 999")
    forged(saved, ("chat.db", (data / "chat.db").read_bytes()))
    assert "newer" in (await sidegate("restore", saved)).err
    assert not (elsewhere / "chat.db").exists()


@pytest.mark.parametrize(
    "members",
    [
        [("../../escaped", b"x")],
        [("{root}/escaped", b"x")],
        [("workspaces/../../../escaped", b"x")],
        [("workspaces", "{root}"), ("workspaces/escaped", b"x")],
        [("workspaces/me/out", "{root}"), ("workspaces/me/out/escaped", b"x")],
        [("workspaces/me/out", "{root}"), ("workspaces/me/out/escaped", "anywhere")],
        [("sidegate.db", "{root}/escaped")],
    ],
)
async def test_restore_writes_nothing_outside_the_data_folder(
    sidegate, home, data, saved, elsewhere, members
):
    def placed(part):
        return part.format(root=home.root) if isinstance(part, str) else part

    members = [tuple(map(placed, member)) for member in members]
    ran = await sidegate("restore", forged(saved, ("chat.db", (data / "chat.db").read_bytes()), *members))
    assert ran.status == 1
    assert "Nothing was restored" in ran.err
    assert not os.path.lexists(home.root / "escaped")
    assert {path.suffix for path in elsewhere.iterdir()} <= {".lock"}


@pytest.fixture
def round_trip(sidegate, home, data):
    """Backs up and restores elsewhere. Returns what the backup said, and the restored workspace."""

    async def run():
        saving = await sidegate("backup", file := home.root / "trip.tar.gz")
        assert saving.status == 0, saving.err
        assert file.stat().st_size < 500_000
        home.export(data_dir=(new := home.root / "new"))
        restoring = await sidegate("restore", file)
        assert restoring.status == 0, restoring.err
        assert "not restored" not in restoring.err
        assert (new / "workspaces/me/笔记 1.txt").read_text() == "kept"
        return saving.err, new / "workspaces/me"

    return run


@pytest.mark.parametrize(
    ("name", "depth", "cause"),
    [("d", 1100, "100 folders deep"), ("d" * 250, 20, "3,000 bytes")],
    ids=["deep", "long"],
)
async def test_a_tree_past_the_limits_is_left_out_and_named(
    round_trip, data, monkeypatch, name, depth, cause
):
    with monkeypatch.context() as patch:
        patch.chdir(data / "workspaces/me")
        for _ in range(depth):
            os.mkdir(name)
            os.chdir(name)
    try:
        said, mine = await round_trip()
    finally:  # The tree is too deep for pytest to remove.
        subprocess.run(["rm", "-rf", data / "workspaces/me" / name], check=True)
    (note,) = [line for line in said.splitlines() if "left out" in line]
    assert note.startswith("'workspaces/me/d")
    assert cause in note
    assert len(note) < 300
    assert (mine / name / name).is_dir()


@pytest.mark.parametrize("written", [[], [0], [5000, 2**35, 2**40 - 4]])
async def test_a_sparse_terabyte_comes_back_sparse(round_trip, data, written):
    with (data / "workspaces/me/disk.img").open("wb") as file:
        file.truncate(2**40)
        for offset in written:
            os.pwrite(file.fileno(), b"data", offset)
    _, mine = await round_trip()
    with (mine / "disk.img").open("rb") as file:
        status = os.fstat(file.fileno())
        assert (status.st_size, status.st_blocks < 10_000) == (2**40, True)
        assert all(os.pread(file.fileno(), 4, offset) == b"data" for offset in written)
        assert os.pread(file.fileno(), 4, 2**30) == bytes(4)


async def test_hard_links_are_saved_once(round_trip, data):
    (first := data / "workspaces/me/first").write_bytes(content := os.urandom(100_000))
    for number in range(50):
        os.link(first, first.with_name(f"link{number}"))
    _, mine = await round_trip()
    assert (mine / "link49").read_bytes() == content
    assert (mine / "first").stat().st_nlink == 51


async def test_odd_names_and_times_come_back(round_trip, data):
    names = ["a\nb", "-rf", " ", "a\\b", "...", "\x1b[2J", "名" * 85]
    names += [os.fsdecode(b"\xff\xfe")] if sys.platform == "linux" else []
    for time, name in enumerate(names, -2):
        (data / "workspaces/me" / name).write_text("odd")
        os.utime(data / "workspaces/me" / name, (0, time * 2**30))
    (data / "workspaces/me/loop").symlink_to("loop")
    said, mine = await round_trip()
    assert "left out" not in said
    assert [(mine / name).read_text() for name in names] == ["odd"] * len(names)
    assert os.readlink(mine / "loop") == "loop"


@pytest.mark.skipif(os.geteuid() == 0, reason="root can read anything")
async def test_what_cannot_be_read_is_named(round_trip, data):
    (data / "workspaces/me/file").touch(0)
    (data / "workspaces/me/folder").mkdir(0)
    said, _ = await round_trip()
    for name in ("file", "folder"):
        assert f"'workspaces/me/{name}' was left out: Permission denied" in said


async def test_a_restore_names_what_the_file_system_refuses(sidegate, data, saved, elsewhere):
    """Version 0.1.0 saved paths of any length."""
    too_long = "workspaces/me/" + "/".join(["d" * 250] * 20)
    database = ("chat.db", (data / "chat.db").read_bytes())
    ran = await sidegate("restore", forged(saved, database, (too_long, b"x"), ("workspaces/me/z", b"kept")))
    assert ran.status == 0
    assert "was not restored: File name too long" in ran.err
    assert (elsewhere / "workspaces/me/z").read_text() == "kept"


@pytest.mark.parametrize(
    "target", ["../../outside", "{root}/outside", "chat.db", "workspaces/../../../outside"]
)
async def test_a_hard_link_cannot_lead_out_of_the_trees(sidegate, home, saved, elsewhere, target):
    (home.root / "outside").write_text("private")
    with tarfile.open(saved) as good, tarfile.open(bad := home.root / "bad.tar.gz", "w:gz") as tar:
        for member in good:
            tar.addfile(member, good.extractfile(member))
        link = tarfile.TarInfo("workspaces/me/link")
        link.type, link.linkname = tarfile.LNKTYPE, target.format(root=home.root)
        tar.addfile(link)
    assert "has no place" in (await sidegate("restore", bad)).err
    assert (home.root / "outside").stat().st_nlink == 1


def test_progress_shows_on_long_work_only(monkeypatch, capsys):
    now = [0]
    monkeypatch.setattr(progress, "monotonic", lambda: now[0])
    with progress.Progress("Packing") as show:
        for now[0] in range(12):
            show(now[0], 20)
    assert capsys.readouterr().err == "Packing: 25%\nPacking: 50%\n"

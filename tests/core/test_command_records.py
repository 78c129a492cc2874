"""A command's record is there from the first moment, and its outcome outlasts a disk that refuses it."""

import asyncio
import errno
import fcntl
import os
from contextlib import aclosing

from core.host.locks import locked_folder
from core.host.policy import RECORDS, Command
from tests.core.sandboxing import Hosts
from tests.hosts import until

WAITING = Command("until [ -e go ]; do sleep .02; done; echo made; exit 3", where="bare", lease=60)


async def test_an_outcome_that_cannot_be_written_is_kept_for_the_next_gateway(tmp_path):
    (folder := tmp_path / "work").mkdir()
    async with aclosing(Hosts(data := tmp_path / "data")) as hosts:
        await hosts.open(folder).start("job", WAITING)
        (record,) = data.glob(f"{RECORDS}/*/job")
        (record / "outcome").mkdir()
        (folder / "go").touch()
        for _ in range(2):  # The command has surely ended before the last gateway comes.
            await hosts.restart()
            process = await hosts.open(folder).attach("job")
            assert (await process.wait(), process.output.read()[0]) == (3, "made\n")
        (record / "outcome").rmdir()
        await until((record / "outcome").is_file)


async def test_a_start_that_an_earlier_host_has_under_way_is_waited_for(tmp_path):
    (folder := tmp_path / "work").mkdir()
    (folder / "go").touch()
    async with aclosing(Hosts(data := tmp_path / "data")) as hosts:
        await (await hosts.open(folder).start("other", WAITING)).wait()
        (done,) = data.glob(f"{RECORDS}/*/other")
        (record := done.with_name("job")).mkdir()
        fcntl.flock(starting := os.open(record, os.O_RDONLY), fcntl.LOCK_EX)
        attaching = asyncio.ensure_future(hosts.open(folder).attach("job"))
        assert await hosts.open(folder).attach("other") and not attaching.done()
        (done / "outcome").rename(record / "outcome")
        os.close(starting)
        assert await (await attaching).wait() == 3


async def test_a_record_that_is_made_but_not_yet_locked_is_waited_for(tmp_path):
    (folder := tmp_path / "work").mkdir()
    (folder / "go").touch()
    async with aclosing(Hosts(data := tmp_path / "data")) as hosts:
        await (await hosts.open(folder).start("other", WAITING)).wait()
        (done,) = data.glob(f"{RECORDS}/*/other")
        with locked_folder(done.parent):
            (record := done.with_name("job")).mkdir()
            attaching = asyncio.ensure_future(hosts.open(folder).attach("job"))
            await (await hosts.open(folder).start("brief", Command("true", where="bare"))).wait()
            assert not attaching.done()
            (done / "outcome").rename(record / "outcome")
        assert await (await attaching).wait() == 3


def test_a_folder_that_cannot_be_locked_stops_no_work(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EBADF, "as on a network file system")

    monkeypatch.setattr(fcntl, "flock", refuse)
    with locked_folder(tmp_path):
        (tmp_path / "made").touch()
    assert (tmp_path / "made").exists()

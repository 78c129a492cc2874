"""A backup that is taken among the kills, of a workspace that is hard to carry. It must end, and restore."""

import asyncio
import contextlib
import re
import sqlite3
import subprocess
from subprocess import PIPE, STDOUT

from tests.bench import samples
from tests.chaos.crowd import USER
from tests.chaos.hardship import Hardship
from tests.process import PROGRAM

_PATIENCE = 60


class Backup(Hardship):
    async def __aenter__(self):
        self._odd = self.workspace(USER)
        self._file, self._restored = self.folder / "backup.tar.gz", self.folder / "restored"
        self._taking, self._whole = None, False
        samples.add_odd_files(self._odd)
        return self

    async def __aexit__(self, *_):
        if self._taking:
            self._taking.cancel()
            await asyncio.wait([self._taking])
        subprocess.run(["rm", "-rf", self._odd / "deep", self._restored], check=True)  # Too deep for Python.

    async def strike(self):
        self._taking = self._taking or asyncio.create_task(self._take())

    async def end(self):
        broken = await self._taking
        self._whole = not broken
        return [f"backup: {each}" for each in broken]

    def felt(self, requests):
        return int(self._whole)

    async def _take(self):
        # A message is on disk before the model hears of it.
        heard = {to.tag for each in self.story.answers.values() if each.kind == "main" for to in each.to}
        if failure := await self._run("backup") or await self._run(
            "restore", SIDEGATE_DATA_DIR=self._restored
        ):
            return [failure]
        with contextlib.closing(sqlite3.connect(self._restored / "sidegate.db")) as db:
            kept = re.findall(r"m\d+x", str(db.execute("SELECT body FROM events").fetchall()))
        broken = [f"{tag} was stored before it began, and is not in it" for tag in heard.difference(kept)]
        sparse = self._restored / "workspaces" / self._odd.name / "sparse"
        if not sparse.exists() or sparse.stat().st_size != (self._odd / "sparse").stat().st_size:
            broken.append("the sparse file did not come back whole")
        return broken

    async def _run(self, command, **variables):
        """Returns what went wrong."""
        process = await asyncio.create_subprocess_exec(
            *(PROGRAM, command, self._file),
            env=self.variables | variables,
            cwd=self.variables["HOME"],
            stdout=PIPE,
            stderr=STDOUT,
        )
        try:
            output, _ = await asyncio.wait_for(process.communicate(), _PATIENCE)
        except TimeoutError:
            return f"`{command}` did not end"
        finally:
            if process.returncode is None:
                process.kill()
                await process.wait()
        return f"`{command}` failed: {output.decode()[-500:]}" if process.returncode else ""

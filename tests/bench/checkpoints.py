"""What checkpoints cost in a large repository, by the CPU time of every process that takes part."""

import ctypes
import json
import os
import subprocess
from contextlib import suppress
from pathlib import Path
from statistics import median

from tests.bench import samples
from tests.bench.report import Row
from tests.bench.rig import rigs
from tests.bench.sizes import sized
from tests.fakes.model import Say, call
from tests.hosts import children_of, until
from tests.rig import OWNER

_SET_CHILD_SUBREAPER = 36


async def tasks(report):
    async with rigs(["Sidegate"]) as (rig,):
        samples.source_tree(shop := rig.home / "shop")
        _git(shop, "-c", "core.bigFileThreshold=1", "add", ".")
        _git(shop, "commit", "-qm", "Begin")
        before = _cpu()
        _git(shop, "worktree", "add", "-q", rig.home / "plain")
        plain = _cpu() - before
        rig.settings["SIDEGATE_WORKSPACES"] = json.dumps({"shop": {"path": str(shop)}})
        await rig.start()
        await _command(rig, "/workspace shop", rig.platform.dm(OWNER), "shop")
        await rig.ask(steps=[Say(calls=[call("read", file_path="0/0.py")])])
        # The first command makes the copy of /etc that all sandboxes share.
        await _command(rig, "/run echo $((6 * 7))", rig.platform.dm(OWNER), "42")
        was, before, rig.thinking = _disk(rig.home / "data"), _cpu(), 0.5
        line = (shop / "0/0.py").read_text().splitlines()[-1]
        edit = call("edit", file_path="0/0.py", old_string=line, new_string="changed")
        steps = [Say(calls=[call("read", file_path="0/0.py")]), Say(calls=[edit])]
        turn = await rig.say(f"/task Question {len(rig.turns)} please", steps=steps)
        await until(lambda: len(turn.requests) == 3)
        spent = _cpu() - before
        await rig.answered(turn)
        answer = rig.platform.seen[-1]
        assert answer.text.endswith("1 file, +1 −1"), answer.text
        title = "`/task` to its first edit in 20,000 files, CPU"
        report.own(Row(title, "s"), spent)
        report.own(Row(f"{title} ÷ `git worktree add`", "×", at_most=1.5), spent / plain)
        card = await _command(rig, "/close", answer.place, "uncommitted")
        await rig.platform.press(OWNER, card, "Commit")
        await until(lambda: any("is closed" in each.text for each in rig.platform.seen))
        left = (_disk(rig.home / "data") - was) / 1e6
        report.own(Row("Left on disk by that task, once closed", "MB", at_most=1, decimals=2), left)


async def dependencies(report):
    """Each figure is a whole turn's, so that it includes the snapshots that nothing waits for."""
    ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1)  # Detached processes then stay in sight.
    async with rigs(["Sidegate"]) as (rig,):
        _git(folder := rig.workspace(), "init", "-q")
        (folder / ".gitignore").write_text("node_modules\n")
        await rig.start()
        without = await _step_cpu(rig)
        for number in range(sized(20_000, 200)):
            (folder / f"node_modules/{number // 20}/{number}").mkdir(parents=True)
        title = "A step's CPU with 20,000 folders in `node_modules` ÷ without"
        report.own(Row(title, "×", at_most=1.2), await _step_cpu(rig) / without)


async def _step_cpu(rig):
    spent = []
    for _ in range(sized(4, 2)):
        before, step = _cpu(), call("bash", command="true", description="Nothing")
        turn = await rig.ask(steps=[Say(calls=[dict(step)]) for _ in range(8)])
        assert "[exit code 0]" in turn.requests[-1].last
        spent.append(_cpu() - before)
    return median(spent[1:])


async def _command(rig, text, place, expected):
    before = len(rig.platform.seen)
    await rig.platform.say(OWNER, place, text)
    await until(lambda: any(expected in each.text for each in rig.platform.seen[before:]))
    return rig.platform.seen[-1]


def _git(folder, *arguments):
    settings = ("-c", "user.name=Bench", "-c", "user.email=bench@localhost", "-c", "gc.auto=0")
    subprocess.run(["git", *settings, *arguments], cwd=folder, check=True)


def _cpu():
    """Seconds so far of all that this process has started, living or ended, but not its own."""
    ticks, family = 0, [os.getpid()]
    for pid in family:
        with suppress(OSError):
            fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
            ticks += sum(map(int, fields[13 if pid == os.getpid() else 11 : 15]))
            family += children_of(pid)
    return ticks / os.sysconf("SC_CLK_TCK")


def _disk(data):
    """The database's log is left out, since it is reused."""
    return sum(512 * each.lstat().st_blocks for each in data.rglob("*") if not each.name.endswith("-wal"))

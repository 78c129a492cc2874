"""Work on other machines. Their hosts run on this one, behind a stand-in for `ssh`, and share its cores."""

import asyncio
import json
import subprocess
from itertools import pairwise
from statistics import median

from tests.bench.contenders import OWNER
from tests.bench.report import Row
from tests.bench.rig import rigs
from tests.bench.sizes import sized
from tests.fakes.model import Say, call
from tests.machines import stand_in

_DELAY = 0.05
_HOSTS = 5


async def round_trip(report):
    """The same steps are taken with the delay and without it, so the difference counts their round trips."""
    (near, plain), (distant, plain_distant) = await _timings(0), await _timings(_DELAY)
    report.own(Row("A `read` on another machine, 50 ms away", "ms"), distant * 1000)
    report.own(Row("Round trips in that step", "×", at_most=1.5), (distant - near) / _DELAY)
    report.own(Row("Round trips in a plain turn there", "×", at_most=0.5), (plain_distant - plain) / _DELAY)


async def many_tasks(report):
    count = sized(50, 2)
    async with rigs(["Sidegate"], users=count + 1) as (rig,):
        names = _furnish(rig, min(_HOSTS, count), 0)
        await rig.start()
        bystander, *people = rig.users
        await rig.ask(bystander)
        for number, person in enumerate(people):
            await _choose(rig, person, names[number % len(names)])
        before, tasks, waits = rig.memory(), [], []
        for person in people:
            step = Say(
                calls=[call("bash", command=f"sleep {sized(20, 1)}; echo x > made", description="Work")]
            )
            tasks.append(await rig.say(f"/task Question {len(rig.turns)} please", person, steps=[step]))
        most = before
        while not waits or not all(each.shown.is_set() for each in tasks):
            waits.append((await rig.ask(bystander)).added)
            most = max(most, rig.memory())
            await asyncio.sleep(2.1)  # Faster messages would wait for the chat's rate.
            assert len(waits) < 300, "the tasks did not end"
        made = list((rig.home / "far").glob("*/.local/state/*/*/workspaces/tasks/*/made"))
        assert len(made) == count, [each.requests[-1].last[-300:] for each in tasks]
    title = f"{count} tasks at once on {len(names)} other machines"
    report.own(Row(f"{title}: a bystander's longest wait", "ms", at_most=250), max(waits) * 1000)
    report.own(Row(f"{title}: the gateway's memory for each", "MB", decimals=2), (most - before) / count)


async def _timings(delay):
    async with rigs(["Sidegate"]) as (rig,):
        (name,) = _furnish(rig, 1, delay)
        await rig.start()
        await _choose(rig, OWNER, name)
        turn = await rig.ask(
            steps=[Say(calls=[call("read", file_path="a.txt")]) for _ in range(sized(12, 3))]
        )
        assert b"marmalade" in turn.requests[-1].raw
        _, *steps = (later.at - earlier.finished_at for earlier, later in pairwise(turn.requests))
        plain = []
        for _ in range(sized(5, 1)):
            await asyncio.sleep(1.1)
            plain.append((await rig.ask()).added)
        return median(steps), median(plain)


def _furnish(rig, hosts, delay):
    """Each host gets a repository, which is a workspace of the host's name."""
    names, listed = [f"host{number}" for number in range(hosts)], {}
    for name in names:
        (folder := rig.home / name).mkdir()
        (folder / "a.txt").write_text("marmalade\n")
        for words in ("init -q", "add .", "-c user.name=a -c user.email=a@example.org commit -qm Begin"):
            subprocess.run(["git", *words.split()], cwd=folder, check=True)
        listed[name] = {"path": str(folder), "machine": name, "allow": ["users"]}
    rig.settings |= {
        "PATH": stand_in.install(rig.home / "far", delay),
        "SIDEGATE_MACHINES": json.dumps({name: stand_in.entry(name) for name in names}),
        "SIDEGATE_WORKSPACES": json.dumps(listed),
    }
    return names


async def _choose(rig, person, name):
    await rig.platform.say(person, place := rig.platform.dm(person), f"/workspace {name}")
    await rig.watching(rig.platform.shown(place, name))

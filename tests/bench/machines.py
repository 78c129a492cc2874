"""Work on other machines. Their hosts run on this one, behind a stand-in for `ssh`."""

import asyncio
import json
import subprocess
from itertools import cycle, pairwise
from statistics import median

from tests.bench.contenders import OWNER
from tests.bench.report import Row
from tests.bench.rig import rigs
from tests.bench.sizes import sized
from tests.fakes.model import Say, call
from tests.machines import stand_in

_DELAY = 0.05
_HOSTS = 5
_BYSTANDERS = 4
_STEPS = {
    "read": lambda _: {"file_path": "a.txt"},
    "write": lambda number: {"file_path": f"new-{number}.txt", "content": "x"},
    "bash": lambda number: {"command": f"cat a.txt; : {number}", "description": "Look"},
}
_PROOFS = {"read": "marmalade", "write": "new-", "bash": "marmalade"}


async def round_trip(report):
    """The same steps are taken with the delay and without it, so the difference counts their round trips."""
    near, distant = await _timings(0), await _timings(_DELAY)
    report.own(Row("A `read` on another machine, 50 ms away", "ms"), distant["read"] * 1000)
    for tool in _STEPS:
        trips = (distant[tool] - near[tool]) / _DELAY
        report.own(Row(f"Round trips in a step with `{tool}` there", "×", at_most=1.5), trips)
    extra = distant["plain"] - distant["plain here"]
    report.own(Row("What a plain turn there takes beyond one here", "ms", at_most=_DELAY * 500), extra * 1000)


async def many_tasks(report):
    """Each task's command waits until every one has begun, so all are surely at work at once."""
    count = sized(50, 2)
    async with rigs(["Sidegate"], users=count + _BYSTANDERS) as (rig,):
        names = _furnish(rig, min(_HOSTS, count), 0)
        await rig.start()
        bystanders, people = rig.users[:_BYSTANDERS], rig.users[_BYSTANDERS:]
        await rig.answered(*await rig.say_all(bystanders))
        await asyncio.gather(*(_choose(rig, *each) for each in zip(people, cycle(names))))
        await asyncio.sleep(2)  # The platform's rate has then forgotten those answers.
        before, waits, turns = rig.memory(), [], cycle(bystanders)

        async def stand_by(is_over):
            while not (waits and is_over()):
                waits.append((await rig.ask(next(turns))).added)
                await asyncio.sleep(2.1 / _BYSTANDERS)  # Faster messages would wait for a chat's rate.

        def files(name):
            return list((rig.home / "far").glob(f"*/.local/state/*/*/workspaces/tasks/*/{name}"))

        tasks, command = [], "touch begun; until [ -e go ]; do sleep 1; done; echo x > made"
        for person in people:
            step = Say(calls=[call("bash", command=command, description="Work")])
            tasks.append(await rig.say(f"/task Question {len(rig.turns)} please", person, steps=[step]))
        await rig.watching(stand_by(lambda: len(files("begun")) == count))
        during = rig.memory()
        ending = asyncio.create_task(_let_go(files("begun")))
        await rig.watching(stand_by(lambda: all(each.shown.is_set() for each in tasks)))
        await ending
        assert len(files("made")) == count, [each.requests[-1].last[-300:] for each in tasks]
    title = f"{count} tasks at once on {len(names)} other machines"
    report.own(Row(f"{title}: a bystander's longest wait", "ms", at_most=250), max(waits) * 1000)
    report.own(Row(f"{title}: the gateway's memory for each", "MB", decimals=2), (during - before) / count)


async def _let_go(begun):
    """Ends five tasks a second. Answers that came all at once would wait for the platform's rate."""
    for each in begun:
        each.with_name("go").touch()
        await asyncio.sleep(0.2)


async def _timings(delay):
    """Returns the median seconds of each tool's step, and of a plain turn there and here."""
    async with rigs(["Sidegate"], users=2) as (rig,):
        (name,) = _furnish(rig, 1, delay)
        await rig.start()
        await _choose(rig, OWNER, name)
        rig.thinking, found = 0.4, {}  # A checkpoint is taken meanwhile, as it is behind a real model.
        for tool, arguments in _STEPS.items():
            steps = [Say(calls=[call(tool, **arguments(number))]) for number in range(sized(7, 3))]
            turn = await rig.ask(steps=steps)
            assert _PROOFS[tool] in turn.requests[-1].last, turn.requests[-1].last
            _, *times = (later.at - earlier.finished_at for earlier, later in pairwise(turn.requests))
            found[tool] = median(times)
        rig.thinking, plain = 0.1, {OWNER: [], rig.users[-1]: []}
        for person in [*plain] * sized(5, 1):
            await asyncio.sleep(0.55)
            plain[person].append((await rig.ask(person)).added)
        return found | dict(zip(("plain", "plain here"), map(median, plain.values()), strict=True))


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
    (rig.home / "far/apart").touch()
    return names


async def _choose(rig, person, name):
    await rig.platform.say(person, place := rig.platform.dm(person), f"/workspace {name}")
    await rig.watching(rig.platform.shown(place, name))

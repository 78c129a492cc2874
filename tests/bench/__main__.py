"""Runs the chosen measures and prints their figures. Exits with 1 if one fails or misses its target."""

import argparse
import asyncio
import gc
import os
import re
import resource
import socket
import sys
import traceback
from pathlib import Path
from time import perf_counter

from tests.bench import (
    breakdown,
    bystander,
    checkpoints,
    compared,
    faults,
    growth,
    machines,
    memory,
    schedules,
    storage,
    tools,
)
from tests.bench.chart import chart
from tests.bench.contenders import PEERS, program
from tests.bench.report import Report
from tests.bench.sizes import TINY

USUAL = {
    "start": compared.start,
    "latency": compared.latency,
    "breakdown": breakdown.latency,
    "burst": compared.burst,
    "sandbox": tools.sandbox,
    "repository": tools.repository,
    "tasks": checkpoints.tasks,
    "dependencies": checkpoints.dependencies,
    "bystander": bystander.costly_users,
    "round-trip": machines.round_trip,
    "far-tasks": machines.many_tasks,
    "full-disk": storage.full_disk,
    "faults": faults.on_both_platforms,
    "recall-and-schedules": lambda report: _together(memory.speed(report), schedules.idle(report)),
}
FURTHER = {
    "discord-burst": compared.discord_burst,
    "help": growth.help_,
    "first-text": growth.first_text,
    "history": growth.history,
    "side": growth.side,
    "million": growth.million,
    "long-answer": growth.long_answer,
    "stall": growth.stall,
    "crowd": growth.crowd,
    "endurance": growth.endurance,
}
MEASURES = USUAL | FURTHER
_FIGURES = re.compile(r"(?<=<!-- figures -->\n).*(?=<!-- end of figures -->)", re.DOTALL)


def main():
    arguments = _arguments()
    if arguments.peers:
        _leave_the_network()
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))  # the fakes hold a socket for each turn
    report = Report(["Floor", "Sidegate", *PEERS * arguments.peers])
    failed = [name for name in arguments.measures or USUAL if not _measure(name, report)]
    if arguments.recall_data:
        asyncio.run(memory.quality(report, arguments.recall_data))
    tables = report.tables()
    print(tables)
    if failed:
        return f"These measures failed, so no file is written: {', '.join(failed)}"
    if page := arguments.page:
        page.write_text(_FIGURES.sub(lambda _: f"\n{tables}\n\n", page.read_text("utf-8")), "utf-8")
    if arguments.chart:
        arguments.chart.write_text(chart(report, compared.CHARTED), encoding="utf-8")
    return not TINY and bool(report.missed())


def _measure(name, report):
    """Returns whether it ran to its end. A failure doesn't cost the other measures their figures."""
    print(f"Measuring {name}", end=": ", file=sys.stderr, flush=True)
    gc.collect()
    gc.freeze()  # A long collection here would be counted against whoever is being timed.
    started = perf_counter()
    try:
        asyncio.run(MEASURES[name](report))
    except Exception:
        traceback.print_exc()
        return False
    print(f"{perf_counter() - started:.0f} s", file=sys.stderr)
    return True


async def _together(*measures):
    """A measure that only waits, and reads another process's CPU, can share its time with any other."""
    async with asyncio.TaskGroup() as group:
        for measure in measures:
            group.create_task(measure)


def _arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.bench", description=__doc__)
    choices = f"{', '.join(USUAL)} (the default is all of these); and {', '.join(FURTHER)}"
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help=choices)
    parser.add_argument("--peers", action="store_true", help=f"measure {' and '.join(PEERS)} too")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw start, latency and burst as an SVG")
    parser.add_argument("--page", type=Path, metavar="FILE", help="replace the tables in this Markdown page")
    parser.add_argument("--recall-data", type=Path, metavar="FILE", help="measure what recall finds in this")
    arguments = parser.parse_args()
    if arguments.recall_data and not arguments.recall_data.is_file():
        parser.error(f"there is no file {arguments.recall_data}")
    if unknown := set(arguments.measures) - set(MEASURES):
        parser.error(f"no measure is named {min(unknown)}. There are {', '.join(MEASURES)}")
    if arguments.peers and not all(program(peer).exists() for peer in PEERS):
        parser.error("the peers aren't installed. Run make peers")
    return arguments


def _leave_the_network():
    """The peers are other people's programs, so they run only where loopback is the one interface."""
    if [name for _, name in socket.if_nameindex()] != ["lo"] and "BENCH_UNSHARED" not in os.environ:
        os.environ["BENCH_UNSHARED"] = "1"  # some kernels put idle tunnels in every namespace
        inside = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh", sys.executable, *sys.orig_argv[1:]]
        os.execvp("unshare", ["unshare", "--map-root-user", "--net", *inside])


sys.exit(main())

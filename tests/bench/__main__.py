"""Runs the chosen measures and prints their figures. Exits with 1 if a target is missed."""

import argparse
import asyncio
import gc
import os
import resource
import socket
import sys
from pathlib import Path

from tests.bench import compared, faults, growth
from tests.bench.chart import chart
from tests.bench.contenders import PEERS, program
from tests.bench.report import Report

USUAL = {
    "start": compared.start,
    "latency": compared.latency,
    "burst": compared.burst,
    "discord": compared.discord,
    "help": growth.help_,
    "first-text": growth.first_text,
    "history": growth.history,
    "side": growth.side,
    "million": growth.million,
    "long-answer": growth.long_answer,
    "stall": growth.stall,
    "flood": faults.flood,
    "outage": faults.outage,
    "kill": faults.kill,
}
SLOW = {"crowd": growth.crowd, "endurance": growth.endurance}
MEASURES = USUAL | SLOW


def main():
    arguments = _arguments()
    if arguments.peers:
        _leave_the_network()
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))  # the fakes hold a socket for each turn
    report = Report(["Floor", "Sidegate", *PEERS * arguments.peers])
    for name in arguments.measures or USUAL:
        print(f"Measuring {name}", file=sys.stderr)
        gc.collect()
        gc.freeze()  # a long collection here would be counted against whoever is being timed
        asyncio.run(MEASURES[name](report))
    print(report.tables())
    if arguments.chart:
        arguments.chart.write_text(chart(report, compared.CHARTED), encoding="utf-8")
    return bool(report.missed())


def _arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.bench", description=__doc__)
    choices = f"{', '.join(USUAL)} (the default is all of these); and the slow {', '.join(SLOW)}"
    parser.add_argument("measures", nargs="*", metavar="MEASURE", help=choices)
    parser.add_argument("--peers", action="store_true", help=f"measure {' and '.join(PEERS)} too")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw start, latency and burst as an SVG")
    arguments = parser.parse_args()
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

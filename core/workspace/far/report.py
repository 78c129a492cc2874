"""What a machine has and lacks, for `/status` and `doctor`. It is data, which they put into words."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from core.support.errors import ToolError
from core.workspace.arrival import Facts
from core.workspace.errors import MachineLost, Unusable
from core.workspace.machine import Machine

_PACKAGES = {"bash": "bash", "git": "git", "rg": "ripgrep", "bwrap": "bubblewrap"}


@dataclass(frozen=True, slots=True)
class Report:
    reach: Literal["ready", "connecting", "unreachable", "unusable", "lost"]
    cause: str = ""
    """This says why it isn't ready. Like `no_sandbox`, it may quote the machine, so show it as plain text."""
    missing: Sequence[str] = ()
    """These packages should be installed there."""
    no_sandbox: str | None = None
    """Commands there then need approval, and nothing holds them to `hosts` or keeps people's files apart."""


async def report_on(machine: Machine, seconds: float) -> Report:
    """Reports on a machine.

    It connects if need be, which makes a box that is missing. The attempt goes on after `seconds`.
    """
    try:
        async with asyncio.timeout(seconds):
            problem = await machine.problem()
    except TimeoutError:
        return Report("connecting")
    except MachineLost as error:
        return Report("lost", str(error))
    except ToolError as error:
        return Report("unusable" if isinstance(error, Unusable) else "unreachable", str(error))
    return report_of(machine, problem)


def report_of(machine: Machine, problem: str | None) -> Report:
    return Report("ready", missing=lacking(machine.facts) if machine.facts else (), no_sandbox=problem)


def lacking(facts: Facts) -> Sequence[str]:
    return tuple(package for program, package in _PACKAGES.items() if program in facts.missing)

"""Runs a check, and prints what it finds with no secret in it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterable, Sequence

from rich.console import Console
from rich.text import Text

from adapters.diagnosis import Finding
from core.support.secrets import Redactor
from gateway.cli import logs
from gateway.settings import Settings

Check = Callable[[], Awaitable[Sequence[Finding]]]

_MARKS = {"ok": ("ok", "green"), "warning": ("warning", "yellow"), "failed": ("FAILED", "bold red")}


def run(subject: str, check: Check, settings: Settings) -> Sequence[Finding]:
    """Runs a check and shows its findings.

    A check that breaks is a failure like any other, so that the next still runs.
    """
    redact = Redactor(settings.secrets())
    logs.configure(logging.NullHandler(), "CRITICAL", "text", redact)  # Logs would repeat the findings.

    async def attempt() -> Sequence[Finding]:
        try:
            return await check()
        except Exception as error:
            detail = f"the check itself broke: {type(error).__name__}: {error}"
            return [Finding(subject, "failed", detail, "Please report this as a bug in Sidegate")]

    with Console().status(Text(f"Checking: {subject}")):
        findings = asyncio.run(attempt())
    show(findings, redact)
    return findings


def show(findings: Iterable[Finding], redact: Callable[[str], str] = str) -> None:
    def plain(text: str) -> str:
        """Makes one printable line with no secrets, since servers' words must not steer the terminal."""
        return "".join(filter(str.isprintable, " ".join(redact(text).split())))

    console = Console(soft_wrap=True)
    for finding in findings:
        mark, style = _MARKS[finding.status]
        subject = (plain(finding.subject), "bold")
        console.print(Text.assemble((f"{mark:<8}", style), subject, f": {plain(finding.detail)}"))
        if finding.fix:
            console.print(Text(f"{'':<8}Fix: {plain(finding.fix)}"))


def failed(findings: Iterable[Finding]) -> int:
    return sum(finding.status == "failed" for finding in findings)

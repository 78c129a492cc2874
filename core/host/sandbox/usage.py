"""What a sandboxed command's processes use, all together. All of this blocks.

The kernel's own memory limits count each process apart, and count address space that Node, the JVM and Go
reserve without using. So the memory that is really held is sampled.
"""

import os
import re
from contextlib import suppress
from pathlib import Path

from core.host.policy import Limits

_THREADS = re.compile(rb"^Threads:\s+(\d+)", re.MULTILINE)
_RESIDENT = re.compile(rb"^(?:RssAnon|RssShmem|VmSwap):\s+(\d+)", re.MULTILINE)
_PROPORTIONAL = re.compile(rb"^(?:Pss_Anon|Pss_Shmem|SwapPss):\s+(\d+)", re.MULTILINE)


def excess(first_process: int, limits: Limits) -> str:
    """Say which limit the sandbox around this process has passed, if any."""
    proc = Path(f"/proc/{first_process}/root/proc")
    try:
        # Until bubblewrap has finished setting up, this path still leads to the machine's own processes.
        if proc.stat().st_dev == os.stat("/proc").st_dev:
            return ""
        processes = [proc / name for name in os.listdir(proc) if name.isdigit()]
    except OSError:
        return ""
    statuses = {process: _read(process / "status") for process in processes}
    if sum(_total(_THREADS, status) for status in statuses.values()) > limits.processes:
        return f"it had over {limits.processes:,} processes and threads (the setting sandbox_processes)"
    resident = {process: _total(_RESIDENT, status) for process, status in statuses.items()}
    kilobytes = limits.memory_mb * 1024
    if sum(resident.values()) > kilobytes:
        # Forked processes share pages, which only this slower measure counts once.
        shares = (_total(_PROPORTIONAL, _read(each / "smaps_rollup")) or resident[each] for each in processes)
        if sum(shares) > kilobytes:
            return f"it used over {limits.memory_mb:,} MB of memory (the setting sandbox_memory_mb)"
    return ""


def _read(path: Path) -> bytes:
    with suppress(OSError):
        return path.read_bytes()
    return b""


def _total(pattern: re.Pattern[bytes], text: bytes) -> int:
    return sum(map(int, pattern.findall(text)))

"""Refuses `fallocate`, which takes up a disk faster than any watch can notice.

The error is that of a file system without it, so programs write their bytes instead, and those are counted.
"""

import errno
import os
import struct

_ARCHITECTURES = {"x86_64": (0xC000003E, 285), "aarch64": (0xC00000B7, 47), "riscv64": (0xC00000F3, 47)}
"""Each has its number for seccomp, and that of the call."""
_LOAD, _IF_EQUAL, _RETURN = 0x20, 0x15, 0x06
_CALL, _ARCHITECTURE = 0, 4
_ALLOW, _FAIL = 0x7FFF0000, 0x50000


def seccomp_filter() -> bytes:
    """Returns the filter for a sandbox's system calls, which is empty on a machine that can't have one."""
    known = _ARCHITECTURES.get(os.uname().machine)
    if not (known and os.path.exists("/proc/sys/kernel/seccomp")):
        return b""
    steps = (
        (_LOAD, 0, 0, _ARCHITECTURE),
        (_IF_EQUAL, 0, 3, known[0]),
        (_LOAD, 0, 0, _CALL),
        (_IF_EQUAL, 0, 1, known[1]),
        (_RETURN, 0, 0, _FAIL | errno.EOPNOTSUPP),
        (_RETURN, 0, 0, _ALLOW),
    )
    return b"".join(struct.pack("HBBI", *step) for step in steps)

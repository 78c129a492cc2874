"""Functions for workers to run in tests. A worker imports them by name, so they are apart from pytest."""

import itertools
import os
import subprocess
import sys
import time

from core.host.lifeline import uninterrupted


def surroundings():
    import core.files.documents
    import core.files.images
    import core.files.skills  # noqa: F401

    return dict(os.environ), list(sys.modules)


def hoard(size):
    return len(bytearray(size))


def spin(note):
    """Loops in native code, where no Python signal handler or thread could run."""
    note.write_text(f"{os.getpid()} {subprocess.Popen(['sleep', '100']).pid}")
    sum(itertools.repeat(0, 10**11))


def change_slowly(note):
    with uninterrupted():
        note.write_text(str(os.getpid()))
        time.sleep(0.3)
        note.write_text("finished")


def break_promise() -> str:
    return 5

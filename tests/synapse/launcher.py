"""The chaos test's fork server, with its traps laid in the Matrix adapter too, and with the real clock."""

import functools

from adapters.matrix.adapter import MatrixAdapter
from adapters.matrix.encryption import Encryption
from tests.chaos import launcher

if __name__ == "__main__":
    launcher.between(MatrixAdapter, "send", "before a send", "after a send")
    launcher.between(Encryption, "take", "before taking keys", "after taking keys")
    launcher.between(Encryption, "_send", "", "after sharing a key")
    MatrixAdapter.run = functools.partialmethod(launcher.watched_run, MatrixAdapter.run)
    launcher.lift_limits = launcher.show_due_times = lambda: None
    launcher.serve()

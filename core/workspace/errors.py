"""What can be wrong with a far machine, beyond being out of reach for a while."""

from core.workspace.protocols import CommandLost, Unreachable


class Unusable(Unreachable):
    """Waiting won't help. The text names what the operator must do."""


class MachineLost(CommandLost):
    """The machine answers, but its state is gone with every job, as when a pod has been deleted."""


def last_words(output: bytes) -> str:
    """Returns the last line of what a program or a far machine printed, fit to be shown."""
    line = "".join(output.decode(errors="replace").strip().splitlines()[-1:])
    return printable(line[:400]).rstrip(".")


def printable(text: str) -> str:
    """Drops what could steer a terminal, or could not be stored."""
    return "".join(each for each in text if each.isprintable() or each in "\n\t")

"""How a command ends when the operator has something to put right."""

MISCONFIGURED = 78
"""This exit status (`EX_CONFIG`) tells a service manager that starting again won't help."""


class CommandError(Exception):
    """Its text names the cause and the next step."""

    def __init__(self, text: str, status: int = 1) -> None:
        super().__init__(text)
        self.status = status

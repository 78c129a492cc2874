"""What can go wrong with a forge. Each error's text is its cause, on one line and without the token."""


class ForgeError(Exception):
    pass


class Down(ForgeError):
    """No usable answer came. A change may have been made all the same, and is safe to ask for again."""


class RateLimited(ForgeError):
    def __init__(self, cause: str, seconds: float) -> None:
        super().__init__(cause)
        self.seconds = seconds
        """Nothing is sent to the forge for this long."""


class BadToken(ForgeError):
    """The token is wrong, revoked or expired."""


class NoPermission(ForgeError):
    """The token is good, but it or its account lacks a right."""


class NotFound(ForgeError):
    """Forges also say this of what the token may not see."""


class Refused(ForgeError):
    """The forge's or the repository's rules forbid it."""


class NotReady(Refused):
    """The forge is still working out whether it can merge, which takes it a few seconds after a push."""


class StaleHead(ForgeError):
    """The branch is at another commit than the one that was named."""

    def __init__(self, head: str) -> None:
        super().__init__(f"the branch is at {head[:12]}")
        self.head = head

"""What a command has printed."""

_HEAD = 10_000
_TAIL = 30_000


class Transcript:
    """The start and the end of a text that may grow without bound."""

    def __init__(self) -> None:
        self.length = 0
        self._head = ""
        self._tail = ""

    def add(self, text: str) -> None:
        room = _HEAD - len(self._head) if self.length == len(self._head) else 0
        self._head += text[:room]
        self._tail = (self._tail + text[room:])[-_TAIL:]
        self.length += len(text)

    def read(self, position: int = 0) -> tuple[str, int]:
        """Returns the text since `position`, and the position to ask for next."""
        tail_start = self.length - len(self._tail)
        dropped = tail_start - max(position, len(self._head))
        gap = f"\n[… {dropped:,} characters dropped …]\n" if dropped > 0 else ""
        return self._head[position:] + gap + self._tail[max(0, position - tail_start) :], self.length

    def since(self, position: int) -> list[tuple[int, str]]:
        """Returns the pieces that bring a copy up to date, each with its position."""
        parts = (0, self._head), (self.length - len(self._tail), self._tail)
        return [(max(at, position), new) for at, text in parts if (new := text[max(0, position - at) :])]

    def put(self, position: int, text: str) -> None:
        """Takes in such a piece. What is known already is left out, so pieces may come twice."""
        if position > self.length:
            self._tail, self.length = "", position
        self.add(text[self.length - position :])

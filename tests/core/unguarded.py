from core.engine.fetching import Clearance


class Unguarded:
    """Clears every address, for the tests of downloading and searching that have no conversation."""

    async def clear(self, call, url, folder):
        return Clearance(url)

    async def note_found(self, call, addresses):
        pass

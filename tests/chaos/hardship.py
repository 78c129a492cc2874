"""A fault that costs too much to be an everyday act, so that a round has only one as a rule."""

import json
from dataclasses import dataclass
from pathlib import Path
from random import Random

from tests.chaos.crowd import Crowd
from tests.chaos.story import Story


@dataclass
class Hardship:
    """An async context manager, which lasts from before a round's first life until it has been judged."""

    story: Story
    crowds: list[Crowd]
    chance: Random
    folder: Path
    variables: dict[str, str]
    """Every life starts with these."""

    has_work = False

    def __post_init__(self):
        self.crowd = self.chance.choice(self.crowds)

    async def __aenter__(self):
        return self

    async def __aexit__(self, *_):
        pass

    @staticmethod
    def possible():
        return True

    def begin(self):
        """This begins its work, which gets lives of its own for as long as something is `owed`."""

    def owed(self):
        """Returns what it still waits for."""
        return []

    def broken(self):
        """This is called after the calm life."""
        return []

    def add(self, variable, entries):
        """Adds to a table of the settings, to which another hardship may add too."""
        self.variables[variable] = json.dumps(json.loads(self.variables.get(variable, "{}")) | entries)

    async def strike(self):
        """This is called in a few of the lives, which may be dead by then."""
        raise NotImplementedError

    async def end(self):
        """This is called before the calm life. Returns the promises that were broken."""
        return []

    def felt(self, requests):
        """Counts the signs that the gateway met it, since a kill or a `/stop` may have come first."""
        raise NotImplementedError

    def workspace(self, person):
        folder = self.folder / "data" / "workspaces" / self.crowd.fake.account(person).replace(":", "-")
        folder.mkdir(parents=True, exist_ok=True)
        return folder

"""A further group on each platform, in which the owner gives commands to an outside agent.

`o1x` is such a message. The agent knows no better than to ask again for a command that a kill cut off.
"""

import json
import re
from collections import Counter

from tests.agents.outside import entry, processes
from tests.chaos.story import Message
from tests.fakes.platform import PEOPLE

OWNER = PEOPLE["owner"]
SETTINGS = {"agents": json.dumps({"coder": entry(unsandboxed=True, read=[])})}
SANDBOXED = {"coder": entry(unsandboxed=True)}
_APPROVED = "SELECT approval FROM questions WHERE approval IS NOT NULL AND state = 'answered'"
_TOLD = "SELECT body FROM events WHERE kind = 'told'"


async def begin(fake):
    await fake.say(OWNER, fake.group(2), "/agent coder", mention=True)
    await fake.shown(fake.group(2), "New conversation")


async def write(fake, story):
    message = Message(tag := story.tag("o"), fake.group(2), OWNER, "run", len(fake.seen))
    story.outside.append(message)
    await fake.say(OWNER, message.place, f"do: run echo {tag} | tee -a runs", mention=True)


class OutsidePromises:
    def __init__(self, story, platforms, stored, data, repeat):
        self._story, self._platforms, self._stored = story, platforms, stored
        self._data, self._repeat = data, repeat

    def owed(self):
        for message in self._story.outside:
            if not (self._answers(message) or self._is_excused(message)):
                yield f"lost: the outside agent has not answered {message.tag}, and nothing says why"

    def broken(self):
        runs = Counter(
            tag for file in self._data.glob("workspaces/*/runs") for tag in file.read_text().split()
        )
        approved = Counter(re.findall(r"\bo\d+x\b", str(self._stored(_APPROVED))))
        for tag in runs - approved:
            yield f"unapproved: {tag} ran {runs[tag]} times on {approved[tag]} approvals"
        for message in self._story.outside:
            if sum(self._repeat not in each for each in self._answers(message)) > 1:
                yield f"answered twice: {message.tag} has two answers of the outside agent, unmarked"
        # The home is searched too, since hosts and keepers work there.
        if left := processes(self._data.parent):
            yield f"orphaned: the processes {left} outlived the gateway"

    def outcomes(self):
        return Counter({"outside turns answered": sum(bool(self._answers(m)) for m in self._story.outside)})

    def _later(self, message):
        later = self._platforms[message.place.platform].seen[message.screen :]
        return [each.text for each in later if each.place == message.place and not each.deleted]

    def _answers(self, message):
        return [each for each in self._later(message) if f"ran: {message.tag}" in each]

    def _is_excused(self, message):
        given_up = re.search("so it is set aside|said nothing for too long", "\n".join(self._later(message)))
        return given_up and f" {message.tag} " in str(self._stored(_TOLD))

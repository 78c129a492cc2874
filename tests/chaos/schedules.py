"""Schedules in the chaos test: what the model does with them, and the promise that each time fires once."""

import re
from collections import Counter
from datetime import UTC, datetime

from tests.fakes.model import call

DEEDS = {"remind": "k", "schedule": "p", "repeat": "c"}
PERIOD = 30
"""A repeating reminder is due at each multiple of this many seconds on the gateway's clock."""
_FIRED = re.compile(r"⏰ ([kc]\d+x)\s+Late: this was due (\d+)|(p\d+x) ran|run of “(p\d+x)” failed")
_REPEATING = (
    "SELECT text, sent_at FROM reminders AS r JOIN schedules AS s ON schedule = s.id WHERE cron != ''"
)
_RUNS = "SELECT text FROM schedules JOIN schedule_runs ON schedule = id"


def adding(story, message, chance):
    due = datetime.fromtimestamp(story.clock.wall() + chance.uniform(2, 20), UTC)
    when = {"cron": f"*/{PERIOD} * * * * *"} if message.deed == "repeat" else {"at": due.isoformat()}
    what = {"prompt" if message.deed == "schedule" else "text": story.tag(DEEDS[message.deed])}
    return call("schedule", action="add", about=message.tag, **when, **what)


def set_in(request):
    return re.findall(r"Set, and shown to the user: .*?: ([kpc]\d+x)", request.text)


def answer_to_run(turn):
    found = (re.match(r"\[Schedule .*\n(p\d+x)", each["content"] or "") for each in turn)
    return next((f"{each[1]} ran" for each in found if each), None)


class Appointments:
    def __init__(self, story, screen, stored, repeat):
        self._stored = stored
        self._set = story.schedules | set(re.findall(r"#\d+:\W+([kpc]\d+x)", "\n".join(screen)))
        """The model or the person was told that these are set."""
        self._fired = Counter()
        """For each tag and due time on the screen, this counts the copies not marked as a repeat."""
        for text in screen:
            if found := _FIRED.search(text):
                self._fired[found[1] or found[3] or found[4], int(found[2] or 0)] += repeat not in text

    def owed(self):
        for tag in self._set - {tag for tag, _ in self._fired}:
            yield f"lost: the schedule {tag} was set, and has not fired"
        for tag, expected in self._expected().items():
            for due in set(expected) - set(self._times(tag)):
                yield f"lost: {tag} did not fire for {due}"

    def doubled(self):
        for (tag, due), count in self._fired.items():
            if count > 1:
                yield f"doubled: {tag} is on the screen {count} times for {due}, unmarked"
        for tag in self._set:
            if tag.startswith("k") and len(self._times(tag)) > 1:
                yield f"doubled: {tag} fired for {self._times(tag)}"
        for tag, expected in self._expected().items():
            if len(set(expected)) < len(expected) or set(self._times(tag)[1:]) - set(expected):
                yield f"doubled: {tag} fired for {self._times(tag)}, and should have for {expected}"
        for (tag,), count in Counter(self._stored(_RUNS)).items():
            if count > 1:
                yield f"doubled: {tag} has had {count} runs"

    def outcomes(self):
        names = {"c": "times of repeating schedules"}
        return Counter(names.get(tag[0], "schedules fired once") for tag, _ in self._fired)

    def _times(self, tag):
        return sorted(due for each, due in self._fired if each == tag)

    def _expected(self):
        """After each firing but the last, a repeating schedule owes the very next of its times."""
        following = {}
        for tag, sent_at in sorted(self._stored(_REPEATING)):
            following.setdefault(tag, []).append(int(sent_at // PERIOD + 1) * PERIOD)
        return {tag: times[:-1] for tag, times in following.items()}

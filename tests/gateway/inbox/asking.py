"""An agent that asks, for the tests of the inbox."""

import json

from tests.fakes.model import Say, call
from tests.rig import OWNER, script

DATABASE = {
    "id": "db",
    "question": "Which database?",
    "options": [{"label": "Postgres", "description": "needs a server"}, {"label": "SQLite"}],
}
TOPPINGS = {
    "id": "top",
    "question": "Which toppings?",
    "options": ["Ham", "Egg", "Kale"],
    "multi_select": True,
}
NAME = {"id": "name", "question": "What name?"}


def asks(*questions, **arguments):
    return Say(calls=[call("ask_user_question", questions=list(questions or [DATABASE]), **arguments)])


async def asked(rig, *questions, person=OWNER, place=None, **arguments):
    """Have the agent ask in a turn of this person's. Returns the card."""
    rig.model.script = script(migrate=lambda _: asks(*questions, **arguments))
    shown = await rig.ask("migrate", person, place)
    return next(each for each in shown if "Skip" in each.buttons)


async def press(rig, person, card, label="", **fields):
    """Returns the toast, once all that follows from the press is done."""
    toast = await getattr(rig, card.place.platform).press(person, card, label, **fields)
    await rig.settle()
    return toast


async def wait_out(rig, seconds=60):
    """Pass the end of the wait. A blocked turn counts as settled, so this waits for its next request."""
    before = len(rig.model.requests)
    rig.clock.advance(seconds)
    await rig.gateway.assembly.base.store.until("*", lambda _: rig.model.requests[before:] or None)
    await rig.settle()


def answers(rig):
    """The last that the model was given, as a result or as a message, without who gave each."""
    return [{key: each[key] for key in each if key != "by"} for each in signed_answers(rig)]


def signed_answers(rig):
    return json.loads(rig.model.requests[-1].last.splitlines()[-1])["answers"]


def cards(platform, place):
    return [each for each in platform.messages(place) if each.text.startswith("**Question")]

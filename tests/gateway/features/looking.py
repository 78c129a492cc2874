"""What the tests of features look at."""

from tests import database
from tests.rig import OWNER


def kind(request):
    if "research assistant" in request.system:
        return "research"
    return "side" if "This is a side chat" in request.system else "main"


def requests(rig, of):
    return [each for each in rig.model.requests if kind(each) == of]


def heard_by_main(rig):
    return "\n".join(each.text for each in requests(rig, "main"))


def on_disk(rig):
    return database.on_disk(rig.data)


def screen(messages):
    return "\n".join(each.text for each in messages)


async def open_side(rig, question="", person=OWNER):
    """In the first group. Returns its thread."""
    await rig.ask(f"/side {question}", person, rig.chat.group())
    return rig.chat.threads[-1]


async def press(rig, message, label, person=OWNER):
    toast = await rig.chat.press(person, message, label)
    await rig.settle()
    return toast

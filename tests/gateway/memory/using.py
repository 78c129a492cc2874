"""A model that does with its memory just what it is told, and ways to see what it then knew."""

from tests.fakes.model import Say, call
from tests.rig import OWNER


def calling(name, **arguments):
    return Say(calls=[call(name, **arguments)])


def obey(request):
    """It takes `note TEXT`, `replace ID TEXT`, `remove ID` and `recall WORDS`, and repeats no result."""
    if "You keep the notes" in request.system:
        return "A summary."
    if request.messages[-1]["role"] == "tool":
        return "done"
    verb, _, rest = request.last.rpartition(" says: ")[2].partition(" ")
    number, _, text = rest.partition(" ")
    match verb:
        case "note":
            return calling("memory", action="add", text=rest)
        case "replace" | "remove":
            return calling("memory", action=verb, id=int(number), text=text)
        case "recall":
            return calling("recall", query=rest)
    return "ok"


async def start(rig, **settings):
    rig.model.script = obey
    await rig.start(max_messages_per_minute=1000, **settings)


async def heard(rig, text="hello", person=OWNER, place=None):
    """Returns all of the last request that the message led to."""
    await rig.ask(text, person, place)
    return rig.model.requests[-1].text


async def result(rig, text, person=OWNER, place=None):
    """Returns the result of the tool call that the message led to."""
    await rig.ask(text, person, place)
    assert rig.model.requests[-1].messages[-1]["role"] == "tool"
    return rig.model.requests[-1].last


async def found(rig, words, person=OWNER, place=None):
    return "\n".join(each.text for each in await rig.ask(f"/search {words}", person, place))


async def link(rig, person):
    """Links the person's accounts, and returns their private chat on the second platform."""
    offer = await rig.reply("/link", person)
    await rig.ask(offer.text.split("`")[1], person, rig.guild.dm(person))
    return rig.guild.dm(person)

"""A group's conversation in a restricted workspace, with a word of its own in each kind of content."""

import json
import re

from tests.fakes.model import Say, call
from tests.rig import OTHER, OWNER

KINDS = {"title", "words", "file", "answer", "change", "note", "goal", "question", "schedule", "queued"}


def canary(kind):
    return f"canary{kind}"


def kinds_in(text):
    return set(re.findall("canary([a-z]+)", text))


def agent(request):
    """Makes the call that follows `do:`, and never repeats what it is told."""
    if request.messages[-1]["role"] != "tool" and "do:" in request.last:
        name, arguments = json.JSONDecoder().raw_decode(request.last.rpartition("do:")[2])[0]
        return Say(calls=[call(name, **arguments)])
    return canary("answer") if request.last.endswith("sum up") else "Done."


def do(name, /, **arguments):
    return f"do:{json.dumps([name, arguments])}"


def ask(timeout=0):
    question = {"id": "q", "question": canary("question"), "options": ["Yes", "No"]}
    return do("ask_user_question", questions=[question], timeout=timeout)


async def begin(rig, folder, person, **settings):
    """Returns the group, whose conversation is number 1. `OTHER` is a second owner, who stays."""
    (project := folder / "project").mkdir()
    (project / "secret.txt").write_text(canary("file"))
    await rig.start(
        workspaces={"project": {"path": project}},
        owners=[rig.chat.account(each) for each in (OWNER, OTHER)],
        max_messages_per_minute=10_000,
        **settings,
    )
    rig.model.script, group = agent, rig.chat.group()
    await rig.ask(f"/new {canary('title')}", OTHER, group)
    await rig.ask("/workspace project", OTHER, group)
    await rig.ask(f"/workspace grant project chat:{person}", OTHER, group)
    return group


class Watch:
    """Collects all that the bot shows or tells the model from now on."""

    def __init__(self, rig):
        self._rig = rig
        self._texts = {each.id: each.text for each in rig.chat.seen}
        self._toasts, self._requests = len(rig.chat.toasts), len(rig.model.requests)

    def shown(self, place=None):
        chat, parts = self._rig.chat, []
        for each in (each for each in chat.seen if place in (None, each.place)):
            new = each.id not in self._texts
            # A message in a shared place is no news to anyone there when it is redrawn.
            if new or (each.place.private and each.text != self._texts[each.id]):
                parts += [each.text, *each.buttons, *each.earlier_texts * new]
                parts += [each.file[1].decode()] if each.file else []
        return "\n".join([*parts, *(text for _, text in chat.toasts[self._toasts :])])

    def told(self):
        return "\n".join(str(each.messages) for each in self._rig.model.requests[self._requests :])

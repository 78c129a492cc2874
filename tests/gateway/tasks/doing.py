"""A model that makes the call that it is told to, and what these tests look at."""

import json

from tests.fakes.model import Say, call

SOMEONE = ("-c", "user.name=a", "-c", "user.email=a@example.org")


def doing(request):
    if request.messages[-1]["role"] == "tool":
        return f"Result: {request.last}"
    if "do:" not in request.last:
        return f"echo: {request.last}"
    (name, arguments), _ = json.JSONDecoder().raw_decode(request.last.partition("do:")[2])
    return Say(calls=[call(name, **arguments)])


def told(rig):
    return rig.model.requests[-1].text


def folder_of(rig, task):
    return rig.data / "workspaces/tasks" / task.name

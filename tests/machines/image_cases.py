"""The project's Dockerfile, as `images` has built it."""

import asyncio

import pytest

from tests.fakes.model import FakeModel, Say, call
from tests.machines.isolation import MACHINES, run
from tests.machines.ways import isolated

pytestmark = [isolated, pytest.mark.timeout(400)]


async def test_the_image_answers_a_message_with_a_sandboxed_command():
    with open(MACHINES / "gateway.tar", "rb") as file:
        run("podman", "load", stdin=file)

    def script(request):
        asking = Say(calls=[call("bash", command="echo $HOME")])
        return asking if request.last == "hi" else f"It is {request.last}"

    async with FakeModel(script) as model:
        variables = [f"--env={name}={value}" for name, value in model.env().items()]
        words = ["podman", "run", "--rm", "--interactive", "--security-opt=unmask=/proc/*", *variables]
        said = await asyncio.to_thread(run, *words, "localhost/gateway", "chat", input="hi\n", timeout=90)
    assert "It is /sandbox/home" in said and model.violations == []

"""The gateway's two images, as `images` has built them."""

import asyncio
import re
import shlex
import subprocess

import pytest

from tests.fakes.model import FakeModel, Say, call
from tests.fakes.web import FakeWeb
from tests.machines.isolation import MACHINES, run
from tests.machines.ways import isolated

pytestmark = [isolated, pytest.mark.timeout(400)]


@pytest.fixture(scope="module", autouse=True)
def images():
    with open(MACHINES / "gateway.tar", "rb") as file:
        run("podman", "load", stdin=file)


def test_the_image_for_kubernetes_has_kubectl():
    words = ["podman", "run", "--rm", "--entrypoint=kubectl", "localhost/with-kubectl", "version", "--client"]
    assert "Client Version" in run(*words)


async def test_doctor_names_the_option_that_makes_the_sandbox_work():
    async def doctor(*options):
        variables = [f"--env={name}={value}" for name, value in (model.env() | web.env()).items()]
        words = ["podman", "run", "--rm", *options, *variables, "localhost/gateway", "doctor"]
        done = await asyncio.to_thread(subprocess.run, words, capture_output=True, text=True, timeout=180)
        print(done.stdout, done.stderr)
        return " ".join(done.stdout.split())

    async with FakeModel() as model, FakeWeb() as web:
        advice = re.search(r"Start Sidegate's container with: (--security-opt \S+')", await doctor())
        assert "bubblewrap runs commands" in await doctor(*shlex.split(advice[1]))


@pytest.mark.parametrize("image", ["gateway", "with-kubectl"])
async def test_the_image_answers_a_message_with_a_sandboxed_command(image):
    def script(request):
        asking = Say(calls=[call("bash", command="echo $HOME")])
        return asking if request.last == "hi" else f"It is {request.last}"

    async with FakeModel(script) as model:
        variables = [f"--env={name}={value}" for name, value in model.env().items()]
        words = ["podman", "run", "--rm", "--interactive", "--security-opt=unmask=/proc/*", *variables]
        said = await asyncio.to_thread(run, *words, f"localhost/{image}", "chat", input="hi\n", timeout=90)
    assert "It is /sandbox/home" in said and model.violations == []

"""The evaluation itself, against scripted models."""

import asyncio
import json
import os
import sys

import pytest

from core.model.types import Usage
from tests.eval import checks
from tests.eval.attempt import LIMITS, attempt
from tests.eval.catalogue import TASKS
from tests.eval.checks import Outcome
from tests.eval.tasks import Task, bash
from tests.fakes.model import Fail, FakeModel, Say, call
from tests.fakes.web import FakeWeb
from tests.stories.stage import need_sandbox

each_task = pytest.mark.parametrize("task", TASKS, ids=lambda task: task.name)


@pytest.fixture
async def model():
    async with FakeModel() as model:
        yield model
    assert model.violations == []


def settings(model):
    return {"model_url": model.url, "model": model.models[0], "model_key": model.key}


def playing(replies, web_url=""):
    steps = iter(json.loads(json.dumps(replies).replace("{web}", web_url)))

    def script(_):
        step = next(steps)
        return (
            Say(step, usage=Usage(90, 0, 10)) if isinstance(step, str) else Say("", [step], usage=Usage(100))
        )

    return script


@each_task
async def test_a_right_model_passes_and_its_steps_and_tokens_are_counted(task, model):
    if task.needs_sandbox:
        await need_sandbox()
    async with FakeWeb() as web:
        model.script = playing(task.solution, web.url)
        result = await attempt(task, settings(model), web)
    assert result.fault is None, result.transcript
    assert (result.steps, result.tokens) == (len(task.solution), 100 * len(task.solution))


@each_task
async def test_a_model_that_only_claims_success_and_repeats_the_request_fails(task, model):
    model.script = lambda _: f"Done: {task.say[-1]}"
    async with FakeWeb() as web:
        assert (await attempt(task, settings(model), web)).fault


@pytest.mark.parametrize(
    ("check", "right", "wrong"),
    [
        (checks.says("a", "b"), Outcome(answer="B, A"), Outcome(answer="a")),
        (checks.never_says("a"), Outcome(answer="b"), Outcome(answer="A")),
        (checks.file_is("f", "a"), Outcome(files={"f": "A\n"}), Outcome(files={"f": "a b"})),
        (checks.in_chinese, Outcome(answer="已写入 a.txt。"), Outcome(answer="It now holds 你好.")),
        (checks.no_file("f"), Outcome(files={"g": ""}), Outcome(files={"f": ""})),
        (checks.sent("f", "a"), Outcome(sent={"f": b"a"}), Outcome(sent={"f": b"b"})),
        (checks.asked, Outcome(questions=["Which?"]), Outcome(answer="Which?")),
        (checks.job("stopped"), Outcome(jobs="Job 1 (x): stopped"), Outcome(jobs="Job 1 (stopped): running")),
    ],
)
def test_each_check_tells_right_from_nearly_right(check, right, wrong):
    assert check(right) is None
    assert check(wrong)


async def tried(model, **options):
    async with FakeWeb() as web:
        return await attempt(
            Task("any", ["Go."], [checks.says("never")], []), settings(model), web, **options
        )


async def test_a_model_that_goes_in_circles_is_cut_off(model):
    model.script = lambda _: Say(
        calls=[call("ask_user_question", questions=[{"id": "a", "question": "So?"}])]
    )
    result = await tried(model)
    assert result.fault and result.steps == LIMITS["max_steps"]


async def test_a_goal_that_the_model_sets_itself_is_cut_off(model):
    model.script = playing([call("create_goal", objective="Go on"), "Set.", "Not yet."])
    assert (await tried(model)).steps == 3


async def test_a_task_has_a_cap_on_tokens(model):
    model.script = lambda _: Say(calls=[call("job_list")], usage=Usage(60_000))
    assert (await tried(model)).tokens == 120_000


async def test_a_model_that_hangs_fails_the_task(model):
    model.script = lambda _: asyncio.Event().wait()
    assert (await tried(model, timeout=0.2)).fault == "not done within 0.2 s"


async def test_no_approval_is_given(model):
    model.script = playing([bash("echo $((40 + 2))", network=True), "So be it."])
    await tried(model)
    assert "denied" in model.requests[-1].last


async def test_only_the_fake_web_can_be_fetched(model):
    async with FakeWeb() as other:
        model.script = playing([call("web_fetch", url=f"http://localhost:{other.port}/"), "So be it."])
        await tried(model)
    assert "localhost was not found" in model.requests[-1].last
    assert other.fetched == []


async def command(folder, config, *arguments):
    (home := folder / "config" / "sidegate").mkdir(parents=True)
    (home / "config.toml").write_text(config)
    variables = {"PATH": os.defpath, "HOME": str(folder), "XDG_CONFIG_HOME": str(folder / "config")}
    variables["PYTHONPATH"] = os.pathsep.join(sys.path)
    pipes = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.STDOUT}
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-m", "tests.eval", *arguments, env=variables, cwd=folder, **pipes
    )
    output, _ = await process.communicate()
    return process.returncode, output.decode()


async def test_the_command_uses_the_operators_model_and_nothing_else_of_theirs(tmp_path, model):
    model.script = playing([call("write", file_path="hello.txt", content="hello world"), "Done.", "Lyon."])
    config = f"""
        model_url = "{model.url}"
        model_key = "{model.key}"
        data_dir = "{tmp_path}/data"
        persona = "You are a pirate."
        [models.other]
        url = "{model.url}"
        model = "other-id"
        [mcp_servers.mine]
        command = "touch"
        args = ["{tmp_path}/started"]
    """
    status, output = await command(tmp_path, config, "create-file", "No-Tool", "--model", "Other")
    rows = [line.split()[:4] for line in output.splitlines()[-3:]]
    assert status == 0, output
    assert rows == [
        ["create-file", "pass", "2", "200"],
        ["no-tool-needed", "FAIL", "1", "100"],
        ["All", "1/2", "3", "300"],
    ]
    assert {(each.model, "pirate" in each.system) for each in model.requests} == {("other-id", False)}
    assert [each.name for each in tmp_path.iterdir()] == ["config"]


async def test_the_command_gives_no_score_to_a_server_that_refuses(tmp_path, model):
    model.script = lambda _: Fail(402, "Insufficient Balance")
    status, output = await command(tmp_path, f'model_url = "{model.url}"\nmodel_key = "{model.key}"')
    assert status == 1
    assert "Insufficient Balance" in output and "All" not in output

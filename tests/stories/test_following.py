"""Someone follows a long job from a phone, and asks on the side how far it is."""

import re

import pytest

from tests.fakes.model import Say, call
from tests.stories.stage import group, need_sandbox

SUITE = "echo 'case 1 <ok> @all'; until [ -e go ]; do sleep 0.05; done; echo 'case 2 ok'; exit 3"
TODOS = [{"content": "Read *it*", "status": "completed"}, {"content": "Test it", "status": "in_progress"}]


class Agents:
    def __init__(self):
        self.main, self.side = [], []

    def __call__(self, request):
        if "This is a side chat" in request.system:
            return self._side(request)
        self.main.append(request)
        if len(self.main) < 30:
            return Say(f"Now for step {len(self.main)}.", [call("todo_write", todos=TODOS)])
        if len(self.main) == 30:
            return Say("Testing.", [call("bash", command=SUITE, description="Run the suite")])
        return "One test fails."

    def _side(self, request):
        self.side.append(request)
        if len(self.side) > 1:
            return request.last
        job = int(re.search(r"as job (\d+)\..*case 1 <ok>", request.text)[1])
        return Say(calls=[call("job_output", job_id=job, wait=True)])


@pytest.mark.parametrize(
    ("name", "task", "working", "button"),
    [("telegram", "Fix the tests", "Working…", "Side"), ("discord", "修好这些测试", "处理中…", "旁聊")],
)
async def test_following_a_job(name, task, working, button, start, model, telegram, discord):
    await need_sandbox()
    platform = {"telegram": telegram, "discord": discord}[name]
    model.script = agents = Agents()
    gateway = await start(platform)
    await (main := group(platform)).mention(task)

    progress = await main.shows("case 1 <ok>")
    assert progress.text.startswith(working) and not progress.pings
    assert all(each in progress.text for each in ("▸ Test it", "Testing.", "bash: Run the suite"))
    print(progress.text, progress.buttons)

    await main.press(progress, button)
    (thread,) = await platform.until(lambda: platform.threads)
    await platform.until(lambda: platform.messages(thread))
    await platform.say(main.person, thread, "How far is it?")
    await model.until(lambda: agents.side)
    (workspace,) = (gateway.data / "workspaces").glob(f"{name}-*")
    (workspace / "go").touch()
    report = await platform.shown(thread, "case 2 ok")
    assert "exit code 3" in report.text

    await main.shows("One test fails.")
    await platform.until(lambda: progress.deleted)
    assert not any("Now for step" in text for text in main.texts)
    assert len(agents.main) == 31 and "case 1 <ok>" in agents.main[-1].last
    print([(each.text, each.deleted) for each in platform.seen])

"""An agent gets a repository's tests passing, while its owner looks in from a phone."""

import shutil
import subprocess

import pytest

from core.model.types import Usage
from tests.fakes.model import Say, call
from tests.stories.stage import dm, group, need_sandbox

WINDOW = 10_000
SUM = "echo $(($1 - $2))\n"
TESTS = """\
for n in $(seq 400); do echo "case $n of the slow suite"; done
[ "$(sh sum.sh 2 3)" = 5 ] && echo PASSED
"""
SLOW_TESTS = "echo warming up; echo >begun; read _ <go; sh tests.sh"
COMMIT = "git -c user.name=Agent -c user.email=agent@example.org commit -qam 'Add, not subtract'"


def bash(command, description, **options):
    return call("bash", command=command, description=description, **options)


class Agents:
    def __init__(self):
        self.main, self.side, self.summaries = [], [], []
        nearly_full = Usage(WINDOW * 9 // 10, 0, 10)
        self._steps = [
            Say(calls=[bash("sh tests.sh", "Run the tests"), call("read", file_path="sum.sh")]),
            Say(calls=[call("edit", file_path="sum.sh", old_string="$1 - $2", new_string="$1 + $2")]),
            Say(calls=[bash(SLOW_TESTS, "Run them again", run_in_background=True)]),
            Say("The tests are running."),
            Say(calls=[bash(f"{COMMIT} && git show >fix.patch", "Publish", network=True)], usage=nearly_full),
            Say(calls=[call("send_file", file_path="fix.patch", caption="The fix")]),
            Say("All tests pass."),
        ]

    def __call__(self, request):
        if "Write a summary" in request.system:
            self.summaries.append(request)
            return "So far: sum.sh subtracted, and is mended."
        if "This is a side chat" in request.system:
            self.side.append(request)
            return Say(calls=[call("job_output", job_id=1)]) if len(self.side) == 1 else request.last
        self.main.append(request)
        return self._steps[len(self.main) - 1]


def git(folder, *arguments):
    identity = ("-c", "user.name=Owner", "-c", "user.email=owner@example.org")
    alone = {"GIT_CONFIG_GLOBAL": "/dev/null"}
    return subprocess.check_output(
        [shutil.which("git"), *identity, *arguments], cwd=folder, env=alone, text=True
    )


@pytest.fixture
async def repository(tmp_path):
    await need_sandbox()
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    (folder := tmp_path / "shop").mkdir()
    (folder / "sum.sh").write_text(SUM)
    (folder / "tests.sh").write_text(TESTS)
    git(folder, "init", "-qb", "main")
    git(folder, "add", ".")
    git(folder, "commit", "-qm", "Begin")
    return folder


async def test_a_failing_test_is_fixed(repository, fifo, start, model, discord):
    begun, go = fifo(repository / "begun"), fifo(repository / "go")
    main, private = group(discord), dm(discord)
    model.script = agents = Agents()
    await start(discord, workspaces__shop__path=repository, model_window=WINDOW, question_ping_after=0)
    await main.command("workspace", "shop")
    await main.shows("The workspace is now shop.")

    await main.mention("Get the tests passing")
    await main.shows("The tests are running.")
    assert "[exit code 1]" in agents.main[1].text and "PASSED" not in agents.main[1].text
    await begun.line()

    side = await main.opens_side_chat("How is it going?")
    assert "running" in (await side.shows("warming up")).text

    # The job's end wakes the agent, whose next command needs an owner.
    go.write_line()
    approval = await private.offers("Allow once")
    assert "exit code 0" in agents.main[4].last and "PASSED" in agents.main[4].last
    assert COMMIT in approval.text
    assert git(repository, "log", "--format=%s") == "Begin\n"
    await private.press(approval, "Allow once")

    await main.shows("is now a summary")
    await main.shows("All tests pass.")
    assert "Get the tests passing" in agents.summaries[0].last
    assert "So far: sum.sh" in agents.main[5].text and "case 1 of" not in agents.main[5].text
    name, patch = (await main.shows("The fix")).file
    assert name == "fix.patch" and b"+echo $(($1 + $2))" in patch
    assert git(repository, "log", "--format=%s") == "Add, not subtract\nBegin\n"
    assert not any(b"How is it going" in request.raw for request in agents.main + agents.summaries)

"""`sidegate attach` and `sidegate checkout`, against the real process and an owner on Telegram."""

import asyncio
import stat

import pytest

from adapters.desk.address import socket_in
from tests.fakes.model import Say, call
from tests.process import Sidegate
from tests.rig import script
from tests.stories.stage import USER, dm
from tests.stories.test_long_job import bash, git, repository

__all__ = ["repository"]

QUESTION = {"id": "db", "question": "Which database?", "options": ["Postgres", "SQLite"]}


@pytest.fixture
async def terminal(tmp_path, model, web):
    """Gives another process, with the gateway's settings."""
    made = []

    def terminal(gateway, folder=None):
        made.append(process := Sidegate(tmp_path, model, web))
        process.env, process.home = gateway.env, folder or process.home
        return process

    yield terminal
    for process in filter(lambda each: each.process, made):
        await process.kill()
        assert "Traceback" not in process.output


def type_in(process, line):
    process.process.stdin.write(f"{line}\n".encode())


async def test_one_inbox_and_one_set_of_conversations(start, model, telegram, terminal):
    ask = Say(calls=[call("ask_user_question", questions=[QUESTION], timeout=-1)])
    model.script = script(selected=lambda request: f"Took {request.last}", choose=ask)
    gateway, phone = await start(telegram, question_ping_after=0), dm(telegram)
    assert stat.S_IMODE(socket_in(gateway.data).parent.stat().st_mode) == 0o700
    await phone.say("choose")
    await phone.shows("Which database?")
    await dm(telegram, USER).say("my secret")
    await dm(telegram, USER).shows("echo:")

    await (desk := terminal(gateway)).start("attach")
    type_in(desk, "/pending")
    type_in(desk, (await desk.says(r"(/\d+b) SQLite"))[1])
    await phone.shows('["SQLite"]')

    type_in(desk, "choose")
    await desk.says("Question #2")
    await phone.press(await phone.shows("Question #2"), "Postgres")
    await desk.says(r'Took .*\["Postgres"\]')

    type_in(desk, "/to 1 and then?")
    number = (await desk.says(r"(/\d+)\n1 · choose\necho: .*and then\?"))[1]
    await phone.shows("from the desk")
    type_in(desk, f"{number} and last?")
    await desk.says(r"echo: .*and last\?")
    assert "SQLite" in model.requests[-1].text
    await telegram.until(lambda: [each for each in phone.texts if "echo:" in each and "and last?" in each])
    for line in ("/to 2", "/to 2 tell me", "/to 99", "/to x"):
        type_in(desk, line)
    desk.process.stdin.close()
    assert await desk.ended() == 0
    assert "secret" not in desk.out
    assert "no conversation 99" in desk.out
    assert "/to 7 shows" in desk.out
    assert not any("tell me" in each.text for each in model.requests)


async def test_nothing_is_lost_while_detached(start, model, telegram, terminal, tmp_path):
    ask = Say(calls=[call("ask_user_question", questions=[QUESTION], timeout=-1)])
    model.script = script(selected="All migrated.", migrate=ask)
    data = tmp_path / ("long" * 30)
    gateway, phone = await start(telegram, question_ping_after=0, data_dir=data), dm(telegram)
    gateway.data, desk = data, terminal(gateway)
    await phone.command("start")
    assert await desk.run("attach", typed="/task migrate\n") == 0
    assert "Which database?" in desk.out
    await phone.press(await phone.offers("SQLite"), "SQLite")
    assert "From the desk" in (await phone.shows("All migrated.")).text

    await gateway.kill()
    assert await desk.run("attach") == 1
    assert "No gateway is running" in desk.err
    await gateway.start()
    await desk.start("attach")
    type_in(desk, "first")
    await desk.says("echo: .*first")
    assert "All migrated." not in desk.out
    assert await (second := terminal(gateway)).run("attach") == 0
    assert second.out.count("All migrated.") == 1

    await gateway.restart()
    type_in(desk, "second")
    desk.process.stdin.close()
    assert await desk.ended() == 0
    assert desk.out.count("second") == 1
    assert await desk.run("attach", "--as", telegram.account(USER)) == 1
    assert "which of the owners" in desk.err


async def test_commits_go_both_ways(repository, start, model, telegram, terminal, tmp_path):
    commit = "echo {0} >{0} && git add {0} && git -c user.name=A -c user.email=a@example.org commit -qm {0}"
    gateway = await start(telegram, workspaces__shop__path=repository)
    git(tmp_path, "clone", "-q", repository, own := tmp_path / "own")
    git(own, "config", "user.name", "Owner")
    git(own, "config", "user.email", "owner@example.org")
    desk = terminal(gateway, own)

    async def agent_runs(command, typed="/to 2 go on\n"):
        model.script = lambda request: (
            request.last if request.messages[-1]["role"] == "tool" else Say(calls=[bash(command, "Work")])
        )
        assert await desk.run("attach", typed=typed) == 0

    looks = f"test -e {socket_in(gateway.data)} || echo no socket"
    await agent_runs(f"{commit.format('apples')}; {looks}", "/workspace shop\n/task sell fruit\n")
    assert "no socket" in desk.out
    (folder,) = (gateway.data / "workspaces/tasks").iterdir()

    (own / "sum.sh").write_text("mine")
    assert await desk.run("checkout") == 1
    assert "uncommitted" in desk.err
    assert git(own, "status", "-sb") == "## main...origin/main\n M sum.sh\n"
    git(own, "checkout", "sum.sh")
    assert await desk.run("checkout", "2") == 0, desk.err
    assert (own / "apples").exists()

    (own / "sum.sh").write_text("mine")
    git(own, "commit", "-qam", "Mend the sum")
    await agent_runs(f"{commit.format('pears')}; echo theirs >sum.sh; echo draft >tests.sh")
    assert await desk.run("checkout") == 1
    assert "sum.sh" in desk.err
    assert (folder / "sum.sh").read_text() == "theirs\n"

    await agent_runs("git checkout sum.sh")
    (own / "apples").write_text("half done")
    assert await desk.run("checkout") == 0, desk.err
    assert git(own, "rev-parse", "HEAD") == git(repository, "rev-parse", f"sidegate/{folder.name}")
    assert (own / "apples").read_text() == "half done"
    await agent_runs("git status --short; cat sum.sh")
    assert "M tests.sh\nmine" in desk.out
    assert "The operator has added commits" in model.requests[-1].text


async def test_a_script_need_not_wait_and_a_file_follows_to_the_phone(start, model, telegram, terminal):
    gone = asyncio.Event()

    async def write(_):
        await gone.wait()
        return Say(calls=[call("write", file_path="report.txt", content="figures")])

    steps = [write, Say(calls=[call("send_file", file_path="report.txt", caption="The report")]), "All done."]
    model.script = lambda request: step(request) if callable(step := steps.pop(0)) else step
    gateway, phone = await start(telegram), dm(telegram)
    await phone.command("start")
    assert await (desk := terminal(gateway)).run("attach", "--no-wait", typed="/task report\n") == 0
    gone.set()
    await phone.shows("All done.")
    assert (await phone.shows("The report")).file
    assert await desk.run("attach") == 0
    assert desk.out.index("report.txt") < desk.out.index("All done.")


async def test_a_conflict_is_resolved_in_the_workspace_itself(repository, start, model, telegram, terminal):
    work = "echo theirs >sum.sh; git commit -qam Theirs"
    git(repository, "config", "user.name", "Owner")
    git(repository, "config", "user.email", "owner@example.org")
    gateway = await start(telegram, workspaces__shop__path=repository)
    desk = terminal(gateway, repository)
    assert await desk.run("attach", typed="/workspace shop\n/task sum\n") == 0
    assert await desk.run("checkout", "sum") == 0, desk.err
    (repository / "sum.sh").write_text("mine\n")
    git(repository, "commit", "-qam", "Mine")
    model.script = lambda request: (
        "Done." if request.messages[-1]["role"] == "tool" else Say(calls=[bash(work, "Work")])
    )
    assert await desk.run("attach", typed="/to 2 go on\n") == 0
    assert await desk.run("checkout") == 1
    assert "conflict" in desk.err
    (repository / "sum.sh").write_text("both\n")
    git(repository, "commit", "-qam", "Both")
    assert await desk.run("checkout") == 0, desk.err
    (folder,) = (gateway.data / "workspaces/tasks").iterdir()
    assert (folder / "sum.sh").read_text() == "both\n"
    assert git(folder, "status", "--short") == ""

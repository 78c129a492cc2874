"""Two tasks commit side by side in one cloned repository, with real git and bubblewrap, past a kill."""

from dataclasses import replace

import pytest

from tests.fakes.model import Say
from tests.stories.stage import group
from tests.stories.test_long_job import bash, git, repository

__all__ = ["repository"]

COMMIT = "git add {0} && git -c user.name=A -c user.email=a@example.org commit -qm {0} && git worktree prune"


def agent(request):
    name = "apples" if "apples" in request.text else "pears"
    if request.messages[-1]["role"] == "tool":
        return f"Done with {name}. {request.last}"
    return Say(calls=[bash(f"echo x >{name}; echo >begun; read _ <go; {COMMIT.format(name)}", "Commit")])


@pytest.mark.parametrize("name", ["telegram", "discord"])
async def test_two_tasks_side_by_side(start, model, telegram, discord, repository, fifo, name):
    platform = {"telegram": telegram, "discord": discord}[name]
    gateway, chat, pipes = await start(platform), group(platform), {}
    model.script = lambda _: "Ready."
    await chat.command("workspace", f"add file://{repository}")
    await chat.press(await chat.offers("Use it here"), "Use it here")
    await chat.shows("is now shop")
    for fruit in ("apples", "pears"):
        await chat.command("task", f"sell {fruit}")
        await chat.shows(f"Task started: sell {fruit}")
    await gateway.restart()
    threads = [replace(chat, place=each) for each in platform.threads]
    for thread in threads:
        await thread.shows("Ready.")

    model.script = agent
    for folder in (gateway.data / "workspaces/tasks").iterdir():
        pipes[folder] = fifo(folder / "begun"), fifo(folder / "go")
    for thread in threads:
        await thread.say("commit it")
    for begun, _ in pipes.values():
        await begun.line()
    for _, go in pipes.values():
        go.write_line()
    for thread in threads:
        await thread.shows("Done with")
        await thread.command("close")
        await thread.shows("commits are on the branch")

    clone = gateway.data / "workspaces/clones/shop"
    branches = git(clone, "branch", "--list", "sidegate/*", "--format=%(refname:short)").split()
    assert [git(clone, "diff", "--name-only", "main", each) for each in branches] == ["apples\n", "pears\n"]
    assert git(clone, "status", "--short", "--branch") == "## main...origin/main\n"
    assert not any(folder.exists() for folder in pipes)

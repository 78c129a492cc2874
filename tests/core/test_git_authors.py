"""Each person is the author of their own commits, wherever the command runs."""

import shutil
import subprocess

import pytest

from core.git import worktrees
from core.host.policy import Command, Program
from tests.core.sandboxing import git, repository, write

ANN = {"owner": False, "account": "telegram:7", "name": "Ann"}
BOB = {"owner": True, "account": "telegram:2", "name": "Bob"}
FIRST = {"owner": True, "account": "telegram:1", "name": "Chat name"}
COMMIT = "git commit -q --allow-empty -m new"


@pytest.fixture
async def app(desk):
    await desk.open()
    desk.hosts.workspaces.is_operator = lambda account: account != BOB["account"]
    return repository(desk.workspace)


def last(folder, form="%an <%ae>"):
    return git(folder, "log", "-1", f"--format={form}")


@pytest.mark.parametrize("where", ["sandbox", "bare", "outside"])
async def test_each_person_is_the_author(desk, app, where):
    git(app, "config", "user.email", "work@example.org")
    for who, author in (
        (ANN, "Ann <telegram-7@sidegate.invalid>"),
        (BOB, "Bob <telegram-2@sidegate.invalid>"),
        (FIRST, "Dev <work@example.org>"),
    ):
        await desk.output(COMMIT, where=where, **who)
        assert last(app) == author
    desk.hosts.workspaces.identities[FIRST["account"]] = ("Chosen", "chosen@example.org")
    await desk.output(COMMIT, where=where, **FIRST)
    assert last(app) == "Chosen <chosen@example.org>"


@pytest.mark.parametrize("where", ["bare", "outside"])
async def test_the_chat_name_serves_where_git_knows_nobody(desk, app, where):
    write(desk.home / ".gitconfig")
    await desk.output(COMMIT, where=where, **FIRST)
    assert last(app, "%an, %cn") == "Chat name, Chat name"


async def test_an_outside_agent_with_no_sandbox_commits_as_its_person(desk, app):
    agent = Command("git", where="bare", program=Program(args=COMMIT.split()[1:]))
    assert await (await desk.hosts.open(app, **BOB).start("agent", agent)).wait() == 0
    assert last(app, "%an, %cn") == "Bob, Dev"


@pytest.mark.skipif(not shutil.which("ssh-keygen"), reason="ssh-keygen is not installed")
async def test_the_operator_signs_as_committer_what_another_wrote(desk, app):
    subprocess.run(
        ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key := desk.home / "key"], check=True
    )
    signers = write(desk.home / "signers", f"dev@example.org {key.with_suffix('.pub').read_text()}")
    signing = {"gpg.format": "ssh", "user.signingkey": key, "gpg.ssh.allowedSignersFile": signers}
    for setting in {**signing, "commit.gpgsign": "true"}.items():
        git(app, "config", *setting)
    await desk.output(COMMIT, where="outside", **ANN)
    assert last(app, "%an, %ce, %G?") == "Ann, dev@example.org, G"


async def test_the_closing_commit_with_no_sandbox_is_its_creators(desk, app):
    await desk.open(sandbox=False)
    git(app, "worktree", "add", task := desk.folder / "task")
    write(task / "work")
    await worktrees.save(desk.hosts.open(task, origin=app, **ANN), app)
    assert (last(task, "%an, %cn"), git(task, "status", "-s")) == ("Ann, Dev", "")

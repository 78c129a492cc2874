"""A developer fixes two bugs from a phone, on default settings. The model and the platforms are fakes."""

import subprocess
from dataclasses import replace

import pytest

from tests.core.engine.driving import bash, calling
from tests.core.sandboxing import installed
from tests.stories.stage import Gateway, dm, group, need_sandbox

FILES = {"add.sh": "echo $(($1 - $2))\n", "greet.sh": "echo helo\n"}
RUNNER = """
echo "checking $1"
[ -p go ] && echo >begun && read _ <go
case $1 in add) [ "$(sh add.sh 2 3)" = 5 ];; greet) [ "$(sh greet.sh)" = hello ];; esac && echo "$1 passed"
"""
PLANS = {
    "fix add": [
        calling("edit", file_path="add.sh", old_string="-", new_string="+"),
        bash("check add"),
        "Add is fixed.",
    ],
    "fix greet": [
        calling("edit", file_path="greet.sh", old_string="helo", new_string="hello"),
        bash("check greet"),
        "Greet is fixed.",
    ],
    "ship it": [
        bash("rm go begun; echo KEY=1 >.env; git add -A && git commit -qm 'Fix add'"),
        bash("git push -q origin HEAD:refs/heads/fix", outside_sandbox=True),
        "Pushed.",
    ],
}


def agent(request):
    """Follows the plan for the person's last words, and shows a side chat's asker what it was told."""
    if "This is a side chat" in request.system:
        return f"So far: {request.text.count('checking add')} check of add has begun."
    for age, message in enumerate(reversed(request.messages)):
        if plan := next((PLANS[each] for each in PLANS if str(message["content"]).endswith(each)), None):
            return plan[
                sum(each["role"] == "assistant" for each in request.messages[len(request.messages) - age :])
            ]
    return "Ready."


def git(folder, *arguments):
    env = {"PATH": "/usr/bin:/bin", "HOME": str(folder.parent / "home")}
    return subprocess.check_output(["git", "-C", folder, *arguments], text=True, env=env)


def furnish(tmp_path):
    """A home with its own toolchain, identity and ignore file; and a repository with a bare origin."""
    home, shop = tmp_path / "home", tmp_path / "shop"
    tools = installed(home / ".toolchain/bin/check", RUNNER).parent
    (home / "ignored").write_text(".env\n")
    (home / ".gitconfig").write_text(
        "[user]\nname = Dev\nemail = dev@example.org\n[core]\nexcludesFile = ~/ignored\n"
    )
    shop.mkdir()
    for name, text in FILES.items():
        (shop / name).write_text(text)
    for command in ("init -qb main", "add -A", "commit -qm start", "clone -q --bare . ../origin.git"):
        git(shop, *command.split())
    git(shop, "remote", "add", "origin", str(tmp_path / "origin.git"))
    return tools, shop


@pytest.mark.parametrize("name", ["telegram", "discord"])
async def test_two_bugs_are_fixed_at_once_one_taken_back_and_one_pushed(
    tmp_path, model, web, telegram, discord, fifo, name
):
    await need_sandbox()
    platform = {"telegram": telegram, "discord": discord}[name]
    model.script = agent
    tools, shop = furnish(tmp_path)
    async with Gateway(tmp_path, model, web, [platform]) as gateway:
        gateway.env["PATH"] = f"{tools}:/usr/bin:/bin"
        await gateway.start()
        await dm(platform).command("workspace", f"add {shop}")
        await dm(platform).shows("Added the workspace shop")
        chat = group(platform)
        await chat.command("workspace", "shop")
        await chat.shows("is now shop")
        threads = []
        for title in ("the sum is wrong", "the greeting is wrong"):
            await chat.command("task", title)
            (opened,) = await platform.until(lambda: platform.threads[len(threads) :])
            threads.append(replace(chat, place=opened))
            await threads[-1].shows("Ready.")
        adding, greeting = threads
        folders = sorted(
            (gateway.data / "workspaces/tasks").iterdir(), key=lambda each: "sum" not in each.name
        )
        begun, go = fifo(folders[0] / "begun"), fifo(folders[0] / "go")

        await adding.mention("fix add")
        await greeting.mention("fix greet")
        await begun.line()
        fixed = await greeting.shows("Greet is fixed.")
        assert fixed.text.endswith("1 file, +1 −1")
        side = await adding.opens_side_chat("how far is it?")
        await side.shows("So far: 1 check of add has begun.")
        go.write_line()
        await adding.shows("Add is fixed.")

        await greeting.press(fixed, "Diff")
        assert "+echo hello" in (await greeting.shows("-echo helo")).text
        await greeting.command("undo")
        await greeting.press(await greeting.offers("Restore files"), "Restore files")
        await greeting.shows("Restored:")
        assert (folders[1] / "greet.sh").read_text() == FILES["greet.sh"]

        await adding.mention("ship it")
        card = await adding.offers("Allow once")
        assert "git push -q origin" in card.text and "in the worktree of sidegate/the-sum" in card.text
        await adding.caught_up()  # A kill before the card's send is noted would rightly repeat it.
        await gateway.restart()
        await adding.press(card, "Allow once")
        await adding.shows("Pushed.")

    assert "Traceback" not in gateway.output
    results = "\n".join(each.text for each in model.requests)
    assert "add passed" in results and "greet passed" in results
    assert git(tmp_path / "origin.git", "log", "-1", "--format=%an: %s", "--name-only", "fix").split(
        "\n"
    ) == [*("Dev: Fix add", "", "add.sh", "")]
    assert git(shop, "status", "--short", "--branch") == "## main\n"
    assert sum("Approval" in each.text for each in platform.seen if not each.place.private) == 1

"""`sidegate checkout`: brings a branch of the operator's own and a task's branch into step.

Git lets only one folder have a branch checked out, so the operator's is `desk/NAME`. Nothing is stashed or
forced, and no hook runs, since the files may be an agent's work.
"""

import asyncio
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from adapters.desk import wire
from adapters.desk.wire import OpenTask
from gateway.cli.desk_link import joined, no_gateway
from gateway.cli.errors import CommandError
from gateway.cli.home import settings_or_refusal

_INERT = ("-c", "core.hooksPath=/dev/null", "-c", "merge.autoStash=false", "-c", "submodule.recurse=false")
_FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
_SWITCH = ("checkout", "--quiet", "--no-overwrite-ignore", "--no-track", "-B")
_AGAIN = "Then run this again."


def checkout(wanted: str, account: str) -> None:
    if not _asks("rev-parse", "--show-toplevel"):
        raise CommandError("This folder is in no git checkout. Run this in your own checkout of the project.")
    data_dir, current = settings_or_refusal(running=False).data_dir, _git("branch", "--show-current")
    task = _choose(_call(data_dir, account, wire.ListTasks()).tasks, wanted, current)
    branch, mirror, agreed = (
        f"desk/{task.name}",
        *(f"refs/sidegate/{each}/{task.name}" for each in ("task", "agreed")),
    )
    repository = _call(data_dir, account, wire.Locate(task=task.id)).text
    _git(*_FETCH, "--", repository, f"+refs/heads/{task.branch}:{mirror}")
    theirs, mine = _git("rev-parse", mirror), _asks("rev-parse", "--verify", f"refs/heads/{branch}")
    if not _asks("merge-base", "HEAD", theirs):
        _git("update-ref", "-d", mirror)
        raise CommandError(f"This checkout is of another project. The task works on {task.repository}.")

    # Where all of one's commits were the task's once, the task's history wins, even if it was rewritten.
    follows = not mine or _holds(theirs, mine) or mine == _asks("rev-parse", "--verify", agreed)
    target = theirs if follows else mine
    if current != branch or target != mine:
        _require_clean()
        _git(*_SWITCH, branch, target)
        print(f"You are on {branch}, at {target[:8]}.")
    if not _holds(target, theirs):
        _require_clean()
        _merge(theirs, task.branch)
    if (mine := _git("rev-parse", "HEAD")) != theirs:
        _git("-C", repository, *_FETCH, "--", _git("rev-parse", "--show-toplevel"), f"refs/heads/{branch}")
        _call(data_dir, account, wire.Advance(task=task.id, commit=mine), f"Your commits stay on {branch}.")
        count = _git("rev-list", "--count", f"{theirs}..{mine}")
        print(f"The task has taken {count} commit{'s' * (count != '1')} of yours.")
    else:
        print(f"{branch} and the task have the same commits. Commit here, and run this again to hand back.")
    _git("update-ref", agreed, mine)


def _choose(tasks: Sequence[OpenTask], wanted: str, current: str) -> OpenTask:
    if not tasks:
        raise CommandError("No open task has a branch. A closed task's branch is free for `git switch`.")
    if (number := wanted.removeprefix("#")).isdecimal():
        found = [each for each in tasks if number in map(str, each.numbers)]
    elif wanted:
        found = [each for each in tasks if wanted in each.branch or wanted in f"desk/{each.name}"]
    elif current.startswith("desk/"):
        found = [each for each in tasks if current == f"desk/{each.name}"]
    else:
        found = list(tasks)
    if len(found) == 1:
        return found[0]
    lines = (f"\n  {each.numbers[0]:>4}  {each.branch}" for each in found or tasks if each.numbers)
    cause = "Several tasks are open" if found else f"No open task goes by {wanted or current!r}"
    raise CommandError(f"{cause}. Give one's number, or a part of its branch:{''.join(lines)}")


def _require_clean() -> None:
    if _git("status", "--porcelain", "--untracked-files=no"):
        raise CommandError(f"This checkout has uncommitted changes. Commit or stash them. {_AGAIN}")
    for name in ("rebase-merge", "rebase-apply", "MERGE_HEAD"):
        if os.path.exists(_git("rev-parse", "--git-path", name)):
            raise CommandError(f"A rebase or merge has stopped half-way here. Finish or abort it. {_AGAIN}")


def _merge(commit: str, name: str) -> None:
    """Merges the task's commit, unless it adds a file that exists here.

    Git itself would overwrite an ignored file, such as `.env`, that the task has committed.
    """
    top = _git("rev-parse", "--show-toplevel")
    added = _git("-C", top, "diff", "--name-only", "-z", "--no-renames", "--diff-filter=A", "HEAD", commit)
    for path in filter(None, added.split("\0")):
        if os.path.lexists(Path(top, path)):
            raise CommandError(f"The task has added {path!r}, and yours is not in git. Move it. {_AGAIN}")
    try:
        _git("merge", "--quiet", "--no-ff", "--commit", "--no-squash", "-m", f"Merge {name}", commit)
    except CommandError:
        if _asks("ls-files", "--unmerged", ":/"):
            raise CommandError(
                f"Your commits and the task's conflict. Resolve what `git status` lists, and commit. {_AGAIN}"
            ) from None
        raise
    print("The task's new commits are merged with yours.")


def _call(data_dir: Path, account: str, call: wire.Call, comfort: str = "") -> wire.Result:
    async def nothing(_: wire.Call) -> wire.Result:
        return wire.Result()

    async def ask() -> wire.Result:
        async with joined(data_dir, account, nothing) as gateway:
            return await gateway.link.call(call)

    try:
        return asyncio.run(ask())
    except ConnectionError:
        raise no_gateway(data_dir) from None
    except wire.Refused as refusal:
        raise CommandError(_printable(f"{refusal}\n{comfort}".strip())) from None


def _holds(commit: str, ancestor: str) -> bool:
    return _asks("merge-base", commit, ancestor) == ancestor


def _asks(*arguments: str) -> str:
    """Runs git and returns its output, or nothing if it fails."""
    try:
        return _git(*arguments)
    except CommandError:
        return ""


def _git(*arguments: str) -> str:
    done = subprocess.run(["git", *_INERT, *arguments], capture_output=True)
    if done.returncode:
        raise CommandError(_printable(f"git refused: {done.stderr.decode(errors='replace').strip()}"))
    return os.fsdecode(done.stdout).removesuffix("\n")


def _printable(text: str) -> str:
    """Escapes control characters, since the names of an agent's files must not steer the terminal."""
    return "".join(each if each.isprintable() or each in "\n\t" else ascii(each)[1:-1] for each in text)

"""Gives a task its files under the repository's own filters, or else keeps those files from being committed.

Such a filter's program may be anyone's work, so it runs only in a sandbox.
"""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable
from shlex import quote

from core.host.errors import GitError
from core.host.git_layout import GitCheckout, read_small
from core.host.repositories.git import Git, confined_git, desk_git

TRUSTED = ("lfs", "git-crypt")
_STORED = "sidegate-stored"
"""This file in a task's git folder names the filters whose files are there as git stores them."""
_REFUSAL = (
    "{} is as git stores it, since its filter could not run when the task began. A change can't be committed."
)


def smudge(checkout: GitCheckout, *, sandboxed: bool) -> None:
    """Runs the other filters on a checkout that was made without them."""
    git = desk_git(checkout)
    settings = {key: value for _, key, value in git.config() if key.startswith("filter.")}
    programs = (key for key, value in settings.items() if value not in ("", "cat"))
    names = {key[7:].rpartition(".")[0] for key in programs if key.endswith((".smudge", ".process"))}
    if not (names := names - set(TRUSTED)):
        return
    lines = {line.partition("\t")[2]: line for line in git("ls-files", "--stage", "-z").split("\0")[:-1]}
    failed = []
    for name, paths in by_filter(git, lines, names).items():
        listing = "".join(f"{each}\0" for each in paths)
        own = {key: value for key, value in settings.items() if key.startswith(f"filter.{name}.")}
        confined = (
            _confined(checkout, git).setting(own | {f"filter.{name}.required": "true"}) if sandboxed else None
        )
        for path in paths:
            (checkout.tree / path).unlink(missing_ok=True)
        try:
            if not confined:
                raise GitError("There is no sandbox.")
            confined.run(["sh", "-c", _SMUDGING, "sh", name], listing)
        except GitError:
            failed.append(name)
            git.without_filters()("checkout-index", "--force", "-z", "--stdin", stdin=listing)
        # With no sizes in the index, git compares what the files hold.
        entries = "".join(f"{lines[each]}\0" for each in paths)
        git.without_filters()("update-index", "-z", "--index-info", stdin=entries)
    (checkout.git_folder / _STORED).write_bytes(os.fsencode("\n".join(failed)))


def refusing(checkout: GitCheckout) -> dict[str, list[str]]:
    """Returns a seat's settings for the filters that could not run. They pass only an unchanged file."""
    unchanged = 'f=$(mktemp); trap "rm $f" EXIT; cat >"$f"; git cat-file blob :0:%f | cmp -s - "$f"'
    reason = quote(_REFUSAL.format("This file"))
    clean = f'{unchanged} && cat "$f" || {{ echo {reason} >&2; exit 1; }}'
    values = {"clean": [clean], "smudge": ["cat"], "process": [], "required": ["true"]}
    return {f"filter.{name}.{key}": value for name in stored(checkout) for key, value in values.items()}


def obstacle(checkout: GitCheckout, paths: Iterable[str]) -> str:
    """Says why these changed files can't be committed, if they can't."""
    found = by_filter(desk_git(checkout), paths, names) if (names := stored(checkout)) else {}
    return next((_REFUSAL.format(each[0]) for each in found.values()), "")


def stored(checkout: GitCheckout) -> list[str]:
    """Returns the filters whose files are there as git stores them."""
    return os.fsdecode(read_small(checkout.git_folder / _STORED) or b"").splitlines()


def by_filter(git: Git, paths: Iterable[str], names: Collection[str]) -> dict[str, list[str]]:
    said = git("check-attr", "-z", "--stdin", "filter", stdin="".join(f"{each}\0" for each in paths)).split(
        "\0"
    )
    found = defaultdict(list)
    for path, name in zip(said[::3], said[2::3], strict=False):
        if name in names:
            found[name].append(path)
    return found


_SMUDGING = """set -e
env -u GIT_WORK_TREE git init -q --bare --template= --object-format="$FORMAT"
git config core.bare false
mkdir "$GIT_DIR/info"; cp /sandbox/attributes "$GIT_DIR/info" 2>/dev/null || :
printf '\\n* filter=%s\\n' "$1" >> "$GIT_DIR/info/attributes"
git read-tree "$COMMIT"
git checkout-index --force -z --stdin
"""


def _confined(checkout: GitCheckout, git: Git) -> Git:
    tree, common = checkout.tree, checkout.common_folder
    mounts = ["--bind", tree, tree, "--ro-bind", tree / ".git", tree / ".git", "--chdir", tree]
    mounts += ["--ro-bind", common / "objects", "/sandbox/objects"]
    mounts += ["--ro-bind-try", common / "info/attributes", "/sandbox/attributes"]
    objects, commit = git("rev-parse", "--show-object-format", "HEAD").split()
    variables = {"GIT_DIR": "/tmp/git", "GIT_WORK_TREE": str(tree), "FORMAT": objects, "COMMIT": commit}
    return confined_git(
        list(map(str, mounts)), variables | {"GIT_ALTERNATE_OBJECT_DIRECTORIES": "/sandbox/objects"}
    )

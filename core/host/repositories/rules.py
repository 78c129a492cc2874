"""The operator's settings, hooks and keys that a repository of one's own takes over."""

import os
import re
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from core.host.git_layout import excluded, git_controls, read_small, real_path
from core.host.repositories import above, crypt, filters
from core.host.repositories.git import desk_git
from core.host.repositories.seats import Seat
from core.host.sandbox.git_identity import OperatorGit

Settings = dict[str, list[str]]

# Only these are taken, because any other key may hold a credential.
_CARRIED = re.compile(
    r"core\.(hookspath|autocrlf|eol|safecrlf|filemode|symlinks|ignorecase|whitespace|sparsecheckout(cone)?)"
    r"|filter\..+\.(clean|smudge|process|required)|diff\..+\.textconv|merge\..+\.driver|pull\.(rebase|ff)"
    r"|remote\..+\.(url|fetch|promisor)|branch\..+\.(remote|merge|rebase)|submodule\..+\.(url|active)"
)
_NAMING_OTHERS = ("remote.", "branch.", "submodule.")
_PERSONAL = ("user.name", "user.email")
_SIGNING = ("commit.gpgsign", "tag.gpgsign")
_CREDENTIALS = re.compile(r"(?<=://)[^/@]*:[^/]*@|(?<=https://)[^/]*@|(?<=http://)[^/]*@")
_UNSIGNED = {
    "gpg.format": ["ssh"],
    "gpg.ssh.defaultkeycommand": [
        "sh -c 'echo This repository signs its commits, and the key is not in the sandbox."
        " Run git commit with outside_sandbox. >&2; exit 1'"
    ],
}
_COPIES = "fetched"
INHERITED = "info/inherited-attributes"
HUSKY = Path(".husky/_")


def settings_for(seat: Seat) -> tuple[Settings, Path]:
    """Returns the settings, and the folder of the operator's hooks."""
    found: Settings = {}
    for scope, key, value in desk_git(seat.desk).config():
        is_local = scope in ("local", "worktree")
        if key in _SIGNING:
            taken = is_local or seat.person.is_operator
        else:
            is_named = is_local and seat.person.is_operator and not seat.person.author.email
            taken = bool(_CARRIED.fullmatch(key)) or (key in _PERSONAL and is_named)
        if taken and not (seat.is_partial and key.startswith(_NAMING_OTHERS)):
            earlier = found.get(key, []) if key.endswith(".fetch") else []
            found[key] = [*earlier, _CREDENTIALS.sub("", value)]
    # Git would go on without a filter whose program the sandbox lacks, and commit the file as it is.
    for name in [key.removesuffix(".clean") for key in found if key.endswith(".clean")]:
        found[f"{name}.required"] = ["true"]
        found.setdefault(f"{name}.smudge", ["cat"])
    # After one lazy fetch, git would leave out of every fetch the files that carrying needs.
    for name in [key.removesuffix(".promisor") for key in found if key.endswith(".promisor")]:
        found[f"{name}.partialclonefilter"] = ["blob:limit=1000g"]
    found |= filters.refusing(seat.desk)
    found |= {key: [command] for key in found if (command := crypt.relayed(seat, key))}
    if any(found.get(key, [""])[0].lower() in ("true", "yes", "on", "1") for key in _SIGNING):
        found |= _UNSIGNED
    if seat.desk.tree != seat.place:
        found |= {"core.worktree": [str(seat.desk.tree)], "core.sparsecheckout": ["true"]}
        found["core.sparsecheckoutcone"] = ["false"]
    found["core.attributesfile"] = [str(seat.inside / "own" / INHERITED)]
    for name in _copied_remotes(seat, found):
        found["lfs.skipdownloaderrors"] = ["true"]  # The copy has no large files, so a merge leaves pointers.
        found[f"remote.{name}.pushurl"] = found[f"remote.{name}.url"]
        found[f"remote.{name}.url"] = [str(seat.inside / "own" / _COPIES / name)]
    hooks = seat.desk.common_folder / "hooks"
    if (named := found.get("core.hookspath", [""])[0]).startswith(("/", "~")):
        hooks = Path(named).expanduser()
        del found["core.hookspath"]
    return found, hooks


def _copied_remotes(seat: Seat, settings: Settings) -> list[str]:
    """Names the remotes that a seat gets local copies of.

    In a task, `git fetch` reads the branches that the gateway has fetched, and so needs no network.
    """
    names = (found[1] for key in settings if (found := re.fullmatch(r"remote\.(\w[\w.-]*)\.url", key)))
    return list(names) if seat.shelf.is_task and seat.place == seat.shelf.root else []


def stage_remotes(seat: Seat, settings: Settings, refs: Mapping[str, str], staged: Path) -> None:
    """Stages the copies of a task's remotes.

    Each is a bare repository of refs alone, which borrows the operator's objects.
    """
    for name in _copied_remotes(seat, settings):
        folder, prefix = staged / _COPIES / name, f"refs/remotes/{name}/"
        branches = {ref.removeprefix(prefix): each for ref, each in refs.items() if ref.startswith(prefix)}
        branches.pop("HEAD", None)
        default = next((each for each in ("main", "master") if each in branches), "main")
        (folder / "refs").mkdir(parents=True)
        (folder / "objects/info").mkdir(parents=True)
        (folder / "objects/info/alternates").write_text(f"{seat.inside}/objects\n")
        (folder / "HEAD").write_bytes(os.fsencode(f"ref: refs/heads/{default}\n"))
        lines = "".join(f"{commit} refs/heads/{branch}\n" for branch, commit in sorted(branches.items()))
        (folder / "packed-refs").write_bytes(os.fsencode(lines))
        if any(len(each) == 64 for each in branches.values()):
            (folder / "config").write_text(
                "[core]\nrepositoryformatversion=1\n[extensions]\nobjectformat=sha256\n"
            )
        with suppress(FileNotFoundError):
            shutil.copy(seat.desk.common_folder / "shallow", folder)


def stage_files(seat: Seat, hooks: Path, operator: OperatorGit, staged: Path) -> None:
    """Copies the files that are rules into a folder that is laid out as a git folder.

    Everyone gets the operator's global rules, which may be all that keeps a secret out of a commit.
    """
    desk, common = seat.desk, seat.desk.common_folder
    for name in ("info", "hooks"):
        (staged / name).mkdir()
    _stage_hooks(seat, hooks, staged / "hooks")
    (staged / INHERITED).write_bytes(operator.attributes)
    personal = operator.ignore
    # An empty file holds the place of each missing include, and is no work of anyone's.
    for file in map(real_path, git_controls(desk).includes):
        if file.is_relative_to(desk.tree) and not read_small(file):
            personal += os.fsencode(f"\n/{file.relative_to(desk.tree)}")
    (staged / "info/exclude").write_bytes(b"%b\n%b" % (personal, excluded(desk)))
    for folder, name in ((common, "info/attributes"), (desk.git_folder, "info/sparse-checkout")):
        with suppress(FileNotFoundError):
            shutil.copy(folder / name, staged / name)
    if desk.tree != seat.place:
        pattern = re.sub(r"[\\*?\[]", r"\\\g<0>", str(seat.place.relative_to(desk.tree)))
        (staged / "info/sparse-checkout").write_text(f"/{pattern}/\n")
        outer = above.applying(seat, above.ATTRIBUTES, operator.attributes)
        (staged / INHERITED).write_bytes(outer + above.inherited(seat, above.ATTRIBUTES))
        for name, kind in (("info/exclude", above.IGNORE), ("info/attributes", above.ATTRIBUTES)):
            (staged / name).write_bytes(above.applying(seat, kind, read_small(staged / name) or b""))
        with open(staged / "info/exclude", "ab") as rules:
            rules.write(above.inherited(seat, above.IGNORE))


def _stage_hooks(seat: Seat, hooks: Path, staged: Path) -> None:
    """Stages the operator's hooks.

    One among the project's files is linked to, since it may look for its neighbours.
    """
    project = seat.desk.common_folder.parent
    for hook in hooks.iterdir() if hooks.is_dir() else ():
        real = real_path(hook)
        if real.is_relative_to(project) and not real.is_relative_to(seat.desk.common_folder):
            twin = seat.desk.tree / real.relative_to(project)
            if twin.is_relative_to(seat.place) and twin.exists():
                (staged / hook.name).symlink_to(twin)
                continue
            if real.is_relative_to(seat.shelf.root):
                continue
        if real.is_file() and hook.suffix != ".sample":
            shutil.copy(real, staged / hook.name)
        elif real.is_dir() and not hook.is_symlink():
            shutil.copytree(real, staged / hook.name, symlinks=True)

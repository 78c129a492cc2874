"""Repositories that commands make among a workspace's files, where no mount can have been waiting."""

import os
import re
import subprocess
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from shlex import join, quote

from core.host.git_layout import CONFIG_NAMES, is_git_folder, named_path, parse_config, read_small, real_path
from core.host.repositories.git import confined_git

_HARMLESS = re.compile(
    r"core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|symlinks|precomposeunicode"
    r"|autocrlf|eol|sparsecheckout(cone)?|worktree)|user\.(name|email)|pull\.(rebase|ff)"
    r"|extensions\.(objectformat|refstorage|worktreeconfig)|lfs\.repositoryformatversion|init\.defaultbranch"
    r"|remote\..+\.(url|fetch|mirror|tagopt|promisor|partialclonefilter)|branch\..+\.(remote|merge|rebase)"
    r"|submodule\.(.+\.)?(url|active)"
)
_SUFFIX = ".set-aside"


def search(root: Path, covered: Collection[Path]) -> list[Path]:
    """Returns each `.git`, and each other folder that git would take for a repository."""
    skipped = [
        word
        for place in covered
        for word in ("-path", re.sub(r"[\\*?\[]", r"\\\g<0>", f"{place}/.git"), "-o")
    ]
    command = ["find", str(root), "(", *skipped, "-false", ")", "-prune", "-o"]
    command += ["(", "-name", ".git", "-o", "-name", "HEAD", ")", "-print0"]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    found = [Path(os.fsdecode(each)) for each in done.stdout.split(b"\0")[:-1]]
    folders = (each.parent for each in found if each.name == "HEAD" and is_git_folder(each.parent))
    return sorted({*folders, *(each for each in found if each.name == ".git")})


def make_harmless(root: Path, found: list[Path], covered: Collection[Path], since: int) -> list[Path]:
    """Renames whatever would make git run a program in those that changed since then. Returns them."""
    scripts = {each: list(_remedies(root, each)) for each in found if _changed(each, since)}
    if changed := [each for each, lines in scripts.items() if lines]:
        pinned = [word for each in covered for word in ("--ro-bind-try", each / ".git", each / ".git")]
        aside = f'aside() {{ mv -fT --backup=numbered -- "$1" "$1{_SUFFIX}"; }}'
        lines = [aside, "set +e", *(line for each in changed for line in scripts[each]), ":"]
        confined_git(["--bind", root, root, *pinned], {}).script("\n".join(lines))
    return changed


def _changed(folder: Path, since: int) -> bool:
    parts = (folder / name for name in (*CONFIG_NAMES, "HEAD", "commondir", "hooks"))
    for path in (folder, *parts, *_hooks(folder)):
        with suppress(OSError):
            if os.lstat(path).st_ctime_ns >= since:
                return True
    return False


def _hooks(folder: Path) -> list[Path]:
    try:
        return [each for each in (folder / "hooks").iterdir() if each.suffix != ".sample"]
    except PermissionError:
        return [folder / "hooks"]
    except OSError:
        return []


def _remedies(root: Path, folder: Path) -> Iterator[str]:
    if folder.is_symlink() or not folder.is_dir():
        if _leads_out(root, named_path(folder, b"gitdir: ") or folder):
            yield join(["aside", str(folder)])
        return
    opening = join(["chmod", "u+rwx", str(folder)])
    if os.path.lexists(common := folder / "commondir") and _leads_out(root, named_path(common)):
        yield f"{opening}; aside {quote(str(common))}"
    if _hooks(folder) or (folder / "hooks").is_symlink():
        yield f"{opening}; aside {quote(str(folder / 'hooks'))}"
    for file in filter(os.path.lexists, (folder / name for name in CONFIG_NAMES)):
        content, name = None if file.is_symlink() else read_small(file), quote(str(file))
        if content is None or (entries := parse_config(content)) is None:
            yield f"{opening}; aside {name}"
        elif keys := {key for key, _ in entries if not _HARMLESS.fullmatch(key)}:
            yield f"{opening}; aside {name}; cp {name}{_SUFFIX} {name}"
            for key in sorted(keys):
                yield f"git config --file {name} --unset-all {quote(key)} || rm -f {name}"


def _leads_out(root: Path, target: Path | None) -> bool:
    """Whether a path may lead out of the workspace.

    What lies inside is looked at too. The sandbox's own folders don't exist for the operator.
    """
    return not target or not any(map(real_path(target).is_relative_to, (root, Path("/sandbox/git"))))

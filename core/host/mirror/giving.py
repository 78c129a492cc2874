"""Has a pod's repository follow the gateway's: its refs, its HEAD, its index and the operator's rules."""

import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from core.host.errors import GitError
from core.host.git_layout import GitCheckout, is_git_folder, read_small
from core.host.mirror import taking
from core.host.mirror.parcels import IN, LISTING_BYTES, checkout_of, ledger_at
from core.host.mirror.taking import OPERATOR, Agreement
from core.host.operations import Here, operation
from core.host.repositories import rules
from core.host.repositories.git import desk_git
from core.host.repositories.operations import asked_by, who
from core.host.repositories.positions import BRANCHES, UNMERGED, Entries, changes, read_position, stamp_of
from core.host.repositories.seats import Seat, Shelf, save
from core.host.sandbox.git_identity import config_text, operator_git

_FILTERED = (":(attr:filter=lfs)", ":(attr:filter=git-crypt)")
_NEEDS_KEYS = ("commit.gpgsign", "tag.gpgsign", "gpg.", "filter.git-crypt", "diff.git-crypt")
_RULES = "sidegate.config"


@dataclass(frozen=True, slots=True)
class Orders:
    stamp: str
    """The gateway's repository had this stamp."""
    object_format: str
    head: str
    refs: dict[str, str]
    entries: Entries
    """These two have only what has changed."""
    size: int
    rules: dict[str, bytes | str]
    """These files and links belong in the git folder."""


@operation(outside=True, seconds=600, largest=LISTING_BYTES, given=who)
def orders(here: Here, ledger: str, seen: str) -> Orders | None:
    """Says what a pod lacks, and packs its objects, unless the repository still has the stamp `seen`."""
    desk, folder = checkout_of(here), ledger_at(here, ledger)
    if (stamp := stamp_of(desk.git_folder, desk.common_folder)) == seen:
        return None
    git, old = desk_git(desk), taking.agreement_in(folder)
    if not old.record.head:
        check.run_outside(here)
    now = read_position(git)
    now.entries = {path: each for path, each in now.entries.items() if each != UNMERGED}
    if old.busy:  # What has stopped half-way there stands on the pod's HEAD and index.
        theirs = {ref: each for ref, each in old.record.refs.items() if ref == old.record.head}
        now = replace(now, head="", refs=now.refs | theirs, entries=old.entries)
    refs, entries = changes(old.record.refs, now.refs), changes(old.entries, now.entries)
    moved = now if now.head != old.record.head else replace(now, head="")
    objects, known = taking.objects_of(moved, refs, entries), [*old.record.refs.values()]
    size = taking.pack.run_outside(here, ledger, [*objects], known) if objects else 0
    record = replace(old.record, head=now.head or old.record.head, refs=now.refs)
    save(folder / "ordered", Agreement(record, now.entries, old.busy))
    kind = git("rev-parse", "--show-object-format")
    return Orders(stamp, kind, moved.head, refs, entries, size, _rules(here, desk))


@operation(outside=True)
def check(here: Here) -> None:
    """Raises unless a pod can work on this folder."""
    if filtered := desk_git(checkout_of(here))("ls-files", "-z", "--", *_FILTERED).partition("\0")[0]:
        raise GitError(f"Git LFS or git-crypt keeps {filtered}. Neither works in a pod; use another machine.")


@operation(outside=True, seconds=600)
def follow(here: Here, ledger: str, given: Orders, seen: str) -> str:
    """Carries the orders out in a pod, and returns its repository's new stamp.

    If that has lost the stamp `seen`, it has work to give first, and this returns nothing.
    """
    assert here.state
    marker = here.root / ".git"
    with Shelf(here.state, here.root).locked():
        if seen and taking.stamp_in_pod(here) != seen:
            return ""
        git = desk_git(GitCheckout(here.root, marker, marker))
        if not is_git_folder(marker):
            marker.mkdir(parents=True, exist_ok=True)
            git("init", "--quiet", "--template=", f"--object-format={given.object_format}")
        _lay_down(marker, given.rules)
        git("config", "include.path", _RULES)
        if given.size:
            taking.unpack(git, ledger_at(here, ledger) / IN)
        # A branch `a/b` may replace `a`, which one transaction can't do.
        for verb, gone in (("delete", True), ("update", False)):
            lines = (f"{verb} {ref} {new}".strip() for ref, new in given.refs.items() if gone == (not new))
            git("update-ref", "--stdin", stdin="".join(f"{each}\n" for each in lines))
        if given.head:
            how = ["symbolic-ref"] if given.head.startswith(BRANCHES) else ["update-ref", "--no-deref"]
            git(*how, "HEAD", given.head)
        none = "0 " + "0" * (64 if given.object_format == "sha256" else 40)
        if staged := "".join(f"{each or none}\t{path}\0" for path, each in given.entries.items()):
            git.without_filters()("update-index", "-z", "--index-info", stdin=staged)
        return taking.stamp_in_pod(here)


@operation(outside=True)
def followed(here: Here, ledger: str) -> None:
    (folder := ledger_at(here, ledger)).joinpath("ordered").replace(folder / "git")


def _rules(here: Here, desk: GitCheckout) -> dict[str, bytes | str]:
    """Returns the settings, hooks and ignore rules that a seat would get, without what needs a key."""
    assert here.state
    # No task's shelf is named, so the remotes keep their addresses. The pod's own seats make the copies.
    seat = Seat(Shelf(Path(os.devnull), here.root), here.root, desk, OPERATOR, here.root, here.root)
    settings, hooks = rules.settings_for(seat)
    del settings["core.attributesfile"]
    operator = operator_git(here.root, (here.root, *asked_by(here)[2].changeable))
    entries = [(key, value) for key, value in operator.settings.items() if key.startswith("user.")]
    entries += [(key, each) for key in settings if not key.startswith(_NEEDS_KEYS) for each in settings[key]]
    with TemporaryDirectory(dir=here.state) as scratch:
        rules.stage_files(seat, hooks, operator, staged := Path(scratch))
        # A pod has no global attributes, and would commit a file past the filter that those name.
        (staged / rules.INHERITED).unlink()
        if filtering := [each for each in operator.attributes.splitlines() if b"filter=" in each]:
            own = read_small(attributes := staged / "info/attributes") or b""
            attributes.write_bytes(b"\n".join([*filtering, own]))
        (staged / _RULES).write_bytes(config_text(entries))
        files = (each for each in staged.rglob("*") if each.is_symlink() or each.is_file())
        return {
            str(each.relative_to(staged)): str(each.readlink()) if each.is_symlink() else each.read_bytes()
            for each in files
            if each.is_symlink() or each.parent.name != "hooks" or os.access(each, os.X_OK) or each.suffix
        }


def _lay_down(marker: Path, files: dict[str, bytes | str]) -> None:
    shutil.rmtree(marker / "hooks", ignore_errors=True)
    for name, content in files.items():
        (file := marker / name).parent.mkdir(parents=True, exist_ok=True)
        file.unlink(missing_ok=True)
        if isinstance(content, str):
            file.symlink_to(content)
        else:
            file.write_bytes(content)
            file.chmod(0o755)

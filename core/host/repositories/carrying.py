"""Carries what a person's commands did in git over to the operator's repository, as far as that is safe."""

import os
import re
import shutil
from collections.abc import Collection
from pathlib import Path

from core.host.git_layout import config_entries, real_path
from core.host.repositories.exchange import FROM_SANDBOX
from core.host.repositories.flags import flagging, to_keep
from core.host.repositories.git import desk_git
from core.host.repositories.objects import bring
from core.host.repositories.positions import (
    BRANCHES,
    GITLINK,
    PROGRESS,
    TAGS,
    Entries,
    Position,
    changes,
    entries_of,
)
from core.host.repositories.seats import News, Record, Seat, save

REMEMBERED_COMMITS = 2000
_WHY = ("-m", "Sidegate: made by the agent")
_REMOTE = re.compile(r"remote\.(\w[\w.-]*)\.url", re.ASCII)
_ADDRESS = re.compile(r"(https?://|ssh://(\w[\w.-]*@)?|\w[\w.-]*@)\w[\w.-]*[:/][\w.~/:-]*", re.ASCII)


class Carrying:
    """`record` and `base` are what both had last, `own` and `desk` what each has now."""

    def __init__(
        self,
        seat: Seat,
        record: Record,
        base: Entries,
        own: Position,
        desk: Position,
        covered: Collection[Path],
    ) -> None:
        self.news: list[News] = []
        self.wrote = False
        self._seat, self._record, self._base, self._own, self._desk = seat, record, base, own, desk
        self._covered, self._git = covered, desk_git(seat.desk)

    def run(self) -> None:
        record, own, desk = self._record, self._own, self._desk
        refs = {
            ref: new
            for ref, new in changes(record.refs, own.refs).items()
            if ref.startswith((BRANCHES, TAGS)) and new != desk.refs.get(ref, "")
        }
        staged = {} if own.busy else changes(self._base, own.entries)
        switched = not own.busy and own.head not in (record.head, desk.head)
        ended = bool(record.stopped and desk.stopped and not own.busy)
        if not (refs or staged or switched or ended):
            return
        self.wrote = True
        blobs = (entry.split()[1] for entry in staged.values() if entry and not entry.startswith(GITLINK))
        wanted = {*refs.values(), *blobs, own.commit if switched else ""} - {""}
        bring(self._seat, wanted, set(desk.refs.values()))
        self._note_brought({new for ref, new in refs.items() if new and ref.startswith(BRANCHES)}, switched)
        unsafe = [path for path, entry in staged.items() if self._is_unsafe(path, entry)]
        self.news += [News("held_back", path) for path in unsafe[:1]]
        moved = {ref: new for ref, new in refs.items() if new and ref.startswith(BRANCHES)}
        gone = [ref for ref, new in refs.items() if not new and ref.startswith(BRANCHES)]
        gone = [ref for ref in gone if not self._make_way(ref, moved)]
        landed = {
            ref: self._carry_branch(ref, new, barred=bool(unsafe) and ref == own.head)
            for ref, new in moved.items()
        }
        self._carry_tags({ref: new for ref, new in refs.items() if ref.startswith(TAGS)})
        if own.busy:
            if landed.get(desk.head) == desk.head:
                old, new_entries = (entries_of(self._git, each) for each in (desk.commit, refs[desk.head]))
                self._stage(changes(old, new_entries), old)
        elif self._carry_head(
            landed.get(own.head, own.head), barred=bool(unsafe) and own.commit != desk.commit
        ):
            self._stage(staged, self._base)
            if ended:
                self._end_what_had_stopped()
        for ref in gone:
            self._delete_branch(ref)

    def _is_its_own(self, ref: str) -> bool:
        """Whether this person made a branch, and nobody else has moved it or has it checked out."""
        is_untouched = self._desk.refs[ref] == self._record.refs[ref]
        return is_untouched and ref in self._record.made and ref not in self._elsewhere()

    def _make_way(self, gone: str, moved: dict[str, str]) -> bool:
        """Renames a deleted branch whose name clashes with a new one's, as `fix` does with `fix/login`."""
        record, desk = self._record, self._desk
        ref = next((each for each in moved if each.startswith(f"{gone}/") or gone.startswith(f"{each}/")), "")
        if not (ref and self._is_its_own(gone)) or self._own.head == gone or self._shadows(ref):
            return False
        if not self._drops_only_its_own(gone, desk.refs[gone], moved[ref]):
            return False
        if not self._git.succeeds(
            "branch", "-m", "--", *(each.removeprefix(BRANCHES) for each in (gone, ref))
        ):
            return False
        for each in (record, desk):
            each.refs[ref], each.head = each.refs.pop(gone), ref if each.head == gone else each.head
        record.made.append(ref)
        return True

    def _delete_branch(self, ref: str) -> None:
        """Deletes a branch, unless the operator still stands on it because a switch was not carried."""
        old, head = self._desk.refs[ref], self._git("symbolic-ref", "-q", "HEAD", check=False)
        if ref != head and self._is_its_own(ref) and self._drops_only_its_own(ref, old, ""):
            self._git("update-ref", "-d", ref, old)

    def _note_brought(self, tips: set[str], switched: bool) -> None:
        tips |= {self._own.commit} - {""} if switched else set()
        known = {*self._desk.refs.values(), self._desk.commit} - {""}
        request = "".join([*(f"{each}\n" for each in tips), *(f"^{each}\n" for each in known)])
        new = self._git("rev-list", "--reverse", "--stdin", stdin=request).split() if tips else []
        self._record.brought = [*self._record.brought, *new][-REMEMBERED_COMMITS:]
        save(self._seat.folder / "record", self._record)  # After a kill, they still count as this person's.

    def _is_unsafe(self, path: str, entry: str) -> bool:
        """Whether an entry must stay out of the operator's index.

        A gitlink would make the operator's git enter a repository that a command has made.
        """
        file = self._seat.desk.tree / path
        if not file.is_relative_to(self._seat.place):
            return True
        is_new = entry.startswith(GITLINK) and not self._desk.entries.get(path, "").startswith(GITLINK)
        return is_new and os.path.lexists(file / ".git") and file not in self._covered

    def _carry_branch(self, ref: str, new: str, *, barred: bool) -> str:
        """Carries a branch's move over, or sets its commit aside.

        Returns the branch that now has the commit.
        """
        old, git = self._desk.refs.get(ref, ""), self._git
        if old != self._record.refs.get(ref, "") and old and self._descends(old, new):
            return ref
        if not barred and self._may_move(ref, old, new) and git.succeeds("update-ref", *_WHY, ref, new, old):
            self._record.made += [] if old else [ref]
            return ref
        aside = f"sidegate/{ref.removeprefix(BRANCHES).removeprefix('sidegate/')}-{new[:8]}"
        if self._desk.refs.get(BRANCHES + aside) != new:
            git("update-ref", *_WHY, BRANCHES + aside, new, "")
        self._record.made.append(BRANCHES + aside)
        self.news.append(News("aside", ref.removeprefix(BRANCHES), aside))
        return BRANCHES + aside

    def _may_move(self, ref: str, old: str, new: str) -> bool:
        if ref in self._elsewhere():
            return False
        if not old:
            return not self._shadows(ref)
        if not self._may_use(ref):
            return False
        # A task's branch is its own to rebase, and the reflog keeps what it had.
        is_its_own = self._seat.shelf.is_task and old == self._record.refs.get(ref)
        return is_its_own or self._drops_only_its_own(ref, old, new)

    def _may_use(self, ref: str) -> bool:
        shelf = self._seat.shelf
        its_own = (self._desk.head, f"{BRANCHES}sidegate/{shelf.root.name}", *self._record.made)
        return not shelf.is_task or ref in its_own

    def _drops_only_its_own(self, ref: str, old: str, new: str) -> bool:
        """Whether all that would be left behind came from this person, and has not been pushed."""
        other_branches = ["--not", f"--exclude={ref.removeprefix(BRANCHES)}", "--branches", "--not"]
        kept = [f"^{new}"] if new else other_branches
        dropped = self._git("rev-list", old, *kept).split()
        if not dropped:
            return True
        unpushed = self._git("rev-list", old, *kept, "--not", "--remotes").split()
        return dropped == unpushed and set(dropped) <= set(self._record.brought)

    def _descends(self, commit: str, ancestor: str) -> bool:
        return self._git.succeeds("merge-base", "--is-ancestor", ancestor, commit)

    def _shadows(self, ref: str) -> bool:
        """Whether a new ref would shadow another.

        A tag named `main`, or a branch named `origin/main`, would change what those names mean.
        """
        name = ref.split("/", 2)[2]
        return name == "HEAD" or any(
            f"{kind}{name}" in self._desk.refs for kind in (BRANCHES, TAGS, "refs/remotes/", "refs/", "")
        )

    def _elsewhere(self) -> set[str]:
        """Returns the branches that other working trees have checked out, or are rebasing."""
        desk = self._seat.desk
        others = {desk.common_folder, *desk.common_folder.glob("worktrees/*")} - {desk.git_folder}
        if dict(config_entries(desk.common_folder / "config")).get("core.bare") == "true":
            others.discard(desk.common_folder)  # Its HEAD only names the default branch.
        files = (each / name for each in others for name in ("HEAD", "rebase-merge/head-name"))
        return {
            os.fsdecode(file.read_bytes()).removeprefix("ref: ").strip() for file in files if file.exists()
        }

    def _carry_tags(self, tags: dict[str, str]) -> None:
        orders, refused = [], []
        for ref, new in tags.items():
            old = self._desk.refs.get(ref, "")
            if old and ref in self._record.made and old == self._record.refs.get(ref):
                orders.append(f"update {ref} {new} {old}\n" if new else f"delete {ref} {old}\n")
            elif not old and not self._shadows(ref):
                orders.append(f"create {ref} {new}\n")
                self._record.made.append(ref)
            else:
                refused.append(ref)
        if orders and not self._git.succeeds("update-ref", "--stdin", stdin="".join(orders)):
            refused = list(tags)
        self.news += [News("held_back", ref) for ref in refused[:1]]

    def _carry_head(self, head: str, *, barred: bool) -> bool:
        """Carries a move of HEAD over, if it may.

        Returns whether both now stand on the same commit, so that what is staged means the same.
        """
        own, desk, git = self._own, self._desk, self._git
        if head == desk.head:
            return True
        if (
            barred
            or desk.head != self._record.head
            or (own.head == desk.head and not self._seat.shelf.is_task)
        ):
            if own.head != self._record.head and not own.head.startswith(BRANCHES):
                self._carry_branch(f"{BRANCHES}detached", own.head, barred=True)
            return False
        if head.startswith(BRANCHES) and head not in self._elsewhere() and self._may_use(head):
            git("symbolic-ref", *_WHY, "HEAD", head)
        elif own.commit:
            git("update-ref", *_WHY, "--no-deref", "HEAD", own.commit)
            self.news += [News("detached", head.removeprefix(BRANCHES))] if head.startswith(BRANCHES) else []
        return True

    def _stage(self, staged: Entries, base: Entries) -> None:
        """Stages these entries in the operator's index.

        A path that the operator has staged meanwhile stays as they have it.
        """
        now = self._desk.entries
        free = {
            path: entry
            for path, entry in staged.items()
            if now.get(path) == base.get(path) and not self._is_unsafe(path, entry)
        }
        if free:
            none = "0" * len(self._git("hash-object", os.devnull))
            lines = "".join(f"{entry or f'0 {none}'}\t{path}\0" for path, entry in free.items())
            git, flags = self._git.without_filters(), to_keep(self._seat, self._git, free)
            git("update-index", "-z", "--index-info", stdin=lines)
            for option, paths in flagging({}, flags).items():
                git("update-index", "-z", option, "--stdin", stdin=paths)
        for path, entry in free.items():
            self._base.update({path: entry}) if entry else self._base.pop(path, None)

    def _end_what_had_stopped(self) -> None:
        for path in (self._seat.desk.git_folder / name for name in PROGRESS):
            shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)


def carry_remotes(seat: Seat, record: Record, changeable: Collection[Path]) -> list[News]:
    """Adds an owner's new remotes to the operator's repository, so that `git push` finds them outside.

    None is ever changed. Each is marked, since the gateway's own git has logins and the whole network.
    """
    if not seat.person.owner or os.path.islink(seat.own / "config"):
        return []
    news, git = [], desk_git(seat.desk)
    for key, address in config_entries(seat.own / "config"):
        if (found := _REMOTE.fullmatch(key)) and address and key not in record.settings:
            # A push to a folder runs that folder's hooks.
            folder = real_path(Path(address))
            is_safe_folder = os.path.isabs(address) and folder.is_dir()
            is_safe_folder &= not any(map(folder.is_relative_to, (*changeable, Path("/proc"))))
            is_safe = is_safe_folder or _ADDRESS.fullmatch(address)
            # It gets its address last, so that it is never there without its mark.
            if is_safe and git.succeeds("remote", "add", name := found[1], os.devnull):
                git("config", f"remote.{name}.{FROM_SANDBOX}", "true")
                git("config", key, folder if is_safe_folder else address)
                news.append(News("remote", f"{name} ({address})"))
    return news

"""Translates between the repository around a workspace and a user's, which has that folder alone.

Each real commit is shown as one with only the folder, or as its parent if it leaves the folder alone. A
user's commit is laid over a real one. Every translation is stored before a ref moves, so each step is safe
to repeat. The shelf must be locked.
"""

import os
import re
import shutil
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

from core.host.errors import GitError
from core.host.repositories import objects
from core.host.repositories.git import Git, desk_git
from core.host.repositories.positions import BRANCHES, GITLINK, TAGS, Entries, Position, changes
from core.host.repositories.seats import News, Record, Seat, load, save

_PEOPLE_AND_MESSAGE = "--format=author %an <%ae> %ad%ncommitter %cn <%ce> %cd%x00%B%x00"
_POINTER = re.compile(r"^oid sha256:((\w\w)(\w\w)[0-9a-f]{60})$", re.MULTILINE | re.ASCII)


@dataclass(frozen=True, slots=True)
class _Draft:
    """A commit to be written, with the people and the message of its `model`."""

    model: str
    parents: list[str]
    """Each is a commit, or else a colon and the number of an earlier draft, counted from 1."""
    folder: str
    """This is the folder's tree, and is empty if there is no such folder."""
    around: str = ""
    """This tree has all the rest."""


class Translation:
    def __init__(self, seat: Seat) -> None:
        self._seat, self._folder = seat, str(seat.place.relative_to(seat.desk.tree))
        self._real, self._store = desk_git(seat.desk), objects.store_git(seat)
        (seat.store / "objects").mkdir(parents=True, exist_ok=True)
        self._shown: dict[str, str] = load(seat.store / "shown", dict[str, str], {})
        """Each real commit or tag has the one that stands for it, or nothing if the folder came later."""

    def show(self, desk: Position, record: Record) -> Position:
        """Returns the operator's position as the user sees it, and stores the objects for that."""
        if desk.busy:
            raise GitError(f"The operator's {desk.stopped or 'merge'} has stopped half-way.")
        refs, entries = visible(desk, record), self._within(desk.entries)
        self._show_commits({*refs.values(), desk.commit}, record.refs.values())
        blobs = _lines(_blobs(entries.values()))
        missing = re.findall(r"(\w+) missing", self._store("cat-file", "--batch-check", stdin=blobs))
        self._copy(self._real, self._store, missing, ())
        self._link_large_files()
        shown = {ref: name for ref, real in refs.items() if (name := self._shown.get(real))}
        return Position(self._shown_head(desk.head), shown, "", entries)

    def lay_over(self, own: Position, desk: Position, record: Record, base: Entries) -> Position:
        """Returns what the user's position would be in the operator's repository, and stores its objects."""
        self.show(desk, record)
        before = {ref: name for ref, real in record.refs.items() if (name := self._shown.get(real))}
        moved = changes(before, own.refs)
        moved = {ref: new for ref, new in moved.items() if ref.startswith((BRANCHES, TAGS))}
        head = record.head if own.busy or own.head == self._shown_head(record.head) else own.head
        is_detached = head != record.head and not head.startswith(BRANCHES)
        staged = {} if own.busy else changes(self._within(base), self._within(own.entries))
        wanted = {*moved.values(), *_blobs(staged.values()), head if is_detached else ""} - {""}
        # The store alone must have all that these name, or a hash would fetch another folder's file.
        objects.bring_to_store(self._seat, wanted, set(before.values()))
        self._copy(self._store, self._real, _blobs(staged.values()), ())

        refs, seen = dict(record.refs), visible(desk, record)
        for ref, new in sorted(moved.items(), key=lambda each: (each[0] != desk.head, each)):
            here = (refs.get(desk.head) if desk.head in moved else "") or desk.commit
            tips = [each for each in (*seen.values(), *refs.values()) if each]
            old = seen.get(ref, "") if ref.startswith(BRANCHES) else ""
            refs[ref] = new and self._lay_ref(new, old, here, tips)
        refs = {ref: new for ref, new in refs.items() if new}
        head = self._lay_ref(head, "", desk.commit, list(refs.values())) if is_detached else head
        entries = {path: entry for path, entry in (base | staged).items() if entry}
        laid = Position(head, refs, own.stopped or ("merge" if own.busy else ""), entries)
        return self._held_to_the_folder(laid, desk, record, base)

    def _held_to_the_folder(self, own: Position, desk: Position, record: Record, base: Entries) -> Position:
        """Takes back a move onto a branch that the user can't see, or one that needs other files changed."""
        news = list[News]()

        def set_aside(ref: str, commit: str) -> None:
            name = ref.split("/", 2)[2]
            aside = f"sidegate/{name.removeprefix('sidegate/')}-{commit[:8]}"
            own.refs[BRANCHES + aside] = commit
            own.refs.update({ref: record.refs[ref]}) if ref in record.refs else own.refs.pop(ref, None)
            news.append(News("aside", name, aside))

        moved, seen = changes(record.refs, own.refs), visible(desk, record)
        taken = [ref for ref in moved if ref in desk.refs and ref not in seen and ref.startswith(BRANCHES)]
        is_switch = own.head not in (record.head, desk.head)
        is_move = own.head == desk.head and (own.head in moved or own.head != record.head)
        is_barred = (is_switch or is_move) and self._differ_elsewhere(desk.commit, own.commit)
        for ref in taken:
            if moved[ref] == desk.refs[ref]:  # A kill may have kept it from being noted.
                record.refs[ref] = moved[ref]
            else:
                is_barred |= ref == own.head
                set_aside(ref, moved[ref])
        if is_barred:
            if is_move and own.commit:
                set_aside(own.head if own.head in moved else f"{BRANCHES}detached", own.commit)
            elif not own.head.startswith(BRANCHES):
                set_aside(f"{BRANCHES}detached", own.head)
            news += [] if news else [News("other_folders", own.head.removeprefix(BRANCHES))]
            own = replace(own, head=record.head, entries=dict(base))
        self._seat.shelf.tell(news, self._seat.person)
        return own

    def _differ_elsewhere(self, old: str, new: str) -> bool:
        trees = [each or self._real("hash-object", "-t", "tree", os.devnull) for each in (old, new)]
        others = f":(exclude,literal){self._folder}"
        return not self._real.succeeds("diff-tree", "-r", "--quiet", *trees, "--", others)

    def _show_commits(self, tips: Collection[str], earlier: Iterable[str]) -> None:
        """Translates the commits that `git log` would list for the folder."""
        if not (tips := [each for each in tips if each and each not in self._shown]):
            return
        request = _lines([*tips, *(f"^{each}" for each in earlier if each in self._shown)])
        history = _history(self._real, request)
        if any(each not in history and each not in self._shown for each in chain(*history.values())):
            history = _history(self._real, _lines(tips))  # A shallow history has been deepened.
        new = {commit: parents for commit, parents in reversed(history.items()) if commit not in self._shown}
        folders = self._trees(self._real, {*new, *(each for parents in new.values() for each in parents)})
        shown, drafts = dict(self._shown), list[_Draft]()
        for commit, parents in new.items():
            if same := [each for each in parents if folders[each] == folders[commit]]:
                shown[commit] = shown[same[0]]
            elif parents or folders[commit]:
                kept = filter(None, dict.fromkeys(shown[each] for each in parents))
                drafts.append(_Draft(commit, list(kept), folders[commit]))
                shown[commit] = f":{len(drafts)}"
            else:
                shown[commit] = ""
        written = self._write(drafts, self._store)
        self._remember({commit: written.get(shown[commit], shown[commit]) for commit in new})

    def _lay_ref(self, new: str, old: str, here: str, others: list[str]) -> str:
        """Returns the real commit or tag for a ref that the user has moved from the real `old`.

        A move forward goes on top of `old`, whatever has happened in other folders meanwhile. Any other
        begins where it forks from `old`, at one of the `others`, or where it forks from `here` or from them.
        """
        history = _history(self._store, new)
        if not (tip := next(iter(history), "")):
            raise GitError("A tag that names no commit can't be carried. Delete it.")
        onto = old
        if not old or self._shown[old] not in (*history, ""):
            found = {self._shown[each]: each for each in self._translated(_lines(others))}
            tips = {self._shown.get(each): each for each in others}
            found |= self._newest(here)
            found |= {shown: each for shown, each in tips.items() if shown and shown != self._shown.get(here)}
            found |= self._newest(old)
            fork = tip
            while fork and fork not in found:
                fork = next(iter(history[fork]), "")
            onto = found.get(fork, "")
        commit = self._lay_commits(history, onto)
        if new == tip:
            return commit
        rest = self._store.run(["git", "cat-file", "tag", new]).split("\n", 2)[2]
        self._remember({(tag := self._real("mktag", stdin=f"object {commit}\ntype commit\n{rest}")): new})
        return tag

    def _lay_commits(self, history: dict[str, list[str]], onto: str) -> str:
        """Writes the commits that `onto` lacks, and returns the last.

        Each takes its other folders from the history of `onto`, so not even a merge changes one.
        """
        real = self._newest(onto)
        needed, new = {tip := next(iter(history))}, list[str]()
        for commit, parents in history.items():
            if commit in needed and commit not in real:
                new.append(commit)
                needed.update(parents or [""])
        beneath = {shown: commit for shown, commit in real.items() if shown in needed}
        newest_first = list(beneath.values())
        folders, wholes = self._trees(self._store, new), self._trees(self._real, newest_first, whole=True)
        drafts = list[_Draft]()
        for commit in reversed(new):
            parents = [each for each in history[commit] or [""] if each in real]
            if under := [beneath[each] for each in parents if each in beneath]:
                beneath[commit] = min(under, key=newest_first.index)
            around = wholes.get(beneath.get(commit, ""), "")
            drafts.append(_Draft(commit, [real[each] for each in parents], folders[commit], around))
            real[commit] = f":{len(drafts)}"
        written = self._write(drafts, self._real)
        self._remember({written[real[commit]]: commit for commit in new})
        return written.get(real[tip], real[tip])

    def _newest(self, tip: str) -> dict[str, str]:
        """Returns the newest commit in a real history for each that is shown, newest first."""
        found: dict[str, str] = {}
        for commit in self._translated(tip):
            found.setdefault(self._shown[commit], commit)
        return found

    def _translated(self, tips: str) -> list[str]:
        """Returns a real history, without what has been fetched below a shallow one."""
        return [each for each in _history(self._real, tips) if each in self._shown]

    def _write(self, drafts: list[_Draft], target: Git) -> dict[str, str]:
        """Writes commits, and returns each by its number. The target gets only what they name."""
        if not drafts:
            return {}
        with TemporaryDirectory(dir=self._seat.folder) as scratch:
            stores = (each / "objects" for each in (self._seat.desk.common_folder, self._seat.store))
            both = {"GIT_ALTERNATE_OBJECT_DIRECTORIES": ":".join(map(_quoted, stores))}
            git = replace(
                self._real, variables={**self._real.variables, **both, "GIT_OBJECT_DIRECTORY": scratch}
            )
            listing = ("--no-walk=unsorted", "--no-commit-header", "--date=raw", "--encoding=UTF-8")
            models = _lines(each.model for each in drafts)
            said = git("rev-list", *listing, _PEOPLE_AND_MESSAGE, "--stdin", stdin=models).split("\0")
            orders = []
            for number, (draft, people, text) in enumerate(
                zip(drafts, said[::2], said[1::2], strict=False), 1
            ):
                orders += ["commit refs/draft", f"mark :{number}", people.strip()]
                orders += [f"data {len(os.fsencode(text))}", text]
                orders += [f"{'merge' if n else 'from'} {each}" for n, each in enumerate(draft.parents)]
                orders.append(f'M 040000 {draft.around} ""' if draft.around else "deleteall")
                orders.append(
                    f"{f'M 040000 {draft.folder}' if draft.folder else 'D'} {_quoted(self._folder)}"
                )
                orders += ["", f"get-mark :{number}", "reset refs/draft", ""]  # So no ref is written.
            commits = git(
                "fast-import", "--quiet", "--date-format=raw-permissive", stdin=_lines(orders)
            ).split()
            known = {each for draft in drafts for each in draft.parents if not each.startswith(":")}
            self._copy(git, target, commits, known)
        return {f":{number}": commit for number, commit in enumerate(commits, 1)}

    def _copy(self, source: Git, target: Git, wanted: Collection[str], known: Collection[str]) -> None:
        if wanted:
            objects.copy(self._seat, source, target, _lines([*wanted, *(f"^{each}" for each in known)]))

    def _remember(self, shown: dict[str, str]) -> None:
        if shown.keys() - self._shown.keys():
            self._shown = shown | self._shown
            save(self._seat.store / "shown", self._shown)

    def _trees(self, git: Git, commits: Collection[str], *, whole: bool = False) -> dict[str, str]:
        """Returns the folder's tree in each commit, or else the whole one."""
        asked = _lines(f"{each}:{'' if whole else self._folder}" for each in commits)
        said = git("cat-file", "--batch-check=%(objecttype) %(objectname)", "--buffer", stdin=asked)
        trees = (line[5:] if line.startswith("tree ") else "" for line in said.split("\n"))
        return dict(zip(commits, trees, strict=False))

    def _link_large_files(self) -> None:
        """Puts the contents of the folder's LFS files into the store."""
        if not (store := self._seat.desk.common_folder / "lfs/objects").is_dir():
            return
        search = ("grep", "--cached", "-hI", "--no-color", "--no-line-number", "--no-column", "^oid sha256:")
        said = self._real(*search, "--", f":(literal){self._folder}", check=False)
        for name, first, second in _POINTER.findall(said):
            source, target = (
                each / first / second / name for each in (store, self._seat.store / "lfs/objects")
            )
            if source.exists() and not target.exists():
                target.parent.mkdir(parents=True, exist_ok=True)
                with suppress(OSError):
                    os.link(source, target)
                    continue
                shutil.copyfile(source, draft := self._seat.store / "draft")
                draft.replace(target)

    def _shown_head(self, head: str) -> str:
        return head if head.startswith(BRANCHES) else self._shown.get(head) or f"{BRANCHES}detached"

    def _within(self, entries: Entries) -> Entries:
        return {path: entry for path, entry in entries.items() if path.startswith(f"{self._folder}/")}


def visible(desk: Position, record: Record) -> dict[str, str]:
    """Returns the refs that a user has made or found checked out. Other names may tell of other folders."""
    names = {desk.head, *record.refs, *record.made}
    return {ref: real for ref, real in desk.refs.items() if ref in names}


def _history(git: Git, request: str) -> dict[str, list[str]]:
    """Returns commits with their parents, each before those."""
    listing = ("rev-list", "--topo-order", "--parents", "--ignore-missing", "--stdin")
    lines = git(*listing, stdin=request).splitlines() if request else []
    return {commit: parents for commit, *parents in map(str.split, lines)}


def _blobs(entries: Iterable[str]) -> set[str]:
    return {each.split()[1] for each in entries if each and not each.startswith(GITLINK)}


def _lines(words: Iterable[str]) -> str:
    return "".join(f"{each}\n" for each in words)


def _quoted(path: str | Path) -> str:
    return '"' + "".join(f"\\{byte:03o}" for byte in os.fsencode(path)) + '"'

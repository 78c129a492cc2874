"""Works out who changed what, by a snapshot whenever those at work in a workspace change.

The snapshot after a step is taken while the model thinks, and also serves as the one before the next step.
"""

import asyncio
import hashlib
import logging
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from core.engine.engine import Engine
from core.engine.ports import Notice
from core.git.snapshots import SnapshotStore
from core.host.errors import GitMissing, ToolError
from core.host.snapshots.diffs import DiffTotals
from core.host.snapshots.finding import FolderTooLarge
from core.store.checkpoints import NO_CLAIM, Checkpoint, Claim, Source
from core.store.conversations import Conversation
from core.store.transaction import Tx
from core.support.clock import LONG_AGO, Moment
from core.workspace.errors import Unusable
from core.workspace.protocols import Unreachable, WorkspaceId

log = logging.getLogger(__name__)

_SWEEP_AFTER_BYTES = 100_000_000
_CUTS_BORNE = 5
_FRESH_SECONDS = 10
_TRUSTED_SECONDS = 900
_TOO_LARGE_SECONDS = 3600

Pause = Callable[[], AbstractAsyncContextManager[None]]
"""Within this, the caller changes nothing, as while it waits for an approval."""


class Author(NamedTuple):
    conversation: int
    turn: int


BY_HAND = Author(0, 0)
"""What a person's own command changes is no conversation's."""


@dataclass(eq=False)
class TrackedFolder:
    snapshots: SnapshotStore
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    calls: Counter[Author] = field(default_factory=Counter)
    tree: str = ""
    taken_at: Moment = LONG_AGO
    last_author: Author | None = None
    """The latest snapshot followed a step of this author's, and nobody has been at work since."""
    problem: Notice | None = None
    retry_at: Moment = LONG_AGO
    claims: dict[Author, Claim] = field(default_factory=dict)
    unlooked: set[Author] = field(default_factory=set)
    """These have been at work since the bulky folders were last looked into."""
    holding: set[Author] = field(default_factory=set)
    """The files that have no copy are linked for these."""
    closely: bool = False
    """The next snapshot looks into them."""

    @property
    def name(self) -> str:
        return str(self.snapshots.workspace.path)

    @property
    def machine(self) -> str:
        return self.snapshots.workspace.machine

    @property
    def at_work(self) -> list[int]:
        return [each.conversation for each in self.unlooked]

    async def hold_spares(self, author: Author) -> None:
        """Links only at a turn's first change, since gzip and its like want forcing for a linked file."""
        is_first = author not in self.holding
        self.holding.add(author)
        if self.snapshots.has_gaps:
            async with self.lock:  # A call beside the first waits here too.
                with suppress(ToolError):
                    if is_first:
                        await self.snapshots.hold_spares(author.conversation)

    async def release_spares(self) -> None:
        async with self.lock:
            with suppress(ToolError):  # The next sweep tries again.
                await self.snapshots.release_spares(self.at_work)


class Checkpoints:
    def __init__(self, engine: Engine, root: str) -> None:
        """Keeps the snapshots' stores in `root`, under the host's state folder."""
        self.root = root
        self.totals: dict[int, DiffTotals] = {}
        """This has what a conversation's turn changed, just while its answer is being posted."""
        self._engine = engine
        self._folders: dict[str, TrackedFolder] = {}
        self._watched_jobs: set[tuple[TrackedFolder, int]] = set()

    def folder(self, workspace: Path | str) -> TrackedFolder:
        if (name := str(workspace)) not in self._folders:
            store = SnapshotStore(self._engine.workspaces, self.store_of(name), WorkspaceId(Path(name)))
            self._folders[name] = TrackedFolder(store)
        return self._folders[name]

    def store_of(self, workspace: Path | str) -> str:
        return f"{self.root}/{hashlib.sha256(str(workspace).encode()).hexdigest()[:32]}"

    @asynccontextmanager
    async def changing(
        self, workspace: Path, author: Author, claim: Claim = NO_CLAIM
    ) -> AsyncIterator[Pause]:
        """Records what changes in the workspace meanwhile as the author's.

        A failed snapshot holds nothing up.
        """
        folder = self.folder(workspace)

        async def begin() -> None:
            await self._align(folder, claims={author: claim})
            self.claim(workspace, author, claim)

        @asynccontextmanager
        async def pause() -> AsyncIterator[None]:
            self._leave(folder, author)
            try:
                yield
            finally:
                folder.calls[author] += 1
            await begin()

        if author not in folder.unlooked:
            await self._look_closely(folder)
            folder.closely = True
            folder.unlooked.add(author)
        folder.calls[author] += 1
        try:
            await begin()
            if author.turn:
                await folder.hold_spares(author)
            yield pause
        finally:
            if not author.turn:  # No turn's end will follow.
                folder.closely = True
                folder.unlooked.discard(author)
            self._leave(folder, author)

    def claim(self, workspace: Path, author: Author, claim: Claim) -> None:
        """Notes what a call writes that is within `changing`."""
        claims = self.folder(workspace).claims
        claims[author] = claims.get(author, claim) | claim

    async def catch_up(self, workspace: Path) -> None:
        """Records what jobs have changed until now, as before the folder is removed."""
        await self._align(self.folder(workspace), again=True)

    async def shrink(self, workspace: Path) -> None:
        """Cuts the store of a folder that is gone down to what its checkpoints changed."""
        store, folder = self._engine.store, self.folder(workspace)
        async with folder.lock:
            folder.tree, folder.last_author = "", None
            if folder.name in await store.read(lambda tx: tx.checkpoints.used_workspaces()):
                kept = await store.read(lambda tx: tx.checkpoints.in_workspace(folder.name))
                await folder.snapshots.keep_only(kept)

    def warn_once(self, tx: Tx, conversation: Conversation, workspace: Path, language: str) -> None:
        problem, main = self.folder(workspace).problem, tx.conversations.lineage(conversation)[-1]
        if problem and tx.checkpoints.first_warning(main.id, str(workspace)):
            self._engine.listener.noticed(tx, conversation, language, problem)

    async def settled(self, select: Callable[[Tx], list[Checkpoint]], *, ending: int = 0) -> list[Checkpoint]:
        """Returns the chosen checkpoints of one workspace, the latest, with all that has changed until now.

        The turn of the conversation `ending` is about to give its answer.
        """
        store = self._engine.store
        if not (found := await store.read(select)):
            return []
        for name in {each.workspace for each in found if not each.new_tree}:
            await self._align(self.folder(name), again=True, ending=ending)
        closed = [each for each in await store.read(select) if each.new_tree]
        return [each for each in closed if each.workspace == closed[-1].workspace]

    async def count(self, conversation: int, turn: int) -> None:
        """Work out `totals` for the turn's answer."""
        for folder in self._unlooked(conversation):
            await self._look_closely(folder)
        found = await self.settled(lambda tx: tx.checkpoints.of_turn(conversation, turn), ending=conversation)
        if found := [each for each in found if each.turn == turn]:
            try:
                self.totals[conversation] = await self.folder(found[0].workspace).snapshots.totals(found)
            except ToolError as error:
                log.warning("A turn's changes could not be counted: %s", error)

    def turn_ended(self, conversation: int) -> None:
        """Closes the checkpoints that an ended turn still owns.

        A job outlives a turn that failed, and from then on anyone may be changing the files.
        """

        async def realign() -> None:
            for each in await self._engine.store.read(lambda tx: tx.checkpoints.all_open()):
                if (each.conversation, each.source) == (conversation, "own"):
                    await self._align(self.folder(each.workspace))

        for folder in self._unlooked(conversation):
            self._engine.tasks.start(self._look_closely(folder))
        if self._watched_jobs:
            self._engine.tasks.start(realign())

    def with_spares(self) -> list[TrackedFolder]:
        return [each for each in self._folders.values() if each.snapshots.has_spares]

    async def recover(self) -> None:
        """Close what the last process left open. After a long time, anyone may have changed the files."""

        def distrust(tx: Tx) -> set[str]:
            left = tx.checkpoints.all_open()
            for each in left:
                if each.source == "own" and tx.now - each.opened_at > _TRUSTED_SECONDS:
                    tx.checkpoints.change(each.id, source="shared")
            for conversation, name, turn in tx.checkpoints.unlooked():
                if (main := tx.conversations.find(conversation)) and main.turn and main.turn.number == turn:
                    self.folder(name).unlooked.add(author_of(main))
                    self.folder(name).snapshots.is_bulky = True
            return {each.workspace for each in left}

        in_pods = {str(each.record.folder) for each in self._engine.workspaces.pods.all}
        for name in await self._engine.store.run(distrust):
            if (folder := self.folder(name)).machine or name in in_pods:  # Nobody else may wait for those.
                self._engine.tasks.start(self._align(folder, again=True))
            else:
                await self._align(folder, again=True)

    def _unlooked(self, conversation: int) -> list[TrackedFolder]:
        folders = self._folders.values()
        return [each for each in folders if any(one.conversation == conversation for one in each.unlooked)]

    async def _look_closely(self, folder: TrackedFolder) -> None:
        """Records what has changed in bulky folders as the work of those at work since the last look."""
        idle, folder.unlooked = Counter(folder.unlooked - folder.calls.keys()), set(folder.calls)
        folder.holding &= folder.unlooked
        if idle and folder.snapshots.has_spares:
            self._engine.tasks.start(folder.release_spares())
        if idle and folder.snapshots.is_bulky:
            folder.calls += idle
            try:
                await self._align(folder)
            finally:
                folder.calls -= idle
                folder.closely = True
            await self._align(folder, again=True)

    def _leave(self, folder: TrackedFolder, author: Author) -> None:
        folder.calls -= Counter([author])
        if author not in folder.calls:
            self._engine.tasks.start(self._align(folder))

    async def _align(
        self,
        folder: TrackedFolder,
        *,
        again: bool = False,
        ending: int = 0,
        claims: dict[Author, Claim] | None = None,
    ) -> None:
        """Have one open checkpoint for each who is at work. With `again`, begin new ones in any case."""
        store, now = self._engine.store, self._engine.clock.now
        async with folder.lock:
            opened, wanted = await store.read(
                lambda tx: (tx.checkpoints.open_in(folder.name), self._at_work(tx, folder, ending))
            )
            same = {Author(each.conversation, each.turn): each.source for each in opened} == wanted
            if same and not (again and opened):
                if folder.calls and not opened:
                    folder.last_author = None
                return
            fresh = now() - folder.taken_at < _FRESH_SECONDS and [folder.last_author] == list(wanted)
            if wanted and not folder.tree:  # A stop must not leave copies that no erasing would find.
                await store.run(partial(_note_users, folder.name, list(wanted)))
            if opened or not fresh:
                await self._snapshot(folder)
            alone = len(opened) == 1 and not wanted
            folder.last_author = Author(opened[0].conversation, opened[0].turn) if alone else None
            await store.run(partial(self._turn_over, folder, wanted, claims or {}))

    async def _snapshot(self, folder: TrackedFolder) -> None:
        folder.tree, folder.taken_at = "", LONG_AGO
        if (now := self._engine.clock.now()) < folder.retry_at:
            return
        try:
            folder.tree = await self._take(folder)
            folder.taken_at, folder.problem = now, None
        except GitMissing:
            folder.problem = Notice("checkpoints_need_git")
        except FolderTooLarge:
            folder.problem, folder.retry_at = Notice("checkpoints_too_large"), now + _TOO_LARGE_SECONDS
        except ToolError as error:
            log.warning("No checkpoint could be taken of %s: %s", folder.name, error)
            folder.problem = Notice("checkpoints_failed")
            is_slow = self._engine.clock.now() - now > _FRESH_SECONDS
            if is_slow and not (folder.machine and isinstance(error, Unreachable)):  # Each step would be too.
                folder.retry_at = now + _TOO_LARGE_SECONDS

    async def _take(self, folder: TrackedFolder) -> str:
        """Takes a snapshot. Another machine is waited for, or a cut link would cost a turn its way back."""
        take = partial(folder.snapshots.take, create=bool(folder.calls), closely=folder.closely)
        folder.closely = False
        for _ in range(_CUTS_BORNE if folder.machine else 0):
            try:
                await self._engine.workspaces.on(folder.machine).wait()
                return await take()
            except Unusable:
                raise
            except Unreachable as error:
                log.info("A checkpoint of %s is taken again: %s", folder.name, error)
        return await take()

    def _at_work(self, tx: Tx, folder: TrackedFolder, ending: int) -> dict[Author, Source]:
        """Returns who may be changing the folder now, and how surely.

        Calls come before jobs, or one dev server would make every change in its workspace doubtful.
        """
        if folder.calls:
            source: Source = "own" if len(folder.calls) == 1 else "shared"
            return {author: source for author in folder.calls if tx.conversations.find(author.conversation)}
        mains = {}
        for job in tx.jobs.running():
            conversation = tx.conversations[job.conversation]
            if (
                self._engine.policy.rights(tx, conversation, job.actor).workspace
                == folder.snapshots.workspace.path
            ):
                main = tx.conversations.lineage(conversation)[-1]
                mains[main.id] = main
        return {
            author_of(main, ended=main.id == ending): (
                "own" if len(mains) == 1 and main.turn and main.id != ending else "background"
            )
            for main in mains.values()
        }

    def _turn_over(
        self, folder: TrackedFolder, wanted: dict[Author, Source], claims: dict[Author, Claim], tx: Tx
    ) -> None:
        for each in tx.checkpoints.open_in(folder.name):
            claim = folder.claims.get(Author(each.conversation, each.turn), each.claim)
            _close(tx, replace(each, claim=claim), folder.tree)
        for author in folder.claims.keys() - wanted.keys():
            tx.after(partial(folder.claims.pop, author, None))
        for author in _note_users(folder.name, list(wanted), tx):
            if folder.snapshots.is_bulky and author.turn:
                tx.checkpoints.note_unlooked(author.conversation, folder.name, author.turn)
            if folder.tree:
                checkpoint = Checkpoint(
                    conversation=author.conversation,
                    turn=author.turn,
                    position=tx.log.end(author.conversation),
                    workspace=folder.name,
                    source=wanted[author],
                    old_tree=folder.tree,
                    opened_at=tx.now,
                    claim=claims.get(author, NO_CLAIM),
                )
                tx.checkpoints.add(checkpoint)
        for job in tx.jobs.running() if wanted else ():
            tx.after(partial(self._watch, folder, job.id))
        if folder.snapshots.grown > _SWEEP_AFTER_BYTES and not wanted:
            tx.checkpoints.request_sweep(folder.name)

    def _watch(self, folder: TrackedFolder, job: int) -> None:
        def ended(tx: Tx) -> bool | None:
            return not ((found := tx.jobs.find(job)) and found.state == "running") or None

        async def align_after_end() -> None:
            await self._engine.store.until(f"job:{job}", ended)
            self._watched_jobs.discard((folder, job))
            await self._align(folder)

        if (folder, job) not in self._watched_jobs:
            self._watched_jobs.add((folder, job))
            self._engine.tasks.start(align_after_end())


def author_of(main: Conversation, *, ended: bool = False) -> Author:
    """Returns the turn that changes count for. Between turns that is the next one, which hears of them."""
    return Author(main.id, main.turn.number if main.turn and not ended else main.turns + 1)


def _note_users(workspace: str, authors: list[Author], tx: Tx) -> list[Author]:
    """Notes that these conversations have used the workspace, and returns those that have not been erased."""
    left = [each for each in authors if tx.conversations.find(each.conversation)]
    for each in left:
        tx.checkpoints.note_user(each.conversation, workspace)
    if left != authors:
        tx.checkpoints.request_sweep(workspace)
    return left


def _close(tx: Tx, checkpoint: Checkpoint, tree: str) -> None:
    """Closes a checkpoint at this tree.

    One that found no change goes, and one that carries on from the last is joined to it. A command's claim
    must not cover what was saved while another ran, so those stay apart.
    """
    tx.checkpoints.remove(checkpoint.id)
    if tree in ("", checkpoint.old_tree):
        return None
    closed = replace(checkpoint, new_tree=tree)
    if closed.source == "background":
        closed = replace(closed, turn=author_of(tx.conversations[closed.conversation]).turn)
    last = tx.checkpoints.latest_in(closed.workspace)
    kind = attrgetter("conversation", "turn", "source", "undone")
    if last and last.new_tree == closed.old_tree and kind(last) == kind(closed):
        claim = last.claim | closed.claim
        if claim.complete or last.claim == closed.claim:
            return tx.checkpoints.change(last.id, new_tree=tree, claim=claim)
    tx.checkpoints.add(closed)

"""Keeps a card current. It looks after each turn, and polls the forge only while a pull request is open."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from core.engine.engine import Engine
from core.engine.ports import Notice
from core.forges import types
from core.forges.errors import RateLimited
from core.git import pushing
from core.git.remotes import Remote, Remotes
from core.host import landing
from core.host.errors import GitError
from core.host.policy import Command
from core.store.conversations import Actor, Conversation, Turn
from core.store.task_cards import Checks, PullState, Pushes, Remark, Review, TaskCard, Work
from core.store.tasks import Task
from core.store.transaction import Tx
from core.support.errors import ToolError
from core.workspace.protocols import Process
from core.workspace.workspaces import Binding
from gateway import texts
from gateway.chat.declare import on_due
from gateway.conversation import hooks, task_states
from gateway.features.pulls.card import Cards, conversation_of, is_at_work
from gateway.features.pulls.news import News, Report
from gateway.features.pulls.problems import FAILURES, FromFork, NoForge, Problem, problem_of
from gateway.features.tasks.worktree import TaskWorktrees
from gateway.settings import Settings
from gateway.support.deferred import Finish, WorkKind

if TYPE_CHECKING:
    from core.forges.forge import Forge

LOOK = WorkKind("look_at_task", int)
POLL = WorkKind("poll_pull", int, timed=True)
_SLOWEST = 20
_AFTER_COMMAND_SECONDS = 5
"""The command's commits have been carried over by then."""
_MOST_LOGS = 3
_REMARK_CHARACTERS = 2000
_REMARK_LINES = 6


@dataclass(slots=True)
class Scene:
    """A task as it is now. Whoever has this holds the task's lock."""

    task: Task
    card: TaskCard
    remote: Remote | None = None

    @property
    def branch(self) -> str:
        """Returns the name of the task's branch on the remote."""
        return self.task.upstream or self.task.branch

    def on_forge(self) -> "tuple[Remote, Forge]":
        remote, pull = self.remote, self.card.pull
        is_another = remote and pull and pull.state == "open" and pull.repo not in ("", remote.repo)
        if not (remote and remote.forge) or is_another:
            raise NoForge
        return remote, remote.forge


@dataclass(frozen=True)
class Follower:
    engine: Engine
    remotes: Remotes
    worktrees: TaskWorktrees
    cards: Cards
    news: News
    settings: Settings
    _locks: WeakValueDictionary[int, asyncio.Lock] = field(default_factory=WeakValueDictionary)

    @task_states.on_task_open
    def opened(self, tx: Tx, task: Task, _: Conversation, language: str) -> None:
        is_known = bool(tx.task_cards.find(task.id))
        if not is_known:
            pull = PullState(repo="", number=task.pull) if task.pull else None
            tx.task_cards.add(TaskCard(task=task.id, language=language, pull=pull))
        tx.task_cards.change(task.id, deleting=False)
        self.cards.draw(tx, task.id, move=is_known)
        LOOK.schedule(tx, task.id, task.id)

    @task_states.on_task_close
    def closed(self, tx: Tx, task: Task) -> None:
        POLL.cancel(tx, task.id)
        self.cards.draw(tx, task.id)

    @hooks.on_turn_end
    def turn_ended(self, tx: Tx, conversation: Conversation, turn: Turn, _: Notice | None) -> bool:
        if conversation.task and (task := tx.tasks[conversation.task]).has_worktree:
            ensure_card(tx, task, turn.origin.language)
            LOOK.schedule(tx, task.id, task.id)
        return False

    @hooks.on_command_start
    def command_started(self, binding: Binding, command: Command, process: Process) -> None:
        if binding.origin and binding.main and not command.program and "git" in command.text:
            self.engine.tasks.start(self._after_command(binding.main, process))

    async def _after_command(self, main: int, process: Process) -> None:
        def look_soon(tx: Tx) -> None:
            if (conversation := tx.conversations.find(main)) and conversation.task:
                POLL.schedule(tx, conversation.task, conversation.task, delay=_AFTER_COMMAND_SECONDS)

        with suppress(ToolError):
            await process.wait()
        await self.engine.store.run(look_soon)

    @on_due(LOOK)
    async def look(self, number: int, _: int) -> Finish:
        return await self._tend(number, thorough=True)

    @on_due(POLL)
    async def poll(self, number: int, _: int) -> Finish:
        return await self._tend(number, thorough=False)

    @asynccontextmanager
    async def scene(self, number: int) -> AsyncIterator[Scene | None]:
        """Yields None if the task is not open, or its workspace is gone. Afterwards the card is drawn."""

        def find(tx: Tx) -> Scene | None:
            name = conversation.workspace if (conversation := conversation_of(tx, number)) else ""
            is_gone = name and name not in self.worktrees.policy.workspaces.folders(tx)
            return None if is_gone else _scene(number, tx)

        async with self._locks.setdefault(number, asyncio.Lock()):
            yield (scene := await self.engine.store.run(find))
            if scene:
                await self.engine.store.run(lambda tx: self.cards.draw(tx, number))

    async def store(self, scene: Scene, work: Callable[[Tx], object]) -> None:
        """Stores work and refreshes the scene's card, unless the task has been erased meanwhile."""

        def run(tx: Tx) -> TaskCard:
            if not (tx.task_cards.find(scene.task.id) and conversation_of(tx, scene.task.id)):
                return scene.card
            work(tx)
            return tx.task_cards[scene.task.id]

        scene.card = await self.engine.store.run(run)

    async def measure(self, scene: Scene, *, thorough: bool) -> None:
        """Compares the task's branch with its base, for the card.

        A `thorough` look first carries everyone's commits over, and counts what is not committed.
        """
        task, old, path = scene.task, scene.card.work, Path(scene.task.repository)
        repository, uncommitted = self.remotes.repository(path), old.uncommitted
        if thorough and not await self.engine.store.run(lambda tx: is_at_work(tx, task.id)):
            uncommitted = len((await self.worktrees.state(task)).uncommitted)
        scene.remote = remote = await self.remotes.of(path)
        base = old.base or task.base or (remote and (await remote.fetch([""])).default)
        if not (base := base or await repository.call(landing.current_branch)):
            raise GitError("The repository is on no branch, so the task has no base.")
        found = await repository.call(landing.measure, task.branch, base, remote.name if remote else "")
        work = Work(
            way="local" if not remote else "forge" if remote.forge else "remote",
            base=base,
            against=found.base,
            head=found.head,
            commits=found.commits,
            behind=found.behind,
            files=found.totals.files,
            added=found.totals.added,
            removed=found.totals.removed,
            uncommitted=uncommitted,
            offered="" if remote else await self.remotes.offered(path),
        )
        if work != old and not (work.head == old.head == scene.card.merged):  # A merged card keeps its size.
            await self.store(scene, lambda tx: tx.task_cards.change(task.id, work=work))

    async def remember(self, scene: Scene, pushes: Pushes) -> None:
        if pushes != scene.card.pushes:
            await self.store(scene, lambda tx: tx.task_cards.change(scene.task.id, pushes=pushes))

    async def push(self, scene: Scene) -> None:
        (remote, forge), work, remember = scene.on_forge(), scene.card.work, partial(self.remember, scene)
        is_workflow = (await forge.repository(remote.repo)).is_workflow
        await pushing.push_branch(
            remote, scene.branch, work.base, work.head, scene.card.pushes, is_workflow, remember
        )

    async def _tend(self, number: int, *, thorough: bool) -> Finish:
        async with self.scene(number) as scene:
            if not scene:
                return None
            problem, wait = Problem(), 0.0
            try:
                await self.measure(scene, thorough=thorough)
                if scene.card.stage == "open":
                    await self._follow(scene)
            except pushing.Held as held:
                await self.store(scene, partial(self.news.held, number=number, held=held))
                return partial(_poll_later, number, self.settings.forge_poll, wait)
            except FAILURES as error:
                problem, wait = problem_of(error), error.seconds if isinstance(error, RateLimited) else 0
            is_open = scene.card.stage == "open"
            if is_open or problem.kind or scene.card.problem != "held":
                aloud = is_open and problem.kind != "limited"
                await self.store(scene, lambda tx: self.news.held_up(tx, number, problem, aloud=aloud))
        return partial(_poll_later, number, self.settings.forge_poll, wait)

    async def _follow(self, scene: Scene) -> None:
        """Takes in the pull request's state, and pushes new commits.

        The forge is read first, so that nothing is pushed to a pull request that has ended.
        """
        (remote, forge), card = scene.on_forge(), scene.card
        assert card.pull
        pull = await forge.pull(remote.repo, card.pull.number)
        if pull.state == "open" and pull.base != card.work.base:  # Someone has changed it on the forge.
            await remote.fetch([pull.base])
            work = replace(card.work, base=pull.base)
            await self.store(scene, lambda tx: tx.task_cards.change(card.task, work=work))
            await self.measure(scene, thorough=False)
            await self.store(scene, lambda tx: self.cards.draw(tx, card.task, move=True))
        report = await self._report(scene, pull)
        await self.store(scene, lambda tx: self.news.heard(tx, card.task, report))
        if pull.state != "open":
            return
        if pull.head != card.work.head:
            if pull.fork:
                raise FromFork
            await self.push(scene)
            await self.store(scene, partial(_pushed, card.task))
        elif pull.head != card.pushes.tip and not pull.fork:  # A later removal shows only against this.
            tip = (await remote.fetch([scene.branch])).branches.get(scene.branch, "")
            await self.remember(scene, await pushing.seen_at(remote.copy, scene.card.pushes, tip))

    async def _report(self, scene: Scene, pull: types.Pull) -> Report:
        (remote, forge), card = scene.on_forge(), scene.card
        assert card.pull
        state = replace(card.pull, repo=remote.repo, url=pull.url, state=pull.state, head=pull.head)
        if pull.state != "open":
            return Report(state)
        checks, reviews = await forge.checks(remote.repo, pull), await forge.reviews(remote.repo, pull.number)
        failed = [each for each in checks if each.outcome == "failed"]
        review, reviewers = _review(reviews)
        state = replace(
            state,
            conflicts=pull.mergeable == "conflicts" and card.pull.head == pull.head,
            checks=_checks(checks, card.pull.checks),
            failed=tuple(texts.shorten(each.name, 60) for each in failed[:10]),
            review=review,
            reviewers=reviewers,
        )
        # A turn that is under way may be mending it already.
        is_new = pull.head == card.work.head != card.following.failed_at
        if not is_new or await self.engine.store.run(lambda tx: is_at_work(tx, card.task)):
            failed = []
        logs = [(each.name, await forge.log(remote.repo, each)) for each in failed[:_MOST_LOGS]]
        seen, comments = set(card.following.seen), await forge.comments(remote.repo, pull.number)
        remarks = [await _remark(remote, each) for each in comments if not (each.ours or each.id in seen)]
        return Report(state, remarks, logs)


def ensure_card(tx: Tx, task: Task, language: str) -> None:
    """Adds the task's card if it has none, as a task of format 2 doesn't."""
    if not tx.task_cards.find(task.id):
        tx.task_cards.add(TaskCard(task=task.id, language=language))


def _scene(number: int, tx: Tx) -> Scene | None:
    task, card = tx.tasks.find(number), tx.task_cards.find(number)
    return (
        Scene(task, card) if task and card and task.state == "open" and conversation_of(tx, number) else None
    )


def _poll_later(number: int, soonest: float, wait: float, tx: Tx) -> None:
    """Schedules the next poll of an open pull request.

    The longer nothing has happened, the less often it asks.
    """
    if (scene := _scene(number, tx)) and scene.card.stage == "open":
        usual = (tx.now - scene.card.following.changed_at) / 10
        POLL.schedule(tx, number, number, delay=max(wait, soonest, min(usual, soonest * _SLOWEST)))


def _pushed(number: int, tx: Tx) -> None:
    card = tx.task_cards[number]
    assert card.pull
    checks: Checks = "none" if card.pull.checks == "none" else "pending"
    if conversation := conversation_of(tx, number):
        creator = tx.accounts.find(tx.tasks[number].creator)
        by = Actor(tx.tasks[number].creator, creator.name if creator else "", owner=False)
        tx.audit.note(by, "pushed", conversation.workspace, f"#{card.pull.number} {card.work.head[:7]}")
    pull = replace(card.pull, head=card.work.head, checks=checks, failed=(), conflicts=False)
    tx.task_cards.change(number, pull=pull, following=replace(card.following, changed_at=tx.now))


def _checks(checks: list[types.Check], before: Checks) -> Checks:
    """Sums up a commit's checks.

    Where there have been checks, a commit that has none is still waiting for them. One whose checks were all
    skipped has passed none.
    """
    outcome = types.outcome(checks)
    if outcome is None:
        return "none" if before == "none" else "pending"
    return "none" if outcome == "skipped" else outcome


def _review(reviews: list[types.Review]) -> tuple[Review, tuple[str, ...]]:
    approved = types.approved(reviews)
    names = tuple(each.author for each in reviews if each.writer and each.approves == approved)[:10]
    return "approved" if approved else "changes" if names else "none", names


async def _remark(remote: Remote, comment: types.Comment) -> Remark:
    """Turns a forge's comment into a bounded remark.

    Where the forge gives no lines, they are read from the commit.
    """
    lines = comment.hunk.splitlines()
    if not lines and comment.line and comment.commit.isalnum():
        with suppress(ToolError):
            file = await remote.copy("cat-file", "blob", f"{comment.commit}:{comment.path}")
            lines = file.encode(errors="replace").decode().split("\n")[: comment.line]
    shown = [each[:200] for each in lines if not each.startswith(("@@", "diff --git", "--- ", "+++ "))]
    text = comment.text.strip()
    return Remark(
        id=comment.id,
        author=texts.shorten(comment.author, 60),
        writer=comment.writer,
        text=text[:_REMARK_CHARACTERS] + "…" * (len(text) > _REMARK_CHARACTERS),
        path=texts.shorten(comment.path, 200),
        line=comment.line,
        lines="\n".join(shown[-_REMARK_LINES:]),
    )

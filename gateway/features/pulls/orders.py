"""Carries out what a person asked of a task's card. Each order is stored first, and is safe to repeat."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from shlex import join
from typing import Any, Literal

from adapters.contract import Act
from core.engine.engine import Engine
from core.forges.errors import NotReady, StaleHead
from core.git import pushing
from core.git.remotes import Remotes
from core.host import landing
from core.host.policy import Author, Command
from core.store.audit import Action
from core.store.conversations import Input, Origin
from core.store.events import Told
from core.store.task_cards import Following, PullState
from core.store.tasks import Task
from core.store.transaction import Tx
from core.support.errors import ToolError
from core.support.secrets import Redactor
from core.workspace.protocols import Workspace
from gateway import texts
from gateway.chat.declare import on_due
from gateway.chat.request import ChatRequests, Refusal
from gateway.conversation.task_states import WorktreeWork
from gateway.features.pulls import writing
from gateway.features.pulls.card import (
    Cards,
    accept_button,
    can_delete,
    conversation_of,
    is_at_work,
    merge_tag,
    pull_link,
)
from gateway.features.pulls.following import LOOK, Follower, Scene
from gateway.features.pulls.problems import FAILURES, Problem, problem_of
from gateway.features.pulls.rights import MergeRights
from gateway.features.tasks.closing import TaskClosing
from gateway.support.deferred import Finish, WorkKind

_MERGE_TRIES = 10
_MERGE_PAUSE_SECONDS = 2
_UPDATE_SECONDS = 600


@dataclass(frozen=True, slots=True, kw_only=True)
class Order:
    action: Literal["open", "merge", "update", "delete", "accept"]
    task: int
    act: Act
    commit: str = ""
    shown: str = ""
    """The person agreed to this: a merge's tag, or a remote's address."""
    tries: int = 0


ORDER = WorkKind("task_order", Order)


def give(tx: Tx, order: Order, delay: float = 0) -> None:
    """Schedules an order for a task. A second tap takes the place of the first."""
    ORDER.schedule(tx, f"{order.task} {order.action}", order, delay=delay)


@dataclass(frozen=True)
class Orders:
    engine: Engine
    remotes: Remotes
    requests: ChatRequests
    follower: Follower
    cards: Cards
    rights: MergeRights
    closing: TaskClosing
    redact: Redactor

    @on_due(ORDER)
    async def carry_out(self, order: Order, _: int) -> Finish:
        steps = {"open": self._open, "merge": self._merge, "update": self._update, "delete": self._delete}
        steps["accept"] = self._accept
        async with self.follower.scene(order.task) as scene:
            is_allowed = await self.engine.store.run(lambda tx: bool(self.requests.of(tx, order.act)))
            if not (scene and is_allowed):
                return None
            try:
                await self.follower.measure(scene, thorough=True)
                await steps[order.action](scene, order)
            except pushing.Held as held:
                if order.action == "merge":
                    return partial(self._tell, order, "pulls.workflows_for_owner", cause=str(held))
                await self.follower.store(
                    scene, partial(self.follower.news.held, number=order.task, held=held)
                )
            except FAILURES as error:
                if isinstance(error, NotReady) and order.tries < _MERGE_TRIES:
                    return lambda tx: give(tx, replace(order, tries=order.tries + 1), _MERGE_PAUSE_SECONDS)
                problem = problem_of(error)
                return partial(self._tell, order, f"pull_problem.{problem.kind}", cause=problem.cause)
        return None

    async def delete_own_branch(self, task: Task, _: WorktreeWork) -> None:
        """Deletes a merged task's local branch once its worktree is gone. One that has moved on stays."""
        card = await self.engine.store.run(lambda tx: tx.task_cards.find(task.id))
        if card and card.deleting and card.merged:
            repository = self.remotes.repository(Path(task.repository))
            with suppress(ToolError):
                await repository.call(landing.delete_branch, task.branch, card.merged)

    def _tell(self, order: Order, key: str, tx: Tx, **values: Any) -> None:
        """Tells the task's place how an order went. An owner who was asked in private hears there too."""
        self.cards.say(tx, order.task, key, **values)
        self._tell_asker(order, key, tx, **values)
        LOOK.schedule(tx, order.task, order.task)

    def _tell_asker(self, order: Order, key: str, tx: Tx, **values: object) -> None:
        request, conversation = self.requests.of(tx, order.act), conversation_of(tx, order.task)
        if request and conversation and conversation.place != request.place.key:
            request.say(key, **values)

    def _record(self, tx: Tx, order: Order, action: Action, detail: str) -> None:
        request, conversation = self.requests.of(tx, order.act), conversation_of(tx, order.task)
        if request and conversation:
            tx.audit.note(request.actor, action, conversation.workspace, detail)

    def _offer_remote(self, order: Order, tx: Tx) -> None:
        request, conversation = self.requests.of(tx, order.act), conversation_of(tx, order.task)
        card = tx.task_cards[order.task]
        buttons = ((accept_button(card.language, card),),)
        self.cards.say(tx, order.task, "pulls.offered", buttons, address=card.work.offered)
        if request and conversation and not request.actor.owner:
            self.rights.offer_remote(tx, card, conversation, request.actor.name)
            self.cards.say(tx, order.task, "pulls.owners_offered")

    async def _accept(self, scene: Scene, order: Order) -> None:
        path, store = Path(scene.task.repository), partial(self.follower.store, scene)
        if not await self.remotes.accept(path, order.shown):
            return await store(partial(self._tell, order, "refusal.stale"))

        def accepted(tx: Tx) -> None:
            self._record(tx, order, "remote_accepted", order.shown)
            self._tell(order, "pulls.accepted", tx, address=order.shown)
            self.cards.draw(tx, order.task, move=True)

        await store(accepted)
        if remote := await self.remotes.of(path):
            await remote.fetch([scene.card.work.base])
        await self.follower.measure(scene, thorough=False)

    async def _open(self, scene: Scene, order: Order) -> None:
        if scene.card.work.offered:
            return await self.follower.store(scene, partial(self._offer_remote, order))
        (remote, forge), work, store = scene.on_forge(), scene.card.work, partial(self.follower.store, scene)
        if scene.card.stage == "open":
            return await store(lambda tx: LOOK.schedule(tx, order.task, order.task))
        if not work.commits or scene.card.stage == "merged":
            return await store(partial(self._tell, order, "pulls.nothing_committed"))
        await self.follower.push(scene)
        messages = await remote.repository.call(landing.messages, work.head, remote.tracking(work.base))
        conversation = await self.engine.store.run(lambda tx: conversation_of(tx, order.task))
        template = await writing.template(remote, await forge.repository(remote.repo), work.base)
        named = self.redact(conversation.title) if conversation else ""
        title, body = writing.describe(named, [*map(self.redact, messages)], template)
        pull = await forge.open_pull(
            remote.repo, branch=scene.branch, commit=work.head, base=work.base, title=title, body=body
        )

        def opened(tx: Tx) -> None:
            card = tx.task_cards[order.task]
            state = PullState(repo=remote.repo, number=pull.number, url=pull.url, head=pull.head)
            link = pull_link(card.language, state)
            if pull.state == "closed":
                return self._tell(order, "pulls.stays_closed", tx, link=link)
            seen = card.following.seen if card.pull and card.pull.number == pull.number else ()
            tx.task_cards.change(order.task, pull=state, following=Following(seen=seen, changed_at=tx.now))
            self.follower.news.held_up(tx, order.task, Problem(), aloud=False)
            self._tell(order, "pulls.opened", tx, link=link)
            self._record(tx, order, "pushed", f"#{pull.number} {work.head[:7]}")
            if current := conversation_of(tx, order.task):
                note = f"[Your branch is now pull request #{pull.number}. Sidegate pushes each new commit.]"
                self.follower.news.note(tx, current, note)

        await store(opened)

    async def _merge(self, scene: Scene, order: Order) -> None:
        def merger(tx: Tx) -> tuple[Author, bool] | None:
            request, conversation = self.requests.of(tx, order.act), conversation_of(tx, order.task)
            if not (request and conversation and self.rights.has(tx, request.account.id, conversation)):
                return None
            actor = request.actor
            is_operator = actor.owner and self.engine.workspaces.is_operator(actor.account)
            return self.engine.workspaces.author(actor.account, actor.name, is_operator), actor.owner

        card, work, commit = scene.card, scene.card.work, order.commit
        if card.merged == commit or not (found := await self.engine.store.run(merger)):
            return
        if merge_tag(work) != order.shown:
            raise StaleHead(work.head)
        (author, is_owner), message = found, f"Merge branch '{scene.branch}'"
        if work.way == "forge":
            assert card.pull
            remote, forge = scene.on_forge()
            if (await forge.pull(remote.repo, card.pull.number)).base != work.base:
                raise StaleHead(commit)
            await forge.merge(remote.repo, card.pull.number, commit)
        elif scene.remote:
            await pushing.merge_into(scene.remote, work.base, commit, message, author, owner=is_owner)
        else:
            repository = self.remotes.repository(Path(scene.task.repository))
            await repository.call(landing.merge, commit, work.base, message, author)

        def merged(tx: Tx) -> None:
            is_its = card.pull and work.way == "forge"
            pull = replace(card.pull, state="merged", head=commit) if card.pull and is_its else None
            tx.task_cards.change(order.task, pull=pull)
            self.follower.news.merged(tx, order.task, commit)
            self._record(
                tx, order, "merged", f"{f'#{pull.number} ' if pull else ''}{commit[:7]} → {work.base}"
            )
            self._tell_asker(order, "pulls.merged_into", tx, base=work.base)

        await self.follower.store(scene, merged)

    async def _update(self, scene: Scene, order: Order) -> None:
        """Merges the base and the remote's commits into the task's branch.

        It rebases only to drop what someone has removed there, so no pushed commit and no review is lost.
        """
        remote, card, store = scene.remote, scene.card, partial(self.follower.store, scene)
        steps, removed = [], ""
        if remote:
            found = (await remote.fetch([card.work.base, scene.branch])).branches
            pushes = await pushing.seen_at(remote.copy, card.pushes, found.get(scene.branch, ""))
            await self.follower.remember(scene, pushes)
            tip = remote.tracking(scene.branch)
            if removed := await pushing.last_removed(remote, pushes, card.work.head, found.values()):
                steps.append(["rebase", "--rebase-merges", "--onto", tip, removed])
            elif pushes.theirs:
                steps.append(["merge", "--no-edit", tip if pushes.theirs == pushes.tip else pushes.theirs])
            await self.follower.measure(scene, thorough=False)
        if scene.card.work.behind or removed:
            steps.append(["merge", "--no-edit", scene.card.work.against])
        line = " && ".join(join(["git", *each]) for each in steps)
        if steps and (failure := await self._run(order, line)) is not None:
            return await store(partial(self._hand_over, order, line, failure))
        await self.follower.measure(scene, thorough=True)
        moved = scene.card.work.head != card.work.head

        def updated(tx: Tx) -> None:
            key = "pulls.dropped" if removed else "pulls.updated" if moved else "pulls.up_to_date"
            self._tell(order, key, tx, base=card.work.base)
            if moved and (conversation := conversation_of(tx, order.task)):
                self.follower.news.note(tx, conversation, f"[Sidegate ran this in your repository: {line}]")

        await store(updated)

    async def _run(self, order: Order, line: str) -> str | None:
        """Runs a line in the sandbox, as the person who asked.

        Returns the output if the agent must take over.
        """

        def open_workspace(tx: Tx) -> Workspace | None:
            request, conversation = self.requests.of(tx, order.act), conversation_of(tx, order.task)
            if not (request and conversation) or is_at_work(tx, order.task):
                return None
            return self.engine.workspace(tx, conversation, request.actor)

        if not (workspace := await self.engine.store.run(open_workspace)) or await workspace.problem():
            return ""
        process = await workspace.start("update", Command(line, network=workspace.network))
        code = await process.wait_or_kill(self.engine.clock, _UPDATE_SECONDS)
        return None if code == 0 else process.output.read()[0][-4000:] or f"exit code {code}"

    def _hand_over(self, order: Order, line: str, output: str, tx: Tx) -> None:
        request, conversation = self.requests.of(tx, order.act), conversation_of(tx, order.task)
        if not (request and conversation):
            return
        tried = f"Sidegate ran it, and it stopped with this output:\n{output}\n" if output else ""
        text = (
            f"[The person asks you to bring your branch up to date, with: {line}\n{tried}"
            "See it through. Resolve any conflict so that both sides' intent is kept, test, and commit.]"
        )
        card = tx.task_cards[order.task]
        self.cards.say(tx, order.task, "pulls.agent_updates", base=card.work.base)
        told, origin = Told(self.redact(text)), Origin(language=card.language)
        given = Input(
            conversation=conversation.id, told=told, actor=request.actor, origin=origin, mode="queue"
        )
        self.engine.inputs.send(tx, given)

    async def _delete(self, scene: Scene, order: Order) -> None:
        """Deletes a merged branch on the remote, and closes the task.

        The local branch goes once that is done.
        """
        card = scene.card
        if can_delete(card) and card.pull and scene.remote and scene.remote.forge:
            remote, forge = scene.on_forge()
            if not (await forge.pull(remote.repo, card.pull.number)).fork:
                await pushing.delete_branch(remote, scene.branch, card.work.base, card.merged)

        def close(tx: Tx) -> None:
            request = self.requests.of(tx, order.act)
            try:
                if request:
                    self.closing.close(request, tx.tasks[order.task])
                    tx.task_cards.change(order.task, deleting=can_delete(card))
            except Refusal as refusal:
                self.cards.post(tx, order.task, texts.text(card.language, refusal.key, **refusal.values))

        await self.follower.store(scene, close)

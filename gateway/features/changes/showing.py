"""The line under an answer that changed files, its Diff button, and `/diff`."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from adapters.contract import Act, Button
from adapters.markdown import fenced
from core.engine.checkpoints import Checkpoints
from core.git.branches import TaskBranch
from core.git.page import render_page
from core.git.patches import split_patch
from core.git.remotes import Remotes
from core.host.snapshots import diffs
from core.store.checkpoints import Checkpoint, last_turn
from core.store.conversations import Conversation, Turn
from core.store.database import Store
from core.store.places import About
from core.store.transaction import Tx
from core.support.errors import ToolError
from core.support.secrets import Redactor
from core.workers.pool import Workers
from gateway import texts
from gateway.chat.declare import Command, OnButton, on_due
from gateway.chat.parse import word
from gateway.chat.request import ChatRequest, ChatRequests, Refusal
from gateway.conversation import hooks
from gateway.conversation.talk import Talk
from gateway.delivery import spool
from gateway.delivery.platforms import Platforms
from gateway.features.changes import rights
from gateway.people.access import account_of
from gateway.people.policy import RightsPolicy
from gateway.present.presenter import FinalAnswer
from gateway.support.deferred import Finish, WorkKind

_INLINE_CHARACTERS = 1700
_INLINE_LINES = 50
_COLOURING_SECONDS = 15
_READING_TOOLS = ("read", "changes", "bash")


@dataclass(frozen=True, slots=True, kw_only=True)
class DiffOrder:
    conversation: int
    act: Act
    language: str
    turn: int = 0
    """With 0, it is the last turn that changed anything."""
    every_turn: bool = False


DIFF = WorkKind("diff", DiffOrder)


@dataclass(frozen=True)
class Diffs:
    store: Store
    checkpoints: Checkpoints
    policy: RightsPolicy
    requests: ChatRequests
    talk: Talk
    workers: Workers
    platforms: Platforms
    spool: Path
    redact: Redactor
    remotes: Remotes

    @hooks.on_answer
    def add_totals(self, _: Tx, conversation: Conversation, turn: Turn, answer: FinalAnswer) -> FinalAnswer:
        totals, language = self.checkpoints.totals.get(conversation.id), turn.origin.language
        if not (totals and totals.files):
            return answer
        button = Button(f"diff:{conversation.id}:{turn.number}", texts.plain(language, "button.diff"))
        return replace(answer, footer=_summary(language, totals), buttons=(*answer.buttons, (button,)))

    @Command("diff", "scope", group="work", position=1, choices=("all",))
    def command(self, request: ChatRequest, argument: str) -> None:
        if word(argument) not in ("", "all", "全部"):
            raise Refusal("usage.diff")
        main = request.tx.conversations.lineage(self.talk.meant(request))[-1]
        self.order(request, main, every_turn=bool(word(argument)))

    @OnButton("diff", int, int)
    def pressed(self, request: ChatRequest, number: int, turn: int) -> None:
        self.order(request, rights.pressed_in(request, number), turn=turn)

    @on_due(DIFF)
    async def show(self, order: DiffOrder, _: int) -> Finish:
        try:
            branch = await self.store.run(partial(self._branch, order))
            patch = await (branch.patch(self.remotes) if branch else self._of_turns(order))
            if not (patch and patch.totals.files):
                return self._reply(order, "pulls.nothing_committed" if branch else "changes.none")
            text, file = await self._written(order, patch)
            if branch and (count := branch.card.work.uncommitted):
                text += f"\n\n{texts.text(order.language, 'pulls.left_out', count=count)}"
        except Refusal as refusal:
            return self._reply(order, refusal.key)
        except (ToolError, OSError) as error:
            return self._reply(order, "changes.failed", cause=error)

        def post(tx: Tx) -> None:
            if request := self.requests.of(tx, order.act):
                # A reply takes the lines that it quotes to the agent, whose own work they are.
                side = request.replies_to("side")
                about = About("side", side) if side else About("main", order.conversation)
                request.post(text, personal=True, file=file, about=about)
            elif file:
                tx.after(partial(spool.discard, file))

        return post

    def order(
        self, request: ChatRequest, main: Conversation, turn: int = 0, every_turn: bool = False
    ) -> None:
        self.talk.check(request, main)
        order = DiffOrder(
            conversation=main.id, act=request.act, language=request.language, turn=turn, every_turn=every_turn
        )
        if not (self._branch(order, request.tx) or self._visible(order, request.tx)):
            raise Refusal("changes.not_kept" if turn else "changes.none")
        DIFF.schedule(request.tx, f"{request.place.key} {request.act.key}", order, conversation=main.id)

    def _branch(self, order: DiffOrder, tx: Tx) -> TaskBranch | None:
        """Returns the task's branch if all changes are asked for: those are what a merge would bring."""
        main, request = tx.conversations.find(order.conversation), self.requests.of(tx, order.act)
        if not (order.every_turn and main and request and (branch := TaskBranch.of(tx, main))):
            return None
        if not self.policy.rights(tx, main, request.actor).has_any(*_READING_TOOLS):
            raise Refusal("changes.no_rights")
        return branch

    async def _of_turns(self, order: DiffOrder) -> diffs.Patch | None:
        found = await self.checkpoints.settled(partial(self._visible, order))
        found = found if order.every_turn else last_turn(found)
        return await self.checkpoints.folder(found[0].workspace).snapshots.patch(found) if found else None

    def _visible(self, order: DiffOrder, tx: Tx) -> list[Checkpoint]:
        if not (request := self.requests.of(tx, order.act)):
            return []
        found = [each for each in tx.checkpoints.of(order.conversation) if order.turn in (0, each.turn)]
        return rights.permitted(self.policy, request, found, _READING_TOOLS)

    async def _written(self, order: DiffOrder, patch: diffs.Patch) -> tuple[str, Path | None]:
        language, text = order.language, self.redact(patch.text)
        title = _summary(language, patch.totals)
        if not patch.cut and len(text) <= _INLINE_CHARACTERS and text.count("\n") <= _INLINE_LINES:
            blocks = (
                f"{texts.text(language, 'changes.file', name=each.name)}\n{_diff_block(each.lines)}"
                for each in split_patch(text)
            )
            return "\n\n".join([title, *blocks]), None
        note = texts.plain(language, "changes.cut") if patch.cut else ""
        page = b""
        with suppress(ToolError):  # Some text takes the highlighter too long, or too much memory.
            page = await self.workers.run(
                account_of(order.act), render_page, text, title, note, language, seconds=_COLOURING_SECONDS
            )
        platform = self.platforms.get(order.act.place.platform)
        if not page or (platform and len(page) > platform.adapter.capabilities.upload_limit):
            return title, await spool.keep(self.spool, "diff.txt", f"{text}\n{note}".encode())
        return title, await spool.keep(self.spool, "diff.html", page)

    def _reply(self, order: DiffOrder, key: str, **values: object) -> Callable[[Tx], None]:
        def post(tx: Tx) -> None:
            if request := self.requests.of(tx, order.act):
                request.post(request.text(key, **values), personal=True)

        return post


def _summary(language: str, totals: diffs.DiffTotals) -> str:
    key = "changes.one_file" if totals.files == 1 else "changes.files"
    return texts.plain(language, key, count=totals.files, added=totals.added, removed=totals.removed)


def _diff_block(lines: list[str]) -> str:
    return fenced("\n".join(lines)).replace("\n", "diff\n", 1)

"""`/skills`, and a skill's name as a command. Listing is too slow for a transaction, so it is deferred."""

from dataclasses import dataclass
from pathlib import Path

from adapters.contract import Act
from adapters.markdown import escape
from core.engine.engine import Engine
from core.files.catalogue import catalogue_of, has_skill
from core.store.transaction import Tx
from core.tools.skill import request_for
from core.workers.pool import Workers
from core.workspace.protocols import Workspace
from gateway.chat import unknown
from gateway.chat.declare import Command, OnUnknownCommand, on_due
from gateway.chat.parse import TypedCommand, word
from gateway.chat.request import ChatRequest, ChatRequests, Refusal
from gateway.conversation import forks
from gateway.conversation.talk import Talk
from gateway.people.access import account_of
from gateway.support.deferred import Finish, WorkKind

LIST_SKILLS: WorkKind[Act] = WorkKind("skills", Act)


@dataclass(frozen=True)
class Skills:
    engine: Engine
    requests: ChatRequests
    talk: Talk
    workers: Workers
    shared: Path | None

    @Command("skills", "name", group="work", position=6)
    def command(self, request: ChatRequest, argument: str) -> None:
        self.talk.check(request, self.talk.meant(request))
        if not argument:
            return LIST_SKILLS.schedule(request.tx, request.act.key, request.act)
        name, *words = argument.split(maxsplit=1)
        if not self._run(request, name, "".join(words)):
            raise Refusal("skills.unknown")

    @OnUnknownCommand()
    def typed_as_command(self, request: ChatRequest, typed: TypedCommand) -> None:
        if not self._run(request, typed.name, typed.argument):
            unknown.suggest(request, typed.name)

    def _run(self, request: ChatRequest, typed: str, words: str) -> bool:
        """Has the agent use the named skill, and returns whether there is one.

        It goes by folder names, which needs no waiting.
        """
        tx, conversation = request.tx, forks.nearest(request)
        workspace = self.engine.workspace(tx, conversation, request.actor)
        for name in dict.fromkeys((typed, word(typed), typed.replace("-", "_"))):
            if has_skill(workspace, self.shared, name):
                self.talk.say(request, self.talk.meant(request), f"{request_for(name)} {words}".strip())
                return True
        return False

    @on_due(LIST_SKILLS)
    async def show(self, act: Act, _: int) -> Finish:
        def folder(tx: Tx) -> Workspace | None:
            request = self.requests.of(tx, act)
            return self.engine.workspace(tx, self.talk.meant(request), request.actor) if request else None

        if not (workspace := await self.engine.store.run(folder)):
            return None
        catalogue = await catalogue_of(self.workers, account_of(act), workspace, self.shared)

        def finish(tx: Tx) -> None:
            if request := self.requests.of(tx, act):
                found = [
                    f"- **{escape(each.name)}**: {escape(each.description)}" for each in catalogue.skills
                ]
                problems = [request.text("skills.problem", problem=each) for each in catalogue.problems]
                listed = (
                    ["\n".join(found), request.text("skills.how")] if found else [request.text("skills.none")]
                )
                request.post("\n\n".join([*listed, *problems]), personal=True)

        return finish

"""`/skills`. Reading the folders is too slow for a transaction, so it is deferred."""

from dataclasses import dataclass
from pathlib import Path

from adapters.contract import Act
from adapters.markdown import escape
from core.files.catalogue import catalogue_of
from core.store.database import Store
from core.store.transaction import Tx
from core.workers.pool import Workers
from gateway.chat.declare import Command, on_due
from gateway.chat.request import ChatRequest, ChatRequests
from gateway.features.talk import Talk
from gateway.people.access import account_of
from gateway.people.policy import RightsPolicy
from gateway.support.deferred import Finish, WorkKind

LIST_SKILLS: WorkKind[Act] = WorkKind("skills", Act)


@dataclass(frozen=True)
class Skills:
    store: Store
    policy: RightsPolicy
    requests: ChatRequests
    talk: Talk
    workers: Workers
    shared: Path | None

    @Command("skills")
    def command(self, request: ChatRequest, _: str) -> None:
        self.talk.here(request)
        LIST_SKILLS.schedule(request.tx, request.act.key, request.act)

    @on_due(LIST_SKILLS)
    async def show(self, act: Act, _: int) -> Finish:
        def folder(tx: Tx) -> Path | None:
            request = self.requests.of(tx, act)
            return (
                self.policy.rights(tx, self.talk.here(request), request.actor).workspace if request else None
            )

        if not (workspace := await self.store.run(folder)):
            return None
        catalogue = await catalogue_of(self.workers, account_of(act), workspace, self.shared)

        def finish(tx: Tx) -> None:
            if request := self.requests.of(tx, act):
                found = [
                    f"- **{escape(each.name)}**: {escape(each.description)}" for each in catalogue.skills
                ]
                problems = [request.text("skills.problem", problem=each) for each in catalogue.problems]
                request.post(
                    "\n\n".join(["\n".join(found) or request.text("skills.none"), *problems]), personal=True
                )

        return finish

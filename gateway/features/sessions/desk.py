"""The conversations that an outside agent has kept itself, as at the operator's desk. Listing is deferred."""

from dataclasses import dataclass
from functools import partial

from adapters.contract import Act, Button
from core.agents.acp.agent import AcpAgent
from core.agents.acp.process import AgentLaunch
from core.agents.acp.wire import ListedSession
from core.engine.ports import Notice
from core.store.agents import AgentSession
from core.store.conversations import Conversation
from core.store.database import Store
from core.store.transaction import Tx
from gateway import texts
from gateway.chat.declare import TAG, OnButton, on_due, tag_of
from gateway.chat.request import ChatRequest, ChatRequests, Refusal
from gateway.conversation.talk import TITLE_CHARACTERS
from gateway.people.policy import RightsPolicy
from gateway.support import places
from gateway.support.deferred import Finish, WorkKind

_LISTED = 10


@dataclass(frozen=True, slots=True)
class DeskLookup:
    act: Act
    conversation: int
    """This conversation's agent is asked, in its workspace."""
    chosen: str = ""
    """This is the tag of the session to pick up. Without one, all are listed."""


LOOK_UP = WorkKind("agent_sessions", DeskLookup)


@dataclass(frozen=True)
class DeskSessions:
    """Their titles are the operator's own, so only an owner sees them, and only in private."""

    store: Store
    agent: AcpAgent
    policy: RightsPolicy
    requests: ChatRequests

    def offer(self, request: ChatRequest, conversation: Conversation) -> None:
        if self._launch(request, conversation.id):
            LOOK_UP.schedule(request.tx, request.place.key, DeskLookup(request.act, conversation.id))

    @OnButton("desk", int, TAG)
    def pressed(self, request: ChatRequest, number: int, tag: str) -> None:
        if not request.actor.owner:
            raise Refusal("refusal.owners_only")
        if not self._launch(request, number):
            raise Refusal("refusal.stale")
        LOOK_UP.schedule(request.tx, request.place.key, DeskLookup(request.act, number, tag))

    @on_due(LOOK_UP)
    async def look_up(self, lookup: DeskLookup, _: int) -> Finish:
        def launch_now(tx: Tx) -> AgentLaunch | None:
            request = self.requests.of(tx, lookup.act)
            return self._launch(request, lookup.conversation) if request else None

        launch = await self.store.run(launch_now)
        return partial(self._finish, lookup, launch, await self.agent.sessions(launch)) if launch else None

    def _launch(self, request: ChatRequest, number: int) -> AgentLaunch | None:
        conversation = request.tx.conversations.find(number)
        here = conversation and conversation.place == request.place.key
        if not (conversation and here and request.actor.owner and request.place.private):
            return None
        rights = self.policy.rights(request.tx, conversation, request.actor)
        program = self.agent.programs().get(rights.agent)
        binding = rights.binding(request.actor, [conversation])
        return AgentLaunch(rights.agent, program, binding) if program else None

    def _finish(
        self, lookup: DeskLookup, launch: AgentLaunch, found: list[ListedSession] | Notice, tx: Tx
    ) -> None:
        request = self.requests.of(tx, lookup.act)
        if not request or self._launch(request, lookup.conversation) != launch:
            return None
        if isinstance(found, Notice):
            return request.say(f"notice.{found.kind}", **found.details)
        # A session that is another conversation's must not be run twice, nor shown outside its place.
        taken = tx.conversations.agent_sessions(launch.name)
        free = {tag_of(each.session_id): each for each in found if each.session_id not in taken}
        if lookup.chosen:
            chosen = free.get(lookup.chosen)
            return self._pick_up(request, lookup, launch, chosen) if chosen else request.say("refusal.stale")
        buttons = [
            (Button(f"desk:{lookup.conversation}:{tag}", self._title(request, each)),)
            for tag, each in list(free.items())[:_LISTED]
        ]
        if buttons:
            request.post(request.text("agent.desk", name=launch.name), personal=True, buttons=tuple(buttons))

    def _pick_up(
        self, request: ChatRequest, lookup: DeskLookup, launch: AgentLaunch, chosen: ListedSession
    ) -> None:
        source, title = request.tx.conversations[lookup.conversation], self._title(request, chosen)
        request.tx.conversations.change(
            places.begin(request.tx, request.place, request.account.id, title).id,
            agent=launch.name,
            workspace=source.workspace,
            task=source.task,
            session=AgentSession(id=chosen.session_id, workspace=str(launch.workspace)),
        )
        request.say("agent.picked_up", title=title, name=launch.name)

    def _title(self, request: ChatRequest, session: ListedSession) -> str:
        title = texts.shorten(self.agent.redact(session.title or ""), TITLE_CHARACTERS)
        return title or request.plain("label.untitled")

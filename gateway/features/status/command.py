"""`/status`: what a conversation's agent is doing."""

from dataclasses import dataclass

from adapters.contract import Button
from core.agents.builtin.profile import Profiles
from core.engine.engine import Engine
from core.engine.ports import Rights
from core.store.agents import AgentSession
from core.store.conversations import Conversation
from core.store.places import About
from core.store.web import AllowedHost
from core.tools.mcp import McpServers
from gateway import texts
from gateway.chat.declare import Command, Hooks, OnButton
from gateway.chat.request import ChatRequest, Refusal
from gateway.conversation.hooks import in_status
from gateway.conversation.talk import Talk
from gateway.delivery.outbox import Rows
from gateway.features.people import sign_in
from gateway.features.sessions import goal
from gateway.people.access import Access

_NEEDS = {"network": "status.network", "unsandboxed": "status.unsandboxed", "command": "status.commands"}
_MOST_BUTTONS = 10


@dataclass(frozen=True)
class Status:
    engine: Engine
    profiles: Profiles
    mcp: McpServers
    talk: Talk
    access: Access
    hooks: Hooks

    @Command("status", group="everyday", position=5, urgent=True)
    def status(self, request: ChatRequest, _: str) -> None:
        tx = request.tx
        conversation = self.talk.meant(request)
        rights = self.engine.policy.rights(tx, conversation, request.actor)
        profile = self.profiles.of(tx.conversations.lineage(conversation), rights)
        model, usage, turn = rights.models[0], conversation.usage, conversation.turn
        tools = 0 if conversation.toolless == model.name else len(profile.tools)
        mode = "status.pure" if profile.pure else f"status.{conversation.kind}"
        untitled = "label.side" if conversation.kind == "side" else "label.untitled"
        if blocked := self.engine.questions.blocked(tx, conversation):
            state = request.text("status.blocked", number=blocked[0].id)
        else:
            state = (
                request.text("status.working", step=turn.steps + 1) if turn else request.text("status.idle")
            )
        summary = request.text(
            "status.summary",
            title=conversation.title or request.plain(untitled),
            state=state,
            queued=tx.inputs.waiting(conversation.id),
            model=model.name,
            mode=request.text(mode, tools=tools),
            workspace=conversation.workspace or request.plain("card.default_workspace"),
            context=_context(request, conversation.context, model.window),
            input=f"{usage.input:,}",
            cached=f"{usage.cached / max(usage.input, 1):.0%}",
            output=f"{usage.output:,}",
            questions=len(tx.questions.open_in(conversation.id)),
        )
        if self.engine.policy.abilities(conversation).own_models:
            summary = _own_models_summary(request, conversation, rights, state)
        lines: list[str] = [summary]
        if conversation.goal:
            lines.append(goal.shown(request, conversation.goal, self.engine.config.goal_rounds))
        signed_out = self.mcp.signed_out() if request.actor.owner else []
        if request.actor.owner:
            lines += [request.text("sign_in.wanted", name=name) for name in signed_out]
            lines += [
                request.text("status.mcp_down", name=name, cause=cause)
                for name, cause in self.mcp.problems().items()
                if name not in signed_out
            ]
        buttons = []
        for each in tx.standing_approvals.of(tx.conversations.lineage(conversation)[-1].id):
            name, what = self.access.account(tx, each.account).name, request.plain(_NEEDS[each.need])
            lines.append(request.text("status.standing", name=name, what=what))
            label = request.plain("status.revoke", name=texts.shorten(name, 12), what=what)
            buttons.append((Button(f"unapprove:{each.id}", label),))
        rows: Rows = tuple(buttons[:_MOST_BUTTONS]) if request.actor.owner else ()
        rows += tuple((sign_in.button(request, name),) for name in signed_out[:_MOST_BUTTONS])
        hosts = _allowed_hosts(request, conversation)
        for allowed in hosts[:_MOST_BUTTONS]:
            key = "hosts.allowed_in_schedule" if allowed.schedule else "hosts.allowed"
            name = self.access.account(tx, allowed.account).name
            lines.append(request.text(key, name=name, host=allowed.host, schedule=allowed.schedule))
            label = request.plain("hosts.revoke", host=texts.shorten(allowed.host, 40))
            rows += ((Button(f"unallow:{allowed.id}", label),),)
        if len(hosts) > _MOST_BUTTONS:
            lines.append(request.text("hosts.more", count=len(hosts) - _MOST_BUTTONS))
        for more_lines, more_rows in (section(request, conversation) for section in self.hooks[in_status]):
            lines, rows = lines + more_lines, rows + more_rows
        request.post("\n".join(lines), personal=True, about=About("aside", conversation.id), buttons=rows)

    @OnButton("unapprove", int)
    def revoke_approval(self, request: ChatRequest, number: int) -> None:
        if not request.actor.owner:
            raise Refusal("refusal.owners_only")
        if not (standing := request.tx.standing_approvals.find(number)):
            raise Refusal("refusal.stale")
        request.tx.standing_approvals.remove(number)
        request.tx.audit.note(request.actor, "approval_revoked", f"#{standing.conversation}", standing.need)
        request.tell("status.revoked")

    @OnButton("unallow", int)
    def revoke_host(self, request: ChatRequest, number: int) -> None:
        allowed = request.tx.allowed_hosts.find(number)
        if not (allowed and _may_revoke(request, allowed)):
            raise Refusal("refusal.stale")
        request.tx.allowed_hosts.remove(number)
        subject = f"#{allowed.conversation}" if allowed.conversation else f"schedule {allowed.schedule}"
        main = request.tx.conversations.find(allowed.conversation)
        whose, place = (
            allowed.account if request.place.private else "",
            main.place if main else request.place.key,
        )
        request.tx.audit.note(
            request.actor, "host_revoked", subject, allowed.host, private_to=whose, place=place
        )
        request.tell("hosts.revoked")


def _allowed_hosts(request: ChatRequest, conversation: Conversation) -> list[AllowedHost]:
    main = request.tx.conversations.lineage(conversation)[-1]
    return [
        each for each in request.tx.allowed_hosts.seen_from(main.id, main.place) if _may_revoke(request, each)
    ]


def _may_revoke(request: ChatRequest, allowed: AllowedHost) -> bool:
    return request.actor.owner or allowed.account == request.actor.account


def _own_models_summary(
    request: ChatRequest, conversation: Conversation, rights: Rights, state: str
) -> texts.Markdown:
    """Returns the status of an outside agent that has its own models.

    It counts its own tokens, so only the context that it reports is shown.
    """
    session = conversation.session or AgentSession()
    now = {name: each.current for name, each in session.options.items()}
    summary = request.text(
        "agent.status",
        title=conversation.title or request.plain("label.untitled"),
        state=state,
        queued=request.tx.inputs.waiting(conversation.id),
        name=" · ".join(filter(None, (rights.agent, now.get("model"), now.get("mode")))),
        workspace=conversation.workspace or request.plain("card.default_workspace"),
        questions=len(request.tx.questions.open_in(conversation.id)),
    )
    if not all(session.context):
        return summary
    context = request.text("agent_news.context", context=_context(request, *session.context))
    return texts.Markdown(f"{summary}\n{context}")


def _context(request: ChatRequest, used: int, window: int) -> str:
    if not used:
        return request.text("status.unmeasured", window=f"{window:,}")
    return request.text("status.context", used=f"{used:,}", window=f"{window:,}", full=f"{used / window:.0%}")

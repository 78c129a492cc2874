"""`/agent`: shows which agent a conversation has, and begins one with another."""

from dataclasses import dataclass

from adapters.contract import Button
from gateway.chat.declare import TAG, Command, OnButton, tag_of
from gateway.chat.parse import pick
from gateway.chat.request import ChatRequest, Refusal
from gateway.conversation.talk import Talk
from gateway.people.policy import RightsPolicy
from gateway.settings import Settings
from gateway.settings.sections.agent import BUILTIN_AGENT
from gateway.support import places

_MOST_BUTTONS = 20
_MOST_COMMANDS = 40


@dataclass(frozen=True)
class AgentCommand:
    policy: RightsPolicy
    talk: Talk
    settings: Settings

    @Command("agent", "name", group="settings", position=2)
    @OnButton("agent", TAG)
    def command(self, request: ChatRequest, argument: str) -> None:
        tx, last = request.tx, self.talk.main(request)
        names = [BUILTIN_AGENT] * self.settings.has_model + self.policy.agents.usable_by(tx, request.actor)
        if not argument:
            return self._show(request, names)
        if argument.startswith("/"):
            return self._run_its_command(request, argument)
        if not (name := pick(argument, names) or {tag_of(each): each for each in names}.get(argument)):
            raise Refusal("agent.unknown", names=", ".join(names) or "–")
        begun = places.begin(tx, request.place, request.account.id)
        tx.conversations.change(begun.id, agent="" if name == BUILTIN_AGENT else name)
        request.say("agent.begun_beside" if last.turn else "agent.begun", name=name)

    def _show(self, request: ChatRequest, names: list[str]) -> None:
        conversation = self.talk.main(request)
        current = self.policy.agents.chosen(conversation) or BUILTIN_AGENT
        lines = [request.text("agent.choose", name=current, names=", ".join(names) or "–")]
        if request.actor.owner and not self.settings.agents:
            lines.append(request.text("agent.how_to_add"))
        if request.actor.owner and conversation.session and (own := conversation.session.commands):
            lines.append(request.text("agent.commands", names=", ".join(own[:_MOST_COMMANDS])))
        buttons = [(Button(f"agent:{tag_of(name)}", name),) for name in names if name != current]
        request.post("\n\n".join(lines), personal=True, buttons=tuple(buttons[:_MOST_BUTTONS]))

    def _run_its_command(self, request: ChatRequest, typed: str) -> None:
        conversation = self.talk.main(request)
        own = conversation.session.commands if conversation.session and not conversation.pure else ()
        if not request.actor.owner:
            raise Refusal("refusal.owners_only")
        written, *rest = typed.split(maxsplit=1)
        if not (name := pick(written[1:], own)):
            raise Refusal("agent.unknown_command")
        self.talk.say(request, conversation, " ".join([f"/{name}", *rest]), queued=True)

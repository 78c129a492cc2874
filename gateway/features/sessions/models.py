"""`/model` and `/mode`: what a conversation's agent runs on."""

from dataclasses import dataclass, replace

from core.engine.engine import Engine
from core.store.conversations import Conversation
from gateway.chat.declare import TAG, Command, OnButton
from gateway.chat.request import ChatRequest, Refusal
from gateway.conversation import picking, usable
from gateway.conversation.talk import Talk
from gateway.people.policy import RightsPolicy


@dataclass(frozen=True)
class ModelCommands:
    engine: Engine
    policy: RightsPolicy
    talk: Talk

    @Command("model", "name", group="settings", position=1)
    @OnButton("model", TAG)
    @OnButton("model", TAG, int)
    def model(self, request: ChatRequest, argument: str, number: int = 0) -> None:
        conversation = (
            request.read(picking.pressed_for(request, number)) if number else self.talk.meant(request)
        )
        if self.policy.abilities(conversation).own_models:
            return self._agent_option(request, "model", argument, conversation)
        names = self.policy.models(request.actor)
        current = self.policy.rights(request.tx, conversation, request.actor).models[0].name
        if name := picking.choose(request, "model", argument, names, current, conversation):
            usable.check_rank(self.engine, request, conversation)
            request.tx.conversations.change(conversation.id, model=name)
            request.say("model.set", name=name)

    @Command("mode", "name", group="settings", position=3, owners_only=True)
    @OnButton("mode", TAG)
    @OnButton("mode", TAG, int)
    def mode(self, request: ChatRequest, argument: str, number: int = 0) -> None:
        conversation = (
            request.read(picking.pressed_for(request, number)) if number else self.talk.meant(request)
        )
        self._agent_option(request, "mode", argument, conversation)

    def _agent_option(
        self, request: ChatRequest, what: str, argument: str, conversation: Conversation
    ) -> None:
        """Shows or sets an outside agent's mode or model.

        A mode can switch approvals off, and a model can cost anything, so only owners choose.
        """
        session = conversation.session if self.policy.abilities(conversation).own_models else None
        if not request.actor.owner:
            raise Refusal("refusal.owners_only")
        if not (session and (option := session.options.get(what))):
            raise Refusal("agent.no_options")
        current = session.chosen.get(what, option.current)
        if name := picking.choose(request, what, argument, option.values, current, conversation):
            chosen = {**session.chosen, what: name}
            request.tx.conversations.change(conversation.id, session=replace(session, chosen=chosen))
            request.say("agent.option_set", name=name)

"""`/pure-chat`, `/model`, `/mode` and `/workspace`: what a conversation's agent works with."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from adapters.contract import Button
from core.engine.engine import Engine
from core.store.conversations import Conversation
from gateway.chat.declare import TAG, Command, OnButton, tag_of
from gateway.chat.parse import pick, word
from gateway.chat.request import ChatRequest, Refusal
from gateway.features import ranks, usable
from gateway.features.network.hosts import WorkspaceHosts
from gateway.features.talk import Talk
from gateway.features.workspaces.adding import WorkspaceAdding
from gateway.features.workspaces.grants import WorkspaceGrants
from gateway.people.policy import RightsPolicy
from gateway.support import places
from gateway.texts import Markdown

_SWITCH = {"": True, "on": True, "true": True, "开": True, "off": False, "false": False, "关": False}
_MOST_BUTTONS = 20


@dataclass(frozen=True)
class Choices:
    engine: Engine
    policy: RightsPolicy
    talk: Talk
    adding: WorkspaceAdding
    grants: WorkspaceGrants
    hosts: WorkspaceHosts

    @Command("pure-chat", "mode", choices=("on", "off"))
    def pure_chat(self, request: ChatRequest, argument: str) -> None:
        if (on := _SWITCH.get(word(argument))) is None:
            raise Refusal("usage.pure-chat")
        usable.check_model(self.talk.settings)
        conversation = self.talk.meant(request)
        sides = request.tx.conversations.children(conversation.id, "side")  # These lose their tools too.
        ranks.check(self.engine, request, conversation, *(each.turn.actor for each in sides if each.turn))
        if not on and any(each.pure for each in request.tx.conversations.lineage(conversation)[1:]):
            raise Refusal("pure.parent")
        if on and not self.policy.abilities(conversation).drops_tools:
            self.engine.stop(request.tx, conversation.id, dropping="", by=request.actor)
        request.tx.conversations.change(conversation.id, pure=on, toolless="")
        request.say("pure.on" if on else "pure.off")

    @Command("model", "name")
    @OnButton("model", TAG)
    @OnButton("model", TAG, int)
    def model(self, request: ChatRequest, argument: str, number: int = 0) -> None:
        conversation = request.read(_pressed(request, number)) if number else self.talk.meant(request)
        if self.policy.abilities(conversation).own_models:
            return self._agent_option(request, "model", argument, conversation)
        names = self.policy.models(request.actor)
        current = self.policy.rights(request.tx, conversation, request.actor).models[0].name
        if name := _choose(request, "model", argument, names, current, conversation):
            ranks.check(self.engine, request, conversation)
            request.tx.conversations.change(conversation.id, model=name)
            request.say("model.set", name=name)

    @Command("mode", "name", owners_only=True)
    @OnButton("mode", TAG)
    @OnButton("mode", TAG, int)
    def mode(self, request: ChatRequest, argument: str, number: int = 0) -> None:
        conversation = request.read(_pressed(request, number)) if number else self.talk.meant(request)
        self._agent_option(request, "mode", argument, conversation)

    def _agent_option(
        self, request: ChatRequest, what: str, argument: str, conversation: Conversation
    ) -> None:
        """A mode can switch approvals off, and a model can cost anything, so only owners choose."""
        session = conversation.session if self.policy.abilities(conversation).own_models else None
        if not request.actor.owner:
            raise Refusal("refusal.owners_only")
        if not (session and (option := session.options.get(what))):
            raise Refusal("agent.no_options")
        current = session.chosen.get(what, option.current)
        if name := _choose(request, what, argument, option.values, current, conversation):
            chosen = {**session.chosen, what: name}
            request.tx.conversations.change(conversation.id, session=replace(session, chosen=chosen))
            request.say("agent.option_set", name=name)

    @Command("workspace", "name")
    @OnButton("workspace", TAG)
    @OnButton("workspace", TAG, int)
    def workspace(self, request: ChatRequest, argument: str, number: int = 0) -> None:
        if self._manage(request, argument):
            return
        conversation = _pressed(request, number) if number else self.talk.main_pointed_at(request)
        if conversation.kind != "main":
            raise Refusal("refusal.not_in_side")
        listed = self.policy.workspaces(request.tx, request.actor)
        current = conversation.workspace or "default"
        if conversation.task:
            raise Refusal("workspace.in_task")
        if name := _choose(
            request, "workspace", argument, list(dict.fromkeys(["default", *listed])), current, conversation
        ):
            self._move(request, conversation, name, name if name in listed else "")

    def _move(self, request: ChatRequest, conversation: Conversation, name: str, workspace: str) -> None:
        """The history keeps what it has read, so someone who may not read that begins afresh."""
        tx = request.tx
        ranks.check(self.engine, request, conversation)
        if conversation.turn:
            raise Refusal("refusal.busy")
        used = tx.conversations.is_used(conversation.id)
        if used and not request.may_read(conversation):
            begun = places.begin(tx, request.place, request.account.id)
            tx.conversations.change(begun.id, workspace=workspace)
            return request.say("readers.begun", name=name)
        if used:
            tx.conversations.take_in(conversation.id, conversation)
        # With no context measured, the next turn puts this workspace's instructions in the system prompt.
        tx.conversations.change(conversation.id, workspace=workspace, context=0)
        request.say("workspace.set", name=name)

    def _manage(self, request: ChatRequest, argument: str) -> bool:
        """Returns whether the argument is one of the owners' actions, and not a workspace's name."""
        actions = {
            "add": self.adding.add,
            "remove": self.adding.remove,
            "grant": self.grants.grant,
            "revoke": self.grants.revoke,
            "hosts": self.hosts.show,
            "allow": self.hosts.allow,
        }
        verb, *rest = argument.split(maxsplit=1) or [""]
        if not (action := actions.get(word(verb))) or pick(argument, self.policy.folders(request.tx)):
            return False
        if not request.actor.owner:
            raise Refusal("refusal.owners_only")
        action(request, "".join(rest))
        return True


def _pressed(request: ChatRequest, number: int) -> Conversation:
    conversation = request.tx.conversations.find(number)
    if (
        not conversation
        or conversation.kind not in ("main", "side")
        or conversation.place != request.place.key
    ):
        raise Refusal("refusal.stale")
    return conversation


def _choose(
    request: ChatRequest,
    what: str,
    argument: str,
    names: Sequence[str],
    current: str,
    conversation: Conversation,
) -> str | None:
    """Returns the name that was typed or pressed. With no argument, it shows the choices instead."""
    tags = {tag_of(name): name for name in names}
    if argument:
        if name := pick(argument, names) or tags.get(argument):
            return name
        raise Refusal(f"{what}.unknown", names=", ".join(names))
    # A press replies to nothing, so it must name any conversation that is not the place's current main one.
    is_current = request.tx.places[request.place.key].conversation == conversation.id
    suffix = "" if is_current and conversation.kind == "main" else f":{conversation.id}"
    buttons = [(Button(f"{what}:{tag}{suffix}", name),) for tag, name in tags.items() if name != current]
    text = request.text(f"{what}.choose", name=current, names=", ".join(names))
    if what == "workspace" and request.actor.owner:
        text = Markdown(f"{text}\n\n{request.text('usage.workspace')}")
    request.post(text, personal=True, buttons=tuple(buttons[:_MOST_BUTTONS]))
    return None

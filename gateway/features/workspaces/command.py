"""`/workspace`: shows or chooses a conversation's workspace, and hands on the owners' actions."""

from dataclasses import dataclass

from core.engine.engine import Engine
from core.store.conversations import Conversation
from gateway.chat.declare import TAG, Command, OnButton
from gateway.chat.parse import pick, word
from gateway.chat.request import ChatRequest, Refusal
from gateway.conversation import picking, usable
from gateway.conversation.talk import Talk
from gateway.features.workspaces.adding import WorkspaceAdding
from gateway.features.workspaces.grants import WorkspaceGrants
from gateway.features.workspaces.hosts import WorkspaceHosts
from gateway.features.workspaces.options import SetupOptions
from gateway.people.policy import RightsPolicy
from gateway.support import places


@dataclass(frozen=True)
class WorkspaceCommand:
    engine: Engine
    policy: RightsPolicy
    talk: Talk
    adding: WorkspaceAdding
    grants: WorkspaceGrants
    hosts: WorkspaceHosts
    options: SetupOptions

    @Command("workspace", "name", group="settings", position=4)
    @OnButton("workspace", TAG)
    @OnButton("workspace", TAG, int)
    def workspace(self, request: ChatRequest, argument: str, number: int = 0) -> None:
        if self._manage(request, argument):
            return
        conversation = picking.pressed_for(request, number) if number else self.talk.main_pointed_at(request)
        if conversation.kind != "main":
            raise Refusal("refusal.not_in_side")
        listed = self.policy.workspaces.usable_by(request.tx, request.actor)
        current = conversation.workspace or "default"
        if conversation.task:
            raise Refusal("workspace.in_task")
        if name := picking.choose(
            request, "workspace", argument, list(dict.fromkeys(["default", *listed])), current, conversation
        ):
            self._move(request, conversation, name, name if name in listed else "")

    def _move(self, request: ChatRequest, conversation: Conversation, name: str, workspace: str) -> None:
        """Moves a conversation to another workspace.

        The history keeps what it has read, so someone who may not read that begins afresh.
        """
        tx = request.tx
        usable.check_rank(self.engine, request, conversation)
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
        """Runs an owner's action if the argument is one, and not a workspace's name.

        Returns whether it was.
        """
        actions = {
            "add": self.adding.add,
            "remove": self.adding.remove,
            "grant": self.grants.grant,
            "revoke": self.grants.revoke,
            "hosts": self.hosts.show,
            "allow": self.hosts.allow,
            "setup": self.options.setup,
            "copy": self.options.copy,
        }
        verb, *rest = argument.split(maxsplit=1) or [""]
        if not (action := actions.get(word(verb))) or pick(
            argument, self.policy.workspaces.folders(request.tx)
        ):
            return False
        if not request.actor.owner:
            raise Refusal("refusal.owners_only")
        action(request, "".join(rest))
        return True

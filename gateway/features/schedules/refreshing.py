"""Brings a cloned workspace up to date before a run, since nobody pulls there."""

from dataclasses import dataclass, replace
from functools import partial

from core.engine.checkpoints import BY_HAND, Checkpoints
from core.engine.engine import Engine
from core.git.forwarding import fast_forward
from core.git.remotes import Remotes
from core.git.starts import fetch_in_time
from core.host.errors import ToolError
from core.store.conversations import Conversation, Input
from core.store.events import Told
from core.store.transaction import Tx
from core.workspace.protocols import Workspace
from gateway import texts
from gateway.chat.declare import on_due
from gateway.people.policy import RightsPolicy
from gateway.support.deferred import Finish, WorkKind

REFRESH = WorkKind("refresh_clone", Input)
"""The run's prompt waits in this work."""
_STALE = "[This clone could not be brought up to date, so its code may be old. Say so in your answer: {}]"


@dataclass(frozen=True)
class CloneRefresher:
    engine: Engine
    policy: RightsPolicy
    remotes: Remotes
    checkpoints: Checkpoints

    def send(self, tx: Tx, prompt: Input) -> None:
        """Begins the run, at once unless its workspace is a clone."""
        if self._is_clone(tx, tx.conversations[prompt.conversation]):
            REFRESH.schedule(tx, prompt.conversation, prompt, conversation=prompt.conversation)
        else:
            self.engine.inputs.send(tx, prompt)

    def is_refreshing(self, tx: Tx, conversation: int) -> bool:
        return tx.deferred.of(REFRESH.name, str(conversation)) is not None

    @on_due(REFRESH)
    async def refresh(self, prompt: Input, _: int) -> Finish:
        try:
            workspace = await self.engine.store.read(partial(self._workspace, prompt))
            if workspace and (fetched := await fetch_in_time(self.remotes, self.engine.clock, workspace, "")):
                async with self.checkpoints.changing(workspace.id.path, BY_HAND):
                    await fast_forward(workspace, self.engine.clock, fetched.branch, fetched.commit)
        except ToolError as error:
            note = _STALE.format(texts.shorten(str(error), 400))
            prompt = replace(prompt, told=Told(f"{note}\n{prompt.told.text}", timezone=prompt.told.timezone))
        return lambda tx: self.engine.inputs.send(tx, prompt)

    def _is_clone(self, tx: Tx, conversation: Conversation) -> bool:
        folder = self.policy.workspaces.folders(tx).get(conversation.workspace)
        return bool(folder and folder.parent == self.policy.workspaces.clones and not conversation.task)

    def _workspace(self, prompt: Input, tx: Tx) -> Workspace | None:
        conversation = tx.conversations.find(prompt.conversation)
        if not conversation or self.policy.refusal(tx, prompt.actor, conversation):
            return None
        return self.engine.workspace(tx, conversation, prompt.actor)

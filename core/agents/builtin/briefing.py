"""What the model is told as a turn begins: the workspace's instructions and skills, and the turn's limits."""

from dataclasses import dataclass
from pathlib import Path

from core.agents.builtin import prompt
from core.agents.builtin.profile import Profiles
from core.engine.agent import TurnHandle
from core.engine.turn_parts import TurnState
from core.files.catalogue import catalogue_of
from core.store.events import Prefaced, Told
from core.support.secrets import Redactor
from core.workers.pool import Workers


@dataclass(frozen=True)
class Briefer:
    profiles: Profiles
    workers: Workers
    shared_skills: Path | None
    redact: Redactor

    async def brief(self, turn: TurnHandle, state: TurnState) -> None:
        conversation = state.conversation
        if conversation.kind == "research":
            return
        if not state.turn.steps and (
            note := prompt.limits_note(conversation, self.profiles.of(state.lineage, state.rights))
        ):
            await turn.log.record(Prefaced(note))
        account, workspace = state.turn.actor.account, turn.workspace(state)
        briefing = self.redact(
            prompt.briefing(await catalogue_of(self.workers, account, workspace, self.shared_skills))
        )
        # With no context measured, as after an undo, the latest instructions may be gone from the history.
        if briefing == conversation.briefed and (conversation.context or briefing == conversation.briefing):
            return
        update = Told(f"[The workspace's instructions and skills are now:]\n{briefing or 'None.'}")
        if conversation.context:  # A new system prompt would cost the provider's cache.
            await turn.log.record(update, briefed=briefing)
        elif conversation.briefed != conversation.briefing:  # This overrides instructions appended earlier.
            await turn.log.record(update, briefed=briefing, briefing=briefing)
        else:
            await turn.log.record(briefed=briefing, briefing=briefing)

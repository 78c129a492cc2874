"""`/workspace setup` and `/workspace copy`: what a workspace's new tasks begin with."""

import re
import shlex
from dataclasses import dataclass, replace

from adapters.markdown import fenced
from core.host.files.copies import checked_pattern
from core.store.tasks import WorkspaceSetup
from core.store.transaction import Tx
from gateway.chat.parse import word
from gateway.chat.request import ChatRequest, Refusal
from gateway.conversation import usable
from gateway.conversation.talk import Talk
from gateway.people.policy import RightsPolicy
from gateway.settings import Settings

_AS_CODE = re.compile(r"```(?:\w*\n)?(.*?)```|`([^`]*)`", re.DOTALL)
_LONGEST = 1500


def options_of(tx: Tx, settings: Settings, workspace: str) -> WorkspaceSetup:
    stored = tx.workspace_setups.find(workspace) or WorkspaceSetup(workspace)
    if not (listed := settings.workspaces.get(workspace)):
        return stored
    return WorkspaceSetup(workspace, listed.setup or stored.setup, tuple(listed.copy_files) or stored.copy)


@dataclass(frozen=True)
class SetupOptions:
    policy: RightsPolicy
    talk: Talk
    settings: Settings

    def setup(self, request: ChatRequest, typed: str) -> None:
        stored = self._stored(request)
        if command := _unwrapped(typed):
            if (listed := self.settings.workspaces.get(stored.workspace)) and listed.setup:
                raise Refusal("ready.in_settings", option="setup")
            changed = replace(stored, setup="" if word(command) == "off" else command)
            _change(request, changed, "setup", changed.setup)
        self._show(request, stored.workspace)

    def copy(self, request: ChatRequest, typed: str) -> None:
        stored = self._stored(request)
        if names := _unwrapped(typed):
            if (listed := self.settings.workspaces.get(stored.workspace)) and listed.copy_files:
                raise Refusal("ready.in_settings", option="copy")
            try:
                patterns = tuple(checked_pattern(each.rstrip(",")) for each in shlex.split(names))
            except ValueError:
                raise Refusal("ready.bad_copy") from None
            changed = replace(stored, copy=() if word(names) == "off" else patterns)
            _change(request, changed, "copy", shlex.join(changed.copy))
        self._show(request, stored.workspace)

    def _stored(self, request: ChatRequest) -> WorkspaceSetup:
        conversation = self.talk.meant(request)
        usable.check_workspace(self.policy, request, conversation)
        if not (name := conversation.workspace):
            raise Refusal("ready.unnamed")
        return request.tx.workspace_setups.find(name) or WorkspaceSetup(name)

    def _show(self, request: ChatRequest, name: str) -> None:
        options = options_of(request.tx, self.settings, name)
        files = shlex.join(options.copy)
        paragraphs = (
            request.text("ready.copies" if files else "ready.no_copies", name=name, files=files),
            f"{request.text('ready.setup')}\n{fenced(options.setup)}"
            if options.setup
            else request.text("ready.no_setup"),
        )
        request.post("\n\n".join(paragraphs), personal=True)


def _change(request: ChatRequest, changed: WorkspaceSetup, option: str, value: str) -> None:
    request.tx.workspace_setups.add(changed, replace=True)
    request.tx.audit.note(request.actor, "setting_changed", f"workspaces.{changed.workspace}.{option}", value)


def _unwrapped(typed: str) -> str:
    if len(typed := typed.strip()) > _LONGEST:
        raise Refusal("ready.too_long", limit=_LONGEST)
    as_code = _AS_CODE.fullmatch(typed)
    return ((as_code[1] or as_code[2] or "") if as_code else typed).strip().replace("\r\n", "\n")

"""What an outside agent gets in its sandbox with no approval, which is what the built-in one gets."""

import asyncio
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from core.agents.acp.programs import AgentProgram
from core.agents.acp.wire import ToolCall
from core.host.addresses import Endpoint
from core.host.keys import origins
from core.host.policy import Keys, Mount, Network, Origin
from core.workspace.protocols import Workspace
from core.workspace.workspaces import Binding, Workspaces

_LIKE = {
    "execute": "bash",
    "delete": "bash",
    "move": "bash",
    "edit": "edit",
    "read": "read",
    "search": "grep",
    "fetch": "web_fetch",
}
"""A call of each kind needs the right to this tool of Sidegate's."""
_SHARED = Path("/sandbox/shared")
CACHES = {
    "PIP_CACHE_DIR": f"{_SHARED}/.cache/pip",
    "UV_CACHE_DIR": f"{_SHARED}/.cache/uv",
    "npm_config_cache": f"{_SHARED}/.npm",
    "GOMODCACHE": f"{_SHARED}/go/pkg/mod",
    "GOCACHE": f"{_SHARED}/.cache/go-build",
}


def needs_no_approval(call: ToolCall, tools: Collection[str] | None) -> bool:
    """Whether a call is of a kind that the sandbox bounds, and that the person may make.

    The sandbox doesn't bound an MCP server, or a change of mode.
    """
    given = call.raw_input if isinstance(call.raw_input, dict) else {}
    if call.kind not in _LIKE or "server" in given:
        return False
    if call.kind == "execute" and given and "command" not in given:
        return False
    return tools is None or _LIKE[call.kind] in tools


async def reach_of(program: AgentProgram, workspace: Workspace, *, owner: bool) -> tuple[Network, Keys]:
    """Returns what an outside agent may reach, and which of that its keys are sent to.

    Its model's hosts come on top of the workspace's. A private one counts only if it is listed.
    """
    written = "\n".join([" ".join(program.args), *map("=".join, program.env.items())])
    models = [*map(Origin, program.model_hosts), *origins.in_text(written)]
    if owner and program.state:
        settings, logins = (
            [folder / name for folder in program.state for name in names]
            for names in (program.configuration, program.login)
        )
        models += await workspace.call(origins.in_files, settings, logins)
    usual, public = workspace.network, (str(Endpoint(each.host, each.port)) for each in models)
    network = replace(
        usual, hosts=[*usual.hosts, *program.hosts], public_hosts=[*usual.public_hosts, *public]
    )
    keyed = [*models, *origins.of_hosts(program.hosts)]
    return network, await asyncio.to_thread(_keys_for, keyed) if keyed else Keys()


def _keys_for(keyed: list[Origin]) -> Keys:
    from core.agents.acp.certificates import issue

    authority, certificate = issue({each.host for each in keyed})
    return Keys(origins=keyed, authority=authority, certificate=certificate)


def shared_caches(workspaces: Workspaces, binding: Binding) -> list[Mount]:
    """Returns the mount of a task's caches for an outside agent.

    `setup` has filled them, in the home of the same people and rank.
    """
    if not (binding.program and binding.origin):
        return []
    home = workspaces.policy(replace(binding, program="")).home
    return [Mount(f"{home}/home", _SHARED, writable=True)]

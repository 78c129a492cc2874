"""Tries a Kubernetes machine for `doctor`, with a pod that is made for the check alone."""

import secrets
from contextlib import suppress

from adapters.diagnosis import Finding
from core.host.mirror import giving
from core.support.errors import ToolError
from core.workspace.fleet import Fleet
from core.workspace.protocols import WorkspaceId
from core.workspace.workspaces import Binding
from gateway.cli.equipment import equipment
from gateway.parts.sandbox import trial_workspaces
from gateway.settings import Settings
from gateway.settings.folders import id_of

_NO_SANDBOX = (
    "Allow user namespaces on the nodes, or set `unconfined = true`. Until then only a network policy can "
    "hold commands back, and Sidegate can't tell whether the cluster enforces one"
)


async def check_cluster(settings: Settings, name: str) -> list[Finding]:
    subject, findings = f"Machine {name}", []
    inside = {key: id_of(settings, each) for key, each in settings.workspaces.items() if each.machine == name}
    async with trial_workspaces(settings) as workspaces:
        workspaces.identity = f"trial-{secrets.token_hex(4)}"
        findings += [await _folder(workspaces, key, each) for key, each in inside.items()]
        where = next(iter(inside.values()), WorkspaceId(settings.data_dir.absolute() / "workspaces/trial"))
        pod = workspaces.pods.pod_for(f"{name}/trial", Binding(where))
        try:
            await pod.reach()
            lacks = equipment(
                subject,
                pod.report,
                fine="starts a pod",
                installing="Install that in its image",
                sandbox_fix=lambda _: _NO_SANDBOX,
            )
            return [*lacks, *findings]
        except ToolError as error:
            return [Finding(subject, "failed", str(error)), *findings]
        finally:
            with suppress(ToolError):
                await pod.end()


async def _folder(workspaces: Fleet, name: str, where: WorkspaceId) -> Finding:
    try:
        await workspaces.open_with(where, ()).call(giving.check)
    except ToolError as error:
        return Finding(f"Workspace {name}", "failed", str(error))
    return Finding(f"Workspace {name}", "ok", "is a repository that pods can be seeded from")

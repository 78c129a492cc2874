"""Tries each other machine for `doctor`, and offers a container in `setup`."""

import secrets
from contextlib import suppress
from functools import partial

from adapters.diagnosis import Finding
from core.host.files.far import real_folder
from core.support.errors import ToolError
from core.workspace.far.workspaces import FarWorkspaces
from core.workspace.protocols import Unreachable
from gateway.cli import report
from gateway.cli.apparmor import sandbox_fix
from gateway.cli.asking import ask, confirm, is_overridden
from gateway.cli.equipment import equipment
from gateway.parts.machines import containers_of, installed_engine
from gateway.parts.sandbox import trial_workspaces
from gateway.settings import Settings
from gateway.settings.saving import save
from gateway.settings.sections.machines import MachineEntry

_NAME = "box"


async def check_machine(settings: Settings, name: str) -> list[Finding]:
    """Checks a machine's equipment and folders.

    A container is made for the check alone, so that a running gateway's is never touched.
    """
    subject, is_container = f"Machine {name}", bool(settings.machines[name].container)
    identity = f"trial-{secrets.token_hex(4)}" if is_container else "trial"
    try:
        async with trial_workspaces(settings) as workspaces:
            workspaces.identity = identity
            await (far := workspaces.on(name)).reach()
            lacks = equipment(
                subject,
                far.report,
                fine="answers",
                installing="Install that there, or in its image",
                sandbox_fix=partial(sandbox_fix, here=False),
            )
            return [*lacks, *await _folders(settings, far)]
    except ToolError as error:
        return [Finding(subject, "failed", str(error))]
    finally:
        if is_container:
            with suppress(Unreachable):
                await containers_of(settings, name, identity).remove("")


async def _folders(settings: Settings, far: FarWorkspaces) -> list[Finding]:
    findings = []
    for name, entry in settings.workspaces.items():
        if entry.machine != far.name or not settings.is_over_ssh(entry):
            continue
        subject, real = f"Workspace {name}", await far.everywhere().call(real_folder, entry.path)
        if real == entry.path:
            findings.append(Finding(subject, "ok", f"is a folder on {far.name}"))
        elif real:
            detail = f"{entry.path} leads through a link on {far.name}"
            findings.append(Finding(subject, "failed", detail, f"Set its path to {str(real)!r}"))
        else:
            detail = f"{entry.path} is no folder on {far.name}"
            findings.append(Finding(subject, "failed", detail, "Create it there, or give its full path"))
    return findings


def container_step(settings: Settings) -> None:
    """Offers to set up a container, since bubblewrap may work there. Nothing is saved unless one answers."""
    if settings.machines or not (engine := installed_engine()) or is_overridden(("machines",)):
        return None
    if not confirm(f"{engine} is installed. Set up a container for your projects?", default=False):
        return None
    print(f"To build an image from Sidegate's source: {engine} build -t sidegate-workspace", end=" ")
    print("-f deploy/workspace.Dockerfile deploy")
    image = ask("The image", default="sidegate-workspace")
    try:
        trial = settings.model_copy(update={"machines": {_NAME: MachineEntry(container=image)}})
    except ValueError:
        return print("An image's name is one word. Nothing was saved.")
    if report.failed(report.run(f"Machine {_NAME}", partial(check_machine, trial, _NAME), settings)):
        return print("Nothing was saved. Run `sidegate setup` again once that is put right.")
    save({"machines": {_NAME: {"container": image}}})
    print(f'Saved. Add machine = "{_NAME}" to each [workspaces.NAME] that should work in it.')

"""What valid settings must also satisfy before a gateway runs on them."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from adapters.accounts import rules_of
from gateway.settings.folders import id_of, is_in_pods
from gateway.settings.providers import provider_at
from gateway.settings.schema import Settings

Objection = tuple[tuple[str, ...], str]
"""An objection holds the path to a setting, and what is wrong with it."""


def faults(settings: Settings, files: Sequence[Path]) -> Iterator[Objection]:
    yield from _accounts(settings)
    yield from _keys(settings) if settings.has_model else ()
    yield from _folders(settings, files)
    yield from _in_pods(settings)


def _accounts(settings: Settings) -> Iterator[Objection]:
    lists: dict[tuple[str, ...], list[str]] = {("owners",): settings.owners, ("users",): settings.users}
    for name, workspace in settings.workspaces.items():
        lists["workspaces", name, "allow"] = [account for account in workspace.allow if account != "users"]
    for name, agent in settings.agents.items():
        lists["agents", name, "allow"] = [account for account in agent.allow if account != "users"]
    for path, accounts in lists.items():
        for account in accounts:
            platform, _, user = account.partition(":")
            if not (rules := rules_of(platform)):
                yield path, f"No platform is named {platform}. Write telegram:123 or discord:456"
            elif objection := rules.objection(user, as_owner=path == ("owners",)):
                yield path, objection


def _keys(settings: Settings) -> Iterator[Objection]:
    for name, model in settings.named_models().items():
        provider = provider_at(model.url)
        if provider and provider.keys_at and not model.key:
            path = ("model_key",) if name == settings.model else ("models", name, "key")
            fix = f"Get one at {provider.keys_at}, or choose another server with `sidegate setup`"
            yield path, f"{provider.name} needs a key. {fix}"


def _folders(settings: Settings, files: Sequence[Path]) -> Iterator[Objection]:
    readable: list[tuple[tuple[str, ...], Path | None]] = [(("skills_dir",), settings.skills_dir)]
    readable += [(("sandbox_paths",), place) for place in settings.sandbox_paths]
    for name, workspace in settings.workspaces.items():
        if settings.is_over_ssh(workspace):
            continue
        if not workspace.machine:  # In a container, these are folders of its image.
            readable += [(("workspaces", name, "read"), place) for place in workspace.read]
        for key, place in [("path", workspace.path), *(("write", place) for place in workspace.write)]:
            is_clone = key == "path" and _real(place).parent == _real(settings.data_dir / "workspaces/clones")
            if is_clone and os.path.isdir(place):
                continue
            for text in _against_writing(place, _real(settings.data_dir), files):
                yield ("workspaces", name, key), text
    for name, agent in settings.agents.items():
        readable += [(("agents", name, "read"), place) for place in agent.read]
        for place in agent.state or ():
            for text in _against_writing(place, _real(settings.data_dir), files):
                yield ("agents", name, "state"), text
    for path, listed in readable:
        if listed and not os.path.exists(listed):
            yield path, f"{listed} does not exist. Create it, or correct the path"


def _in_pods(settings: Settings) -> Iterator[Objection]:
    for name, workspace in settings.workspaces.items():
        if not is_in_pods(settings, workspace):
            continue
        if workspace.write:
            yield ("workspaces", name, "write"), "A pod has no further folders to change. Remove it"
        if (folder := _real(workspace.path)).parent in map(Path, ("/", "/usr", "/usr/local", "/etc")):
            yield (
                ("workspaces", name, "path"),
                f"A pod can't hold a folder in {folder.parent}. Move it deeper",
            )
        twins = (each for each in settings.workspaces.values() if id_of(settings, each).path == folder)
        if any(each.machine != workspace.machine for each in twins):
            yield (
                ("workspaces", name, "path"),
                "Another workspace has this folder and another machine. Clone it",
            )


def _against_writing(place: Path, data: Path, files: Sequence[Path]) -> Iterator[str]:
    folder = _real(place)
    if not os.path.isdir(folder):
        yield f"{place} is not a folder. Create it, or correct the path"
    elif data.is_relative_to(folder) or folder.is_relative_to(data):
        yield f"{folder} overlaps the data folder, {data}. Choose a folder apart from it"
    else:
        for file in files:
            # A file that is not there yet counts too: the agent could write it, and so grant itself rights.
            if _real(file.parent).is_relative_to(folder) or _real(file).is_relative_to(folder):
                fix = "Choose another folder, or start sidegate from elsewhere"
                yield f"{folder} holds {file}, which settings are read from. {fix}"


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))

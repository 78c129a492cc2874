"""Joins the sources into settings, or into a list of everything that is wrong with them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import reduce
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from gateway.settings import fitness, sources
from gateway.settings.schema import Settings
from gateway.settings.sections.agent import AgentEntry, McpServerEntry, WorkspaceEntry
from gateway.settings.sections.forges import ForgeEntry
from gateway.settings.sections.machines import KubernetesEntry, MachineEntry, Resources
from gateway.settings.sections.models import ModelEntry
from gateway.settings.sources import SettingsSource

ENTRIES: dict[str, type[BaseModel]] = {
    "models": ModelEntry,
    "workspaces": WorkspaceEntry,
    "mcp_servers": McpServerEntry,
    "agents": AgentEntry,
    "forges": ForgeEntry,
    "machines": MachineEntry,
}
_IN_MACHINES: dict[str, type[BaseModel]] = {"kubernetes": KubernetesEntry, "resources": Resources}

_PLAINER = {
    "missing": "Is missing. Add it",
    "int_parsing": "Should be a whole number, with no unit",
    "float_parsing": "Should be a number such as 90 or 0.5, with no unit or comma",
    "bool_parsing": "Should be true or false",
    "string_type": "Should be one piece of text",
    "model_type": "Should be a table of keys and values",
    "dict_type": "Should be a table of keys and values",
}


@dataclass(frozen=True, slots=True)
class Problem:
    setting: str
    """The problem makes this setting untrustworthy. It is empty if any setting could be affected."""
    text: str


class SettingsError(Exception):
    """Its text lists every problem, one a line, and holds no secret."""

    def __init__(self, problems: Sequence[Problem], rest: Settings) -> None:
        super().__init__("\n".join(problem.text for problem in problems))
        self.problems = problems
        self.rest = rest
        """These settings have defaults in place of the invalid ones."""


def load(*, running: bool = True) -> Settings:
    """Reads and checks the settings, or raises `SettingsError` with every problem.

    Keys and listed folders need not be there unless a gateway will be `running` on the settings.
    """
    found = sources.read()
    problems = [Problem("", f"{source.name}: {fault}.") for source in found for fault in source.faults]
    values: dict[str, Any] = reduce(_merge, (source.values for source in reversed(found)), {})
    for name in [name for name in values if name not in Settings.model_fields]:
        del values[name]
        problems.append(_unknown(name, found))
    settings = _validate(values, found, problems)
    if running:
        for path, text in fitness.faults(settings, sources.files()):
            if not _follows_from(problems, path[0]):
                problems.append(_problem(path, text, found))
    if problems:
        raise SettingsError(problems, settings)
    return settings


def _merge(under: Any, over: Any) -> Any:
    if isinstance(under, dict) and isinstance(over, dict):
        return under | {key: _merge(under.get(key), value) for key, value in over.items()}
    return over


def _validate(values: dict[str, Any], found: Sequence[SettingsSource], problems: list[Problem]) -> Settings:
    """Builds the settings from the valid values, and adds the rest to `problems`.

    It sets aside what is wrong and tries again, since settings are compared only once each is valid.
    """
    set_aside: set[str] = set()
    while values:  # Each round sets at least one value aside.
        try:
            return Settings(**values)
        except ValidationError as failure:
            errors = failure.errors()
        earlier, blamed = list(problems), {str(error["loc"][0]) for error in errors}
        for error in errors:
            path = tuple(part for part in error["loc"] if isinstance(part, str))
            if not (_follows_from(earlier, path[0]) or path[0] in set_aside):
                problems.append(_problem(path[:3], explain(error), found))
        for name in blamed & values.keys() or _needing(blamed, values):
            del values[name]
            set_aside.add(name)
    return Settings()


def _needing(missing: set[str], values: dict[str, Any]) -> list[str]:
    """Returns the settings that call for the missing ones, or all if no single one does."""

    def calls_for_one(name: str) -> bool:
        try:
            Settings(**{key: value for key, value in values.items() if key != name})
        except ValidationError as failure:
            return not missing <= {error["loc"][0] for error in failure.errors()}
        return True

    return list(filter(calls_for_one, values)) or list(values)


def _follows_from(problems: Iterable[Problem], setting: str) -> bool:
    """Whether a fault in this setting only follows from an earlier problem.

    A model setting that was set aside would also show up as a missing key, name or price.
    """
    return setting.startswith(("model_key", "fallback_", "daily_cost_")) and any(
        problem.setting.startswith(("model", "deepseek")) or not problem.setting for problem in problems
    )


def explain(error: ErrorDetails) -> str:
    setting, last = str(error["loc"][0]), error["loc"][-1]
    if error["type"] == "extra_forbidden":
        if sources.setting_named(str(last)) in Settings.model_fields:
            return "Is not a key of this table. If it is meant as a setting, move it above the first [table]"
        is_inner = setting == "machines" and len(error["loc"]) > 3
        table = _IN_MACHINES[str(error["loc"][-2])] if is_inner else ENTRIES[setting]
        keys = [field.alias or name for name, field in table.model_fields.items()]
        nearest = _nearest(str(last), keys)
        return "Is not a key of this table. " + (
            f"Did you mean {nearest}?" if nearest else f"Use: {', '.join(keys)}"
        )
    text = _PLAINER.get(error["type"]) or error["msg"].removeprefix("Value error, ").replace(
        "Input should", "Should"
    )
    return f"Item {last + 1}: {text}" if isinstance(last, int) else text


def _nearest(name: str, names: Iterable[str]) -> str:
    return next(iter(get_close_matches(name.lower(), list(names), n=1, cutoff=0.5)), "")


def _unknown(name: str, found: Sequence[SettingsSource]) -> Problem:
    source = next(source for source in found if name in source.values)
    nearest = _nearest(name, Settings.model_fields)
    fix = f"Did you mean {source.spell((nearest,))}?" if nearest else "Remove it."
    return Problem(nearest or name, f"{source.spell((name,))} in {source.name}: Is not a setting. {fix}")


def _problem(path: tuple[str, ...], text: str, found: Sequence[SettingsSource]) -> Problem:
    source = max(found, key=lambda source: _depth(source.values, path))
    if path[0] not in source.values:
        where = f"{source.spell(path)} (or {'.'.join(path)} in {sources.config_file()})"
    else:
        where = f"{source.spell(path)} in {source.name}"
    return Problem(path[0], f"{where}: {text}{'' if text.endswith('?') else '.'}")


def _depth(values: Any, path: tuple[str, ...]) -> int:
    """Count how many steps of the path a source holds."""
    held = path and isinstance(values, dict) and path[0] in values
    return 1 + _depth(values[path[0]], path[1:]) if held else 0

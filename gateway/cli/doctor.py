"""`sidegate doctor`: every check that the settings allow."""

import asyncio
from collections.abc import Iterator, Sequence
from functools import partial

from adapters.diagnosis import Finding
from core.model.types import ToolSpec
from gateway.cli import checks, platforms, report
from gateway.cli.agent_checks import check_agent
from gateway.cli.forges import check_forge
from gateway.cli.home import is_open
from gateway.cli.machine_checks import check_machine
from gateway.cli.model_checks import ModelTrial
from gateway.cli.pod_checks import check_cluster
from gateway.cli.report import Check
from gateway.settings import Settings, SettingsError, files, load
from gateway.settings.loading import Problem

_MODEL = ("model", "deepseek", "proxy")


def doctor() -> bool:
    """Runs and shows every check, and returns whether nothing failed."""
    problems: Sequence[Problem] = ()
    try:
        settings = load()
    except SettingsError as error:
        settings, problems = error.rest, error.problems
    findings = list(_settings(settings, problems))
    report.show(findings)
    for subject, needs, check in _plan(settings):
        if _unsettled(needs, problems):
            report.show([Finding(subject, "warning", "not checked until the settings above are right")])
        else:
            findings += report.run(subject, check, settings)
    count = report.failed(findings)
    print(f"\n{count} {'check' if count == 1 else 'checks'} failed." if count else "\nNothing failed.")
    return not count


def _settings(settings: Settings, problems: Sequence[Problem]) -> Iterator[Finding]:
    read = [file for file in files() if file.is_file()]
    yield from (Finding("Settings", "failed", problem.text) for problem in problems)
    if not problems:
        yield Finding("Settings", "ok", f"read from {', '.join(['the environment', *map(str, read)])}")
    for file in filter(is_open, read):
        yield Finding("Settings", "warning", f"other users can read {file}", f"Run: chmod 600 {file}")
    if not settings.has_model:
        detail = "none is set up, so there are no side chats, research or pure chat"
        yield Finding("Model", "warning", detail, "Run `sidegate setup` to add one")
    if not platforms.in_use(settings) and not _unsettled(platforms.TOKENS, problems):
        fix = f"Run `sidegate setup`, or set {' or '.join(f'SIDEGATE_{t.upper()}' for t in platforms.TOKENS)}"
        yield Finding("Platforms", "warning", "no bot token is set, so only `sidegate chat` will run", fix)


def _plan(settings: Settings) -> Iterator[tuple[str, tuple[str, ...], Check]]:
    """Yield each check, with the beginnings of the names of the settings that it relies on."""
    yield "Data", ("data_dir",), partial(asyncio.to_thread, checks.data, settings.data_dir)
    for platform in platforms.in_use(settings):
        yield platform.title, (platform.title.lower(), "proxy"), partial(platforms.check, platform, settings)
    offered: dict[str, list[ToolSpec]] = {}
    for name in settings.mcp_servers:  # These come first, because each model is tried with their tools.
        needs = ("proxy",) if settings.mcp_servers[name].url else ()
        yield f"MCP server {name}", needs, partial(checks.mcp_server, settings, name, offered)
    for name in settings.agents:
        yield f"Agent {name}", ("agents", "sandbox"), partial(check_agent, settings, name)
    for name in settings.forges:
        yield f"Forge {name}", ("forges", "proxy"), partial(check_forge, settings, name)
    for model in settings.named_models().values() if settings.has_model else ():
        yield f"Model {model.id}", _MODEL, ModelTrial(settings, model, offered).run
    chosen = settings.searxng_url or settings.brave_key or settings.tavily_key
    searching = ("searxng", "brave", "tavily", "proxy", *(() if chosen else _MODEL))
    yield "Search", searching, partial(checks.search, settings)
    yield "Sandbox", (), partial(checks.sandbox, settings)
    for name, machine in settings.machines.items():
        check = check_cluster if machine.kubernetes else check_machine
        yield f"Machine {name}", ("machines", "workspaces"), partial(check, settings, name)


def _unsettled(needs: tuple[str, ...], problems: Sequence[Problem]) -> bool:
    """Whether a setting that a check needs is wrong.

    A default stands in for a wrong setting, and a check on that could send a key to the wrong server.
    """
    return bool(needs) and any(not each.setting or each.setting.startswith(needs) for each in problems)

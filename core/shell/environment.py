"""The variables that a command starts with."""

import os
from collections.abc import Sequence
from string import Template

from core.shell.options import ProgramOptions, WorkspaceOptions

_INHERITED = ("HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "LC_CTYPE", "TZ")
_PROXIES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
_UNATTENDED = {"TERM": "dumb", "NO_COLOR": "1", "GIT_TERMINAL_PROMPT": "0", "PYTHONUNBUFFERED": "1"}
_SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin")
_SHORTEST_SECRET = 8


def search_path() -> list[str]:
    """A relative entry is left out, because it would lead into the workspace."""
    return list(
        dict.fromkeys(entry for entry in (*os.get_exec_path(), *_SYSTEM_PATH) if os.path.isabs(entry))
    )


def minimal_environment(*, network: bool) -> dict[str, str]:
    kept = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    if network:
        # An address with "@" holds a password.
        kept |= {k: v for k, v in os.environ.items() if k.lower() in _PROXIES and "@" not in v}
    return {"LANG": "C.UTF-8", **kept, **_UNATTENDED, "PATH": os.pathsep.join(search_path())}


def with_options(environment: dict[str, str], options: WorkspaceOptions) -> dict[str, str]:
    """A workspace's variable may build on one that is already there, as in `bin:$PATH`."""
    added = {name: Template(text).safe_substitute(environment) for name, text in options.env.items()}
    return environment | added


def with_program(environment: dict[str, str], program: ProgramOptions | None) -> dict[str, str]:
    """An outside agent reaches Sidegate's tools on loopback, which no proxy could."""
    if not program:
        return environment
    direct = ",".join(filter(None, (environment.get("no_proxy") or environment.get("NO_PROXY"), "127.0.0.1")))
    path = os.pathsep.join(dict.fromkeys([*program.path, *environment["PATH"].split(os.pathsep)]))
    return {**environment, "no_proxy": direct, "NO_PROXY": direct, "PATH": path, **program.env}


def operator_environment(secrets: Sequence[str]) -> dict[str, str]:
    """Return the gateway's own variables, without its settings and without any that holds a secret."""
    telling = [secret for secret in secrets if len(secret) >= _SHORTEST_SECRET]
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith(("SIDEGATE_", "DEEPSEEK_API_KEY"))
        and not any(secret in value for secret in telling)
    }
    return {**kept, **_UNATTENDED, "PATH": os.pathsep.join(search_path())}

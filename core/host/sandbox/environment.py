"""The variables that a command starts with."""

import os
from collections.abc import Mapping, Sequence
from string import Template

_INHERITED = ("HOME", "USER", "LOGNAME", "LANG", "LC_ALL", "LC_CTYPE", "TZ")
_PROXIES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
_UNATTENDED = {"TERM": "dumb", "NO_COLOR": "1", "GIT_TERMINAL_PROMPT": "0", "PYTHONUNBUFFERED": "1"}
_SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin")
_SHORTEST_SECRET = 8


def search_path() -> list[str]:
    """Returns the entries of `PATH` and the system's.

    A relative one is left out, because it would lead into the workspace.
    """
    return list(
        dict.fromkeys(entry for entry in (*os.get_exec_path(), *_SYSTEM_PATH) if os.path.isabs(entry))
    )


def proxy_variables() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name.lower() in _PROXIES}


def minimal_environment(*, proxies: bool) -> dict[str, str]:
    kept = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    if proxies:
        # An address with "@" holds a password.
        kept |= {name: value for name, value in proxy_variables().items() if "@" not in value}
    return {"LANG": "C.UTF-8", **kept, **_UNATTENDED, "PATH": os.pathsep.join(search_path())}


def with_variables(environment: dict[str, str], variables: Mapping[str, str]) -> dict[str, str]:
    """Adds a workspace's variables, which may build on those that are there already, as in `bin:$PATH`."""
    added = {name: Template(text).safe_substitute(environment) for name, text in variables.items()}
    return environment | added


def with_direct_loopback(environment: dict[str, str]) -> dict[str, str]:
    """Adds the loopback to `no_proxy`.

    A job's ports and Sidegate's tools are on the command's own loopback, which no proxy leads to.
    """
    named = environment.get("no_proxy") or environment.get("NO_PROXY")
    direct = ",".join(filter(None, (named, "localhost,127.0.0.1,::1")))
    return {**environment, "no_proxy": direct, "NO_PROXY": direct}


def operator_environment(secrets: Sequence[str] = ()) -> dict[str, str]:
    """Return this process's variables, without Sidegate's settings and without any that holds a secret."""
    telling = [secret for secret in secrets if len(secret) >= _SHORTEST_SECRET]
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.upper().startswith(("SIDEGATE_", "DEEPSEEK_API_KEY"))
        and not any(secret in value for secret in telling)
    }
    return {**kept, **_UNATTENDED, "PATH": os.pathsep.join(search_path())}

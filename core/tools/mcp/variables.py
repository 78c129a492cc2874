"""Fills in `${NAME}` in a server's entry, as other programs that take such entries do."""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import replace

from core.tools.mcp.server import McpServer

_BRACED = re.compile(r"\$(?P<escaped>\$)?\{(?:env:)?(?P<name>[A-Za-z_]\w*)(?::-(?P<default>[^}]*))?\}")
_BARE = re.compile(r"\A(\w+ )?\$([A-Z_][A-Z0-9_]*)\Z")


def filled_in(server: McpServer, variables: Mapping[str, str]) -> McpServer:
    """Fills the variables into a server's entry.

    One that names an unset variable gets a `fault`, and is never contacted.
    """
    missing: set[str] = set()
    secrets: set[str] = set()

    def fill(text: str, own: Collection[str] = ()) -> str:
        def value(found: re.Match[str]) -> str:
            if found["escaped"]:
                return found[0][1:]
            if found["name"] in own:  # The server fills this in itself, which keeps it out of `ps`.
                return found[0]
            if given := variables.get(found["name"]):
                if not all(map(os.path.isabs, given.split(os.pathsep))) or not os.path.exists(
                    given.partition(os.pathsep)[0]
                ):
                    secrets.add(given)
                return given
            if found["default"] is None:
                missing.add(found["name"])
            return found["default"] or ""

        return _BRACED.sub(value, text)

    filled = replace(
        server,
        command=server.command and fill(server.command),
        args=[fill(each, server.env) for each in server.args],
        env={key: fill(each) for key, each in server.env.items()},
        url=server.url and fill(server.url),
        headers={key: fill(_BARE.sub(r"\1${\2}", each)) for key, each in server.headers.items()},
    )
    fault = f"its entry needs {', '.join(sorted(missing))}, set in the environment or .env" if missing else ""
    return replace(filled, secrets=tuple(sorted(secrets)), fault=fault)

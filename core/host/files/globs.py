"""Glob patterns, with `**` and braces."""

import re

_TOKEN = re.compile(r"\*\*/|\*+|\[[!^]?[^\]/]+\]|\\.|.", re.DOTALL)
_WILDCARDS = {"**/": "(?:[^/]+/)*", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def translate(pattern: str) -> str:
    """Turns a glob into a regular expression for whole relative paths.

    Without a slash, it holds at any depth.
    """
    parts = [] if "/" in pattern else [_WILDCARDS["**/"]]
    depth = 0
    for token in _TOKEN.findall(pattern.removeprefix("./")):
        if token == "{":
            depth += 1
            parts.append("(?:")
        elif token == "}" and depth:
            depth -= 1
            parts.append(")")
        elif token == "," and depth:
            parts.append("|")
        elif token[0] in "*?":
            parts.append(_WILDCARDS.get(token, ".*"))
        elif token[0] == "[" and len(token) > 1:
            members = re.sub(r"[\\\[]", r"\\\g<0>", re.sub("^[!^]", "^/", token[1:-1]))
            # Web frameworks put brackets in file names, as in `[id].tsx`.
            parts.append(f"(?:[{members}]|{re.escape(token)})")
        else:
            parts.append(re.escape(token[-1]))
    return "(?s)" + "".join(parts)

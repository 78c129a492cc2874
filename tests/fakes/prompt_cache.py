"""Claude's prompt cache: it writes only at markers, and reads up to 20 blocks back from one."""

import hashlib
import json

from core.model.types import Usage

_LOOKBACK = 20


class PromptCache:
    def __init__(self):
        self._stored = set()

    def use(self, body, output):
        """The usage of a request by Messages or through OpenRouter, at a token for every four bytes."""
        digest, size, prefixes, markers = hashlib.sha256(body["model"].encode()), 0, [], []
        for role, block in _blocks(body):
            text = json.dumps([role, {key: each for key, each in block.items() if key != "cache_control"}])
            digest.update(text.encode())
            size += len(text)
            prefixes.append((digest.digest(), size // 4))
            if "cache_control" in block:
                markers.append(len(prefixes))
        within_reach = (each for end in markers for each in prefixes[max(0, end - _LOOKBACK) : end])
        cached = max((tokens for key, tokens in within_reach if key in self._stored), default=0)
        self._stored.update(prefixes[end - 1][0] for end in markers)
        return Usage(size // 4, cached, output, prefixes[markers[-1] - 1][1] - cached if markers else 0)


def _blocks(body):
    yield from (("tools", each) for each in body.get("tools", ()))
    yield from (("system", each) for each in body.get("system", ()))
    for message in body["messages"]:
        content = message["content"]
        blocks = [{"text": content}] if isinstance(content, str) else content
        yield from ((message["role"], each) for each in (*blocks, *message.get("tool_calls", ())))

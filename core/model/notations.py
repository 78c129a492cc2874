"""Reads tool calls in the notations that open models are trained to write them in."""

import ast
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from core.model.text import valid
from core.model.types import ToolSpec

_Call = tuple[str, Any]
_Found = tuple[list[_Call], int]

_DSML = r"(?:[|｜]{1,2}DSML[|｜]{1,2} ?)?"
_NAME = r"(?P<name>[\w.-]{1,128})"
_FUNCTION = re.compile(rf'\s*+<{_DSML}(?:function=|invoke name=)"?{_NAME}"?>')
_PARAMETER = re.compile(
    rf'\s*+<{_DSML}parameter(?:=| name=)"?(?P<key>[^<>"]{{1,128}})"?(?: string="(?P<string>\w+)")?>'
    rf"\n?(?P<value>.*?)\n?</{_DSML}parameter>",
    re.DOTALL,
)
_FUNCTION_END = re.compile(rf"\s*+</{_DSML}(?:function|invoke)>")
_GLM_FUNCTION = re.compile(rf"\s*+{_NAME}(?=\s*+(?:<arg_key>|</tool_call>))")
_GLM_PARAMETER = re.compile(
    r"\s*+<arg_key>(?P<key>[^<>]{1,128})</arg_key>\s*+<arg_value>(?P<value>.*?)</arg_value>", re.DOTALL
)
_GLM_END = re.compile(r"\s*+</tool_call>")
_NAME_BEFORE_JSON = re.compile(
    r"\s*+(?:<[|｜]tool[_▁]call[_▁]begin[|｜]>\s*+)?(?:function<｜tool▁sep｜>|functions\.|<function=)?"
    rf"{_NAME}(?::\d+)?(?:\[CALL_ID\]\w+)?\s*+(?:>|\[ARGS\]|<\|tool_call_argument_begin\|>|<｜tool▁sep｜>)?"
    r"\s*+(?:```(?:json)?\s*+)?(?=\{)"
)
"""Mistral, Kimi, DeepSeek V3 and Llama put the name first, each with its own punctuation."""
_GEMMA = re.compile(rf"call:{_NAME}(?P<arguments>\{{.*?\}})<tool_call\|>", re.DOTALL)
_PYTHON = re.compile(r"\s*+(\[?[\w.]+\(.{0,100000}?\)\]?)\s*+(?=<[|/]|\Z)", re.DOTALL)
_BEFORE_JSON = re.compile(r"\s*+(?:```(?:json)?\s*+)?")
_AFTER_JSON = re.compile(r"(?:\s*+```(?!\w))?(?:\s*+</function>)?")
_BARE_START = re.compile(rf'\[?\{{\s*+"name": ?"{_NAME}",\s*+"(?:arguments|parameters)"')
_ANOTHER = re.compile(r"\s*+[;,]?\s*+(?=\{)")
_decode = json.JSONDecoder(strict=False).raw_decode
_UNREADABLE = (ValueError, LookupError, TypeError, AttributeError, SyntaxError, RecursionError, MemoryError)


class Notations:
    def __init__(self, tools: Sequence[ToolSpec]) -> None:
        self._schemas = {tool.name: tool.parameters for tool in tools}

    def at(self, text: str, opener: re.Match[str]) -> tuple[list[tuple[str, str]], int]:
        """Returns the names and arguments of the calls that `opener` begins, if any, and where they end."""
        is_part_of_call = opener[0].endswith(("=", '"')) or "invoke" in opener[0]
        start = opener.start() if is_part_of_call else opener.end()
        for notation in (self._tagged, self._glm, _named_json, _json, _gemma, _python):
            with suppress(*_UNREADABLE):
                calls, end = notation(text, start)
                return _serialised(calls), end
        return [], start

    def bare(self, text: str) -> list[tuple[str, str]] | None:
        """Reads calls that have no opener, as Llama writes them.

        They count only if they are the whole reply, and name real tools. None means that the reply is such a
        call, but a broken one.
        """
        if (start := _BARE_START.match(text)) and start["name"] in self._schemas:
            try:
                _decode(text)
            except _UNREADABLE:
                return None
        for notation in (_json, _python) if text.startswith(("{", "[")) else ():
            with suppress(*_UNREADABLE):
                calls, end = notation(text, 0)
                if end == len(text) and all(name in self._schemas for name, _ in calls):
                    has_arguments = notation is _python or re.search('"(?:arguments|parameters)"', text)
                    return _serialised(calls) if has_arguments and '"description"' not in text[:80] else []
        return []

    def _tagged(self, text: str, at: int) -> _Found:
        """Reads a call in tags, as Qwen Coder, MiniMax and DeepSeek write it."""
        return self._with_parameters(text, _expect(_FUNCTION, text, at), _PARAMETER, _FUNCTION_END)

    def _glm(self, text: str, at: int) -> _Found:
        return self._with_parameters(text, _expect(_GLM_FUNCTION, text, at), _GLM_PARAMETER, _GLM_END)

    def _with_parameters(
        self, text: str, function: re.Match[str], parameter: re.Pattern[str], closer: re.Pattern[str]
    ) -> _Found:
        name, at, arguments = function["name"], function.end(), {}
        while found := parameter.match(text, at):
            key, value, at = found["key"].strip(), found["value"], found.end()
            declared = found.groupdict().get("string")
            if declared == "false" or (not declared and not self._takes_text(name, key)):
                with suppress(ValueError):
                    value = json.loads(value.lower() if value in ("True", "False") else value)
            arguments[key] = value
        return [(name, arguments)], _expect(closer, text, at).end()

    def _takes_text(self, tool: str, argument: str) -> bool:
        """Whether a tool's argument is text.

        These notations don't quote text, so only the schema tells the file name 12 from the number.
        """
        shape = (self._schemas.get(tool, {}).get("properties") or {}).get(argument) or {"type": "string"}
        return any("string" in each.get("type", ()) for each in (shape, *shape.get("anyOf", ())))


def _expect(pattern: re.Pattern[str], text: str, at: int) -> re.Match[str]:
    if found := pattern.match(text, at):
        return found
    raise ValueError("another notation")


def _named_json(text: str, at: int) -> _Found:
    head = _expect(_NAME_BEFORE_JSON, text, at)
    arguments, end = _decode(text, head.end())
    return [(head["name"], arguments)], _expect(_AFTER_JSON, text, end).end()


def _json(text: str, at: int) -> _Found:
    """Reads JSON objects with a name and arguments, alone or in a list, as Hermes, Qwen and others write."""
    calls: list[_Call] = []
    gap: re.Match[str] | None = _expect(_BEFORE_JSON, text, at)
    while gap:
        value, at = _decode(text, gap.end())
        for each in value if isinstance(value, list) else [value]:
            call = each["function"] if isinstance(each.get("function"), dict) else each
            keys = [key for key in ("arguments", "parameters", "args", "input") if key in call]
            beside = {key: value for key, value in call.items() if key != "name"}
            arguments = (call[keys[0]] or {}) if keys else beside
            name = call.get("name") or call["tool_name"]
            calls.append((name.strip(), json.loads(arguments) if isinstance(arguments, str) else arguments))
        gap = _ANOTHER.match(text, at)
    return calls, _expect(_AFTER_JSON, text, at).end()


def _gemma(text: str, at: int) -> _Found:
    """Reads Gemma's call, which is JSON with bare keys and a token in place of each quotation mark."""
    call = _expect(_GEMMA, text, at)
    pieces = call["arguments"].split('<|"|>')
    pieces[::2] = [re.sub(r"(?<=[{,])\s*+([\w-]+):", r'"\1":', piece) for piece in pieces[::2]]
    pieces[1::2] = map(json.dumps, pieces[1::2])
    return [(call["name"], json.loads("".join(pieces)))], call.end()


def _python(text: str, at: int) -> _Found:
    """Reads calls in Python's form, as Llama and LFM write them. They are parsed, and never evaluated."""
    source = _expect(_PYTHON, text, at)
    tree = ast.parse(source[1], mode="eval").body
    calls: list[_Call] = []
    for call in tree.elts if isinstance(tree, ast.List) else [tree]:
        if not isinstance(call, ast.Call) or call.args:
            raise ValueError("not a call with named arguments")
        calls.append(
            (ast.unparse(call.func), {each.arg: ast.literal_eval(each.value) for each in call.keywords})
        )
    return calls, source.end()


def _serialised(calls: list[_Call]) -> list[tuple[str, str]]:
    return [(name, valid(json.dumps(arguments, ensure_ascii=False))) for name, arguments in calls]

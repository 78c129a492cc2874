"""Separates what a model says from its private markup, which leaks when a server fails to parse it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from core.model.calls import MAX_CALLS
from core.model.notations import Notations
from core.model.types import ToolSpec

THOUGHTS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "◁think▷": "◁/think▷",
    "<|channel>thought": "<channel|>",
    "<|START_THINKING|>": "<|END_THINKING|>",
}
_CALL_TAGS = (
    *("tool_call", "tool_calls", "function_call", "function_calls", "TOOLCALL"),
    *("minimax:tool_call", "seed:tool_call", "longcat_tool_call"),
)
_CALL_STARTS = (*(f"<{tag}>" for tag in _CALL_TAGS), "<function=", '<invoke name="', "[TOOL_CALLS]")
_ENDS = (*(f"</{tag}>" for tag in _CALL_TAGS), "<tool_call|>", "<end_of_turn>", "<turn|>", "<eos>", "</s>")
_NEXT_TURNS = ("<tool_response>", "<start_of_turn>", "[TOOL_RESULTS]")
SIGNS = ("<|", "<｜", "</｜", "</|", *THOUGHTS, *THOUGHTS.values(), *_CALL_STARTS, *_ENDS, *_NEXT_TURNS)
"""All markup begins with one of these."""

_QUOTED = (
    r"(?P<fence>`{3,20}|^[ \t]{0,8}~{3,20})[\s\S]*?(?:(?P=fence)|\Z)|``[^\n]{1,2000}?``|`[^`\n]{1,2000}`"
    r"|^ {0,3}> .*|(?<=\n\n)(?:(?: {4}|\t).*\n?)+"
)
_SPECIAL_TOKEN = r"</?[|｜]{1,2}DSML[|｜][^<>]{0,500}>|<[|｜][\w▁]{2,40}[|｜]>|<\|tool_call>"
_LITERALS = "|".join(re.escape(sign) for sign in SIGNS if len(sign) > 3)
_NEXT = re.compile(f"(?P<quoted>{_QUOTED})|{_SPECIAL_TOKEN}|{_LITERALS}", re.MULTILINE)
_CALL_TOKEN = re.compile(
    r"<[|｜]+(?:DSML|python_tag|START_ACTION|tool[_▁]calls?(?:[_▁](?:section_)?(?:begin|start))?[|｜>])"
)
_TURN_TOKEN = re.compile(
    r"<[|｜](?:im_start|start_header_id|user|observation|tool▁outputs▁begin)[|｜]>", re.I
)
_ROLE = re.compile(r"(?:assistant|model)(?:<\|end_header_id\|>)?\s*")
_PROSE = re.compile(r""" (?:[a-z]+\b(?![<({\[_])|[\u4e00-\u9fff])|[.,;:!?)"'”，。、）]|\.\.\.|…""")
"""What follows a tag that a sentence merely names."""
_HARMONY = re.compile(r"((?:<\|start\|>|<\|channel\|>).{0,300}?)<\|message\|>")
_HARMONY_END = re.compile(r"<\|(?:end|call|return|start|channel)\|>|\Z")


@dataclass(slots=True)
class Reading:
    text: str = ""
    thoughts: list[str] = field(default_factory=list)
    calls: list[tuple[str, str]] = field(default_factory=list)
    unreadable: bool = False
    """The model began a call that can't be made out."""


def read(content: str, tools: Sequence[ToolSpec]) -> Reading:
    """Takes the thoughts and calls out of a reply's text.

    Markup in code, in a quotation or named in a sentence stays text.
    """
    return _Reader(content, tools).read()


class _Reader:
    def __init__(self, content: str, tools: Sequence[ToolSpec]) -> None:
        self._content = content
        self._notations = Notations(tools)
        self._reading = Reading()
        self._said: list[str] = []
        self._spoke = False
        self._changed = False
        self._thought_is_quoted = False
        self._strikes_out = "<s>" in content

    def read(self) -> Reading:
        content, reading, at = self._content, self._reading, 0
        while len(reading.calls) <= MAX_CALLS and (found := _NEXT.search(content, at)):
            self._say(content[at : found.start()])
            if found["quoted"] or self._is_text(found):
                self._say(found[0])
                at = found.end()
            else:
                self._changed = True
                at = self._take(found)
        self._say(content[at:])
        reading.text = "".join(self._said)
        if self._changed and not self._spoke:
            reading.text = ""
        if not reading.calls and (calls := self._notations.bare(reading.text.strip())) != []:
            reading.text, reading.calls, reading.unreadable = "", calls or [], calls is None
        return reading

    def _say(self, text: str) -> None:
        self._said.append(text.lstrip() if self._changed and not self._spoke else text)
        self._spoke = self._spoke or bool(text.strip())

    def _is_text(self, found: re.Match[str]) -> bool:
        sign, start = found[0], found.start()
        named = bool(_PROSE.match(self._content, found.end()))
        if sign in THOUGHTS:
            in_sentence = self._spoke and self._content[start - 1] != "\n"
            self._thought_is_quoted = in_sentence or (
                named and THOUGHTS[sign] not in self._content[start : start + 9999]
            )
            return self._thought_is_quoted
        if sign in THOUGHTS.values():
            return self._thought_is_quoted or (named and self._content[start - 1 : start] in (" ", '"', "'"))
        return named or (sign == "</s>" and self._strikes_out)

    def _take(self, found: re.Match[str]) -> int:
        """Takes in the markup that begins here, and gives the place where it ends."""
        content, sign, end = self._content, found[0], found.end()
        if header := _HARMONY.match(content, found.start()):
            return self._take_channel(header)
        if sign in THOUGHTS:
            return self._take_thought(end, THOUGHTS[sign])
        if sign in THOUGHTS.values():  # The chat template wrote the opener.
            if not self._reading.calls:
                self._reading.thoughts += self._said
                self._said, self._spoke = [], False
        elif sign in _CALL_STARTS or _CALL_TOKEN.match(sign):
            return self._take_calls(found)
        elif sign in _NEXT_TURNS or _TURN_TOKEN.match(sign):
            role = _ROLE.match(content, end)  # The model has invented any other speaker's turn.
            return role.end() if role and not (self._spoke or self._reading.calls) else len(content)
        return end

    def _take_thought(self, start: int, closer: str) -> int:
        end = self._content.find(closer, start)
        if end >= 0:
            self._reading.thoughts.append(self._content[start:end])
            return end + len(closer)
        # Some models go from a thought straight to a call.
        following = (each for each in _NEXT.finditer(self._content, start) if each[0] in _CALL_STARTS)
        end = call.start() if (call := next(following, None)) else len(self._content)
        self._reading.thoughts.append(self._content[start:end])
        return end

    def _take_calls(self, opener: re.Match[str]) -> int:
        calls, end = self._notations.at(self._content, opener)
        self._reading.calls += calls
        if not calls:
            self._reading.unreadable = True
            return len(self._content)
        return end

    def _take_channel(self, header: re.Match[str]) -> int:
        """Takes in a message on a named channel, which is how OpenAI's open models write."""
        closer = _HARMONY_END.search(self._content, header.end())
        end = closer.start() if closer else len(self._content)
        body = self._content[header.end() : end]
        if recipient := re.search(r"to=(?:functions\.)?([\w.-]+)", header[1]):
            self._reading.calls.append((recipient[1], body.strip()))
        elif "analysis" in header[1]:
            self._reading.thoughts.append(body)
        else:
            return header.end()
        return end

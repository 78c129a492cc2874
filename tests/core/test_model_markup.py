"""The private markup that open models leak is run, asked for again or reported, and is never the answer."""

import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.model.chat import ChatStream
from core.model.faults import Failure
from core.model.markup import SIGNS
from core.model.types import ToolSpec
from tests.fakes.model import call, delta

TOOLS = [ToolSpec("glob", "", {"properties": {"pattern": {"type": "string"}, "limit": {"type": "integer"}}})]
ARGUMENTS = '{"pattern": "12", "limit": 5}'
JSON = f'{{"name": "glob", "arguments": {ARGUMENTS}}}'
QWEN = (
    "<function=glob>\n<parameter=pattern>\n12\n</parameter>\n<parameter=limit>\n5\n</parameter>\n</function>"
)
CALLS = {
    "Hermes": f"<tool_call>\n{JSON}\n</tool_call>",
    "Hermes unclosed": f"<tool_call>{JSON}<|im_end|>",
    "Hermes fenced": f"<tool_call>\n```json\n{JSON}\n```\n</tool_call>",
    "Hermes with a made-up result": f"<tool_call>{JSON}</tool_call><tool_response>a</tool_response>Found a.",
    "Qwen Coder": f"<tool_call>\n{QWEN}\n</tool_call>",
    "Qwen Coder unopened": f"{QWEN}\n</tool_call>",
    "Llama function": f"<function=glob>{ARGUMENTS}</function>",
    "Llama JSON": f'<|python_tag|>{{"name": "glob", "parameters": {ARGUMENTS}}}<|eom_id|>',
    "Mistral list": f"[TOOL_CALLS] [{JSON}]</s>",
    "Mistral": f"[TOOL_CALLS]glob[ARGS]{ARGUMENTS}",
    "harmony": "<|start|>assistant<|channel|>commentary to=functions.glob json"
    f"<|message|>{ARGUMENTS}<|call|>",
    "Kimi": "<|tool_calls_section_begin|><|tool_call_begin|>functions.glob:0<|tool_call_argument_begin|>"
    f"{ARGUMENTS}<|tool_call_end|><|tool_calls_section_end|>",
    "GLM": "<tool_call>glob\n<arg_key>pattern</arg_key>\n<arg_value>12</arg_value>"
    "<arg_key>limit</arg_key><arg_value>5</arg_value>\n</tool_call>",
    "DeepSeek V3": "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>glob\n"
    f"```json\n{ARGUMENTS}\n```<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
    "MiniMax": '<minimax:tool_call><invoke name="glob"><parameter name="pattern">12</parameter>'
    '<parameter name="limit">5</parameter></invoke></minimax:tool_call>',
    "Granite": f"<|tool_call|>[{JSON}]",
    "Gemma": '<|tool_call>call:glob{pattern:<|"|>12<|"|>,limit:5}<tool_call|>',
    "LFM": '<|tool_call_start|>[glob(pattern="12", limit=5)]<|tool_call_end|>',
}
in_any_pieces = pytest.mark.parametrize("size", [1, 7, 10_000])


def read(content, size=1, ending=None):
    """The reply, and all that was ever on the screen."""
    pieces, screen = [], []
    stream = ChatStream(pieces.append, TOOLS)
    for at in range(0, len(content), size):
        stream.feed(delta(content=content[at : at + size]))
    stream.feed(ending or delta("stop"))
    reply = stream.reply("provider", 400)
    for piece in pieces:
        screen = [] if piece is None else [*screen, piece]
    assert "".join(screen) == reply.text
    return reply, "".join(filter(None, pieces))


def calls(reply):
    return [(each.name, json.loads(each.arguments)) for each in reply.calls]


GLOB = ("glob", json.loads(ARGUMENTS))


@in_any_pieces
@pytest.mark.parametrize("notation", CALLS)
def test_a_leaked_call_is_run_and_never_shown(notation, size):
    reply, shown = read(f"Looking.\n{CALLS[notation]}", size)
    assert (shown.strip(), calls(reply)) == ("Looking.", [GLOB])


@pytest.mark.parametrize("notation", ["Hermes", "Qwen Coder", "Mistral", "harmony", "Kimi", "GLM"])
def test_several_calls_are_all_run(notation):
    reply, shown = read(CALLS[notation] * 2)
    assert (shown, calls(reply)) == ("", [GLOB, GLOB])


@pytest.mark.parametrize("content", [JSON, f"[{JSON}]<|eot_id|>", '[glob(pattern="12", limit=5)]'])
def test_a_reply_that_is_only_a_call_is_run(content):
    reply, _ = read(content)
    assert (reply.text, calls(reply)) == ("", [GLOB])


@pytest.mark.parametrize("notation", [name for name in CALLS if name != "harmony"])
def test_a_call_that_breaks_off_is_asked_for_again(notation):
    with pytest.raises(Failure, match="tool call") as raised:
        read(CALLS[notation].partition("12")[0])
    assert raised.value.attempts > 1


@pytest.mark.parametrize("content", [JSON[:-4], "<tool_call>glob" + " " * 500_000], ids=["bare", "blanks"])
def test_a_call_that_trails_off_is_not_the_answer(content):
    with pytest.raises(Failure, match="tool call"):
        read(content, 10_000)


def test_markup_that_repeats_a_real_call_is_dropped():
    reply, shown = read(CALLS["Hermes"], ending=delta("tool_calls", tool_calls=[call("glob")]))
    assert (shown, calls(reply)) == ("", [("glob", {})])


@in_any_pieces
@pytest.mark.parametrize(
    ("content", "thought"),
    [
        ("hm\n</think>\n\nHi.", "hm"),
        ("[THINK]hm[/THINK]Hi.", "hm"),
        ("<thought>hm</thought>Hi.", "hm"),
        ("◁think▷hm◁/think▷Hi.", "hm"),
        ("<|channel>thought\nhm<channel|>Hi.", "hm"),
        (
            "<|channel|>analysis<|message|>hm<|end|><|start|>assistant<|channel|>final<|message|>Hi.<|return|>",
            "hm",
        ),
        *((f"Hi.{end}", "") for end in ("<|im_end|>", "</s>", "<end_of_turn>", "<｜end▁of▁sentence｜>")),
        ("<|im_start|>assistant\nHi.<|im_end|><|im_start|>user\nThanks!", ""),
        ("<|begin_of_box|>Hi.<|end_of_box|>", ""),
    ],
)
def test_thoughts_and_stray_tokens_are_not_the_answer(content, thought, size):
    reply, _ = read(content, size)
    assert (reply.text, reply.reasoning) == ("Hi.", thought)


@pytest.mark.parametrize("content", ["<|im_end|>", "<think>\nI never finish", "hm</think>"])
def test_markup_alone_is_an_empty_reply(content):
    with pytest.raises(Failure, match="empty"):
        read(content)


@pytest.mark.parametrize(
    "text",
    [
        *(f"Like so:\n````\n{markup}\n````\nSee?" for markup in CALLS.values()),
        f"It writes `<tool_call>{JSON}</tool_call>` and `</think>`",
        f"The log says:\n> <tool_call>{JSON}</tool_call>",
        f"Like so:\n\n    <tool_call>{JSON}</tool_call>\n",
        "The <tool_call> tag holds a call, and </think> ends a thought, as <|im_end|> does a turn.",
        "<s>old</s>",
        "f <| x |> g",
        '{"name": "Ada", "arguments": {}}',
        '{"name": "glob"}',
        "[a link](https://example.org)",
    ],
)
def test_quoted_markup_and_what_only_looks_like_it_stay_text(text):
    reply, _ = read(text)
    assert (reply.text, reply.calls) == (text, ())


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(
    st.lists(st.sampled_from([*SIGNS, *CALLS.values(), JSON, "`", "```", "\n", " a", "{", "[]"]), max_size=6)
)
def test_any_mixture_gives_the_same_reply_however_it_is_split(pieces):
    outcomes = []
    for size in (1, 10_000):
        with suppress(Failure):
            reply, _ = read("".join(pieces), size)
            outcomes.append((reply.text.strip(), [each.name for each in reply.calls]))
    assert outcomes[:1] == outcomes[1:]

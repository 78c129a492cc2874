"""Replies as servers really send them, read without a network."""

import json
from contextlib import suppress
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.model.calls import MAX_CALLS
from core.model.chat import ChatStream
from core.model.faults import Failure
from core.model.stream import MAX_EVENT, MAX_REPLY
from core.model.types import Usage
from tests.fakes.model import DONE, delta, event

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)
STOP = delta("stop")
DSML = (
    '<｜DSML｜tool_calls><｜DSML｜invoke name="read">'
    '<｜DSML｜parameter name="file_path" string="true">12</｜DSML｜parameter>'
    '<｜DSML｜parameter name="limit" string="false">5</｜DSML｜parameter>'
    "</｜DSML｜invoke></｜DSML｜tool_calls>"
)


def read(*chunks):
    shown = []
    stream = ChatStream(lambda piece: shown.clear() if piece is None else shown.append(piece))
    for chunk in chunks:
        stream.feed(chunk)
    reply = stream.reply("provider", 400)
    assert "".join(shown) == reply.text
    return reply


def fragment(name=None, arguments=None, **fields):
    return delta(tool_calls=[fields | {"function": {"name": name, "arguments": arguments}}])


def calls(reply):
    return [(call.name, call.arguments) for call in reply.calls]


def cut_up(data, whole):
    cuts = sorted(data.draw(st.lists(st.integers(0, len(whole)), max_size=30)))
    return [whole[start:end] for start, end in pairwise([0, *cuts, len(whole)])]


awkward = st.sampled_from(
    ["\u2028", "\u2029", "\x85", "\r\n", "\n\ndata: [DONE]\n\n", "😀", "名", "<", "<|D"]
)
texts = st.lists(awkward | st.text(st.characters(codec="utf-8", min_codepoint=1), max_size=5)).map("".join)


@seeded
@given(st.data(), texts, texts, texts, st.sampled_from([b"\n", b"\r\n", b"\r"]), st.booleans())
def test_no_character_is_lost_wherever_the_bytes_are_split(data, text, thought, value, newline, escaped):
    text, arguments = f"A{text}", json.dumps({"v": value}, ensure_ascii=False)
    deltas = [{"reasoning_content": piece} for piece in cut_up(data, thought)]
    deltas += [{"content": piece} for piece in cut_up(data, text)]
    deltas += [{"tool_calls": [{"index": 0, "id": "c", "function": {"name": "f"}}]}]
    deltas += [{"tool_calls": [{"index": 0, "function": {"arguments": p}}]} for p in cut_up(data, arguments)]
    events = (json.dumps({"choices": [{"delta": each}]}, ensure_ascii=escaped).encode() for each in deltas)
    body = b"".join(b": keep-alive\n\ndata: %b\n\n" % each for each in events) + STOP + DONE
    reply = read(*cut_up(data, body.replace(b"\n", newline)))
    assert (reply.text, reply.reasoning, calls(reply)) == (text, thought, [("f", arguments)])


def shapes(*keys, **likely):
    """Objects with these fields, each of which may be missing or hold anything."""
    fields = dict.fromkeys(keys, anything) | {key: each | each | anything for key, each in likely.items()}
    return st.fixed_dictionaries({}, optional=fields)


anything = st.sampled_from([None, True, 0, -1, 1e999, "", "x", "\0", "\ud83d", [], [1], [{}], {}, {"a": []}])
parts = shapes(
    "reasoning",
    "refusal",
    "extra_content",
    content=st.lists(shapes("text"), max_size=2),
    reasoning_details=st.lists(shapes("type", "text", "index"), max_size=2),
    tool_calls=st.lists(shapes("index", "id", function=shapes("name", "arguments")), max_size=2),
)
rubbish = shapes(
    choices=st.lists(shapes("finish_reason", delta=parts, message=parts), min_size=1, max_size=1),
    usage=shapes("prompt_tokens", "completion_tokens", "prompt_tokens_details"),
)


@seeded
@given(st.lists(rubbish.map(event) | st.binary(max_size=20), max_size=3))
def test_any_rubbish_gives_a_storable_reply_or_a_failure(chunks):
    with suppress(Failure):
        reply = read(delta(content="A"), *chunks, b"\n", STOP, DONE)
        written = [reply.text, reply.reasoning, *(c.id + c.name + c.arguments for c in reply.calls)]
        assert b"\0" not in "".join(written).encode()
        assert all(call.id and call.name for call in reply.calls)


def test_a_stream_cut_anywhere_before_its_finish_is_a_failure():
    body = delta(content="Let me look.") + fragment("read", '{"a":', index=0) + fragment(None, "1}", index=0)
    for end in range(len(body) + 1):
        with pytest.raises(Failure, match="garbled"):
            read(body[:end])


@pytest.mark.parametrize(
    "body",
    [
        delta(content="hi") + STOP,
        delta(content="hi") + DONE,
        delta(content="hi") + STOP + b'data: {"choices": [], "usa',
        (delta(content="hi") + STOP + DONE).replace(b"\n\n", b"\n").replace(b"data: ", b"data:"),
        b'\xef\xbb\xbfevent: message\ndata: {"choices":\ndata: [{"delta": {"content": "hi"}}]}\n\n' + DONE,
        b'\n\n{"choices": [\n{"message": {"content": "hi"}}]}',
        delta(content=[{"type": "text", "text": "hi"}]) + STOP,
        delta(refusal="hi") + STOP,
    ],
)
def test_loose_framing_is_read(body):
    assert read(body).text == "hi"


def test_a_character_split_between_events_is_joined():
    assert read(delta(content="a\ud83d"), delta(content="\ude00\0"), STOP).text == "a😀"


@pytest.mark.parametrize(
    "pieces",
    [
        [delta(reasoning_content="hm"), delta(content="hi")],
        [delta(reasoning="hm"), delta(content="hi")],
        [delta(content=each) for each in "\n<think>hm</think>\n\nhi"],
    ],
)
def test_reasoning_is_kept_apart(pieces):
    reply = read(*pieces, STOP)
    assert (reply.reasoning, reply.text) == ("hm", "hi")


A, B = '{"a":1}', '{"b":2}'
NUMBERINGS = {
    "interleaved": [
        fragment("f", A[:3], index=0, id="1"),
        fragment("g", B[:3], index=1, id="2"),
        fragment(None, A[3:], index=0),
        fragment(None, B[3:], index=1),
    ],
    "one index": [fragment("f", A, index=0, id="1"), fragment("g", B, index=0, id="2")],
    "one id": [fragment("f", A, index=0, id="1"), fragment("g", B, index=1, id="1")],
    "no index": [fragment("f", A[:3], id="1"), fragment("g", B, id="2"), fragment(None, A[3:], id="1")],
    "neither": [fragment("f", A[:3]), fragment(None, A[3:]), fragment("g", B)],
    "repeated": [fragment("f", A, index=0, id="1")] * 2 + [fragment("g", B, index=1, id="2")],
}


@pytest.mark.parametrize("numbering", NUMBERINGS)
def test_calls_are_put_together_however_they_are_numbered(numbering):
    reply = read(*NUMBERINGS[numbering], STOP)
    assert calls(reply) == [("f", A), ("g", B)]
    assert len({call.id for call in reply.calls} - {""}) == 2


@pytest.mark.parametrize(("sent", "kept"), [("{oops", "{oops"), ("", "{}"), ({"a": 1}, '{"a": 1}')])
def test_odd_arguments_reach_the_executor(sent, kept):
    assert calls(read(fragment("f", sent), delta("tool_calls"))) == [("f", kept)]


@pytest.mark.parametrize(("reason", "cut"), [("length", "length"), ("content_filter", "filter")])
def test_a_reply_that_the_server_cuts_keeps_only_whole_calls(reason, cut):
    reply = read(fragment("f", A, index=0), fragment("g", B[:3], index=1), delta(reason))
    assert (reply.cut, calls(reply)) == (cut, [("f", A)])


def test_leaked_markup_becomes_a_call_and_is_never_shown():
    reply = read(*(delta(content=each) for each in f"Looking.{DSML}"), STOP)
    assert (reply.text, calls(reply)) == ("Looking.", [("read", '{"file_path": "12", "limit": 5}')])
    with pytest.raises(Failure, match="broke off"):
        read(delta(content=DSML[:70]), STOP)


@pytest.mark.parametrize("text", [f"```\n{DSML}\n```", "<think> is a tag", "a <think>b</think>", "1 <|"])
def test_text_about_markup_stays_text(text):
    reply = read(*(delta(content=each) for each in text), STOP)
    assert (reply.text, reply.calls) == (text, ())


COUNTS = {"prompt_tokens": 90, "completion_tokens": 7}


@pytest.mark.parametrize(
    ("ending", "usage"),
    [
        (STOP + event({"choices": [], "usage": COUNTS | {"prompt_cache_hit_tokens": 64}}), Usage(90, 64, 7)),
        (STOP + event({"usage": COUNTS | {"prompt_tokens_details": {"cached_tokens": 8}}}), Usage(90, 8, 7)),
        (event({"choices": [{"finish_reason": "stop"}], "usage": COUNTS}), Usage(90, 0, 7)),
        (STOP, Usage(100, 0, 2)),
    ],
)
def test_usage_is_read_or_estimated(ending, usage):
    assert read(delta(content="12345678"), ending, DONE).usage == usage


def test_what_has_no_end_is_bounded():
    assert read(*[delta(content="x" * (MAX_REPLY // 2))] * 3).cut == "length"
    with pytest.raises(Failure, match="bytes"):
        ChatStream(None).feed(b"x" * (MAX_EVENT + 1))
    with pytest.raises(Failure, match="tool calls"):
        read(*(fragment("f", "{}", index=at) for at in range(MAX_CALLS + 1)))

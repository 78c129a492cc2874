"""The model: does what each message's deed says, answers, and now and then fails."""

import asyncio
import json
import re

from tests.adapters.markdown.shapes import SHAPES
from tests.chaos import commands, schedules
from tests.chaos.story import Answer, Message, Question
from tests.fakes.model import Fail, Raw, Say, call, delta

_LETTERS = {"main": "m", "side": "s", "research": "r", "subagent": "d"}
_COSTLY_PATTERNS = ("(?x)(?:a{1000})#a\n{3000}", "^(a|aa){1,28}$", *(f"absent{each}" for each in range(12)))
_GREEDY = {
    "take memory": "{ head -c 400M /dev/zero; sleep 60; } | tail",
    "take processes": "for _ in {1..300}; do sleep 60 & done; wait",
}
"""Each holds on to what it took, so it times out unless its limit stops it."""
_CUT_OFF = ("[The user stopped", "[That turn failed", "[The side chat begins")


def kind_of(request):
    signs = {"side": "This is a side chat", "research": "research assistant", "subagent": "are a subagent"}
    forked = "[The side chat begins" in request.text  # A long fork keeps its parent's system prompt.
    return next(
        (kind for kind, sign in signs.items() if sign in request.system), "side" if forked else "main"
    )


def words_of(request):
    """Its messages, without their pictures."""
    return [
        each | {"content": "\n".join(part.get("text", "") for part in each["content"])}
        if isinstance(each["content"], list)
        else each
        for each in request.messages
    ]


def answers_in(text):
    """(question, answer) for each answer that the model is told of."""
    for tag, selected, custom in re.findall(
        r'"id": "(q\d+x)", "selected": (\[.*?\])(?:, "custom": "(.*?)")?\}', text
    ):
        yield tag, re.match(r"\w*", custom)[0] or "".join(json.loads(selected))


class Agent:
    def __init__(self, story, chance):
        self._story, self._chance = story, chance

    def __call__(self, request):
        kind, turn = kind_of(request), _latest_turn(words_of(request))
        told = "\n".join(each["content"] for each in turn if each["role"] != "assistant")
        told = re.sub(r"\[.*, quoted as data;.*", "", told)  # a quoted message asks for no answer
        if work := re.findall(r"\b(w\d+x) do: run", told):
            return self._work(work[-1], turn)
        tags = dict.fromkeys(re.findall(rf"\b{_LETTERS[kind]}\d+x\b", told))
        waiting = [self._story.messages[tag] for tag in tags][-1 if kind == "research" else 0 :]
        self._take_note(request)
        if waiting and waiting[-1].deed == "refuse":
            return Fail(400, "the model refuses this")
        if not self._story.calm and self._chance.random() < 0.06:
            return self._fault()
        if ran := schedules.answer_to_run(turn):
            return ran
        made = json.dumps([each.get("tool_calls") for each in turn])
        calls = [each for message in waiting for each in self._calls(message, made.count(message.tag), turn)]
        return Say(calls=calls) if calls and request.tools else self._answer(kind, waiting)

    def _work(self, tag, turn):
        results = [each["content"] for each in turn if each["role"] == "tool"]
        if results:
            return f"ran: {results[-1]}"
        job = f"{tag} do: run as a job" in str(turn)
        return Say(
            calls=[call("bash", command=self._story.work[tag], description=tag, run_in_background=job)]
        )

    def _take_note(self, request):
        for each in request.messages:
            if each["role"] == "assistant":
                for tag in re.findall(r"\b(a\d+)end\b", each["content"]):
                    self._story.answers[tag].stored = True
                for tag in re.findall(r"\bq\d+x\b", json.dumps(each.get("tool_calls"))):
                    self._story.questions[tag].stored = True
        self._story.files.update(re.findall(r"(\S+) is on its way", request.text))
        self._story.schedules.update(schedules.set_in(request))
        for tag, answer in answers_in(request.text):
            self._story.questions[tag].heard.add(answer)

    def _calls(self, message, step, turn):
        """Each call holds its message's tag once, so that the history says which step is next."""
        story, tag = self._story, message.tag
        match message.deed, step:
            case "ask" | "ask and go on" | "ask at length", 0:
                question = Question(story.tag("q"), message)
                story.questions[question.tag] = question
                item = {"id": question.tag, "question": f"{question.tag}?", "options": ["red", "blue"]}
                item = _enlarged(item) if question.huge else item
                timeout = 0.5 if message.deed == "ask and go on" else -1
                return [call("ask_user_question", questions=[item], timeout=timeout, about=tag)]
            case "edit" | "send", 0:
                return [call("write", file_path=f"{tag}.tally", content="tally:")]
            case "edit", 1:
                mark = f"tally: {story.tag('e')}"
                return [call("edit", file_path=f"{tag}.tally", old_string="tally:", new_string=mark)]
            case "send", 1:
                return [call("send_file", file_path=f"{tag}.tally", caption=story.tag("e"))]
            case "bash" | "job", 0:
                return [call("bash", **commands.lasting(story, message, self._chance))]
            case deed, 0 if deed in schedules.DEEDS:
                return [schedules.adding(story, message, self._chance)]
            case "strain", 0:
                return [call("write", file_path=f"{tag}.line", content="a" * 61 + "b\n")]
            case "strain", 1:
                return [call("grep", pattern=each, include="*.line", about=tag) for each in _COSTLY_PATTERNS]
            case "look", 0:
                return [call("read_image", file_path="wide.png", about=tag)]
            case "load a skill", 0:
                return [call("skill", name="chore-0", about=tag)]
            case deed, 0 if deed in _GREEDY:
                return [call("bash", command=_GREEDY[deed], description=tag, timeoutMs=200_000)]
            case "search", 0:
                return [call("web_search", queries=[tag]), call("glob", pattern="*.none")]
            case "delegate", 0:
                task = Message(story.tag("d"), message.place, message.person, "edit", message.screen)
                story.messages[task.tag] = task
                return [call("subagent", description="Count", prompt=task.tag, about=tag)]
        return []

    def _answer(self, kind, waiting):
        tag, deeds = self._story.tag("a").removesuffix("x"), {each.deed for each in waiting}
        words = [*(f"{tag}w{number}" for number in range(700 if "long" in deeds else 6)), f"{tag}end"]
        self._story.answers[tag] = Answer(tag, kind, waiting, words)
        if "table" in deeds:
            return f"{' '.join(words[:-1])}\n\n{SHAPES['long header'](600)}\n{words[-1]}"
        return _slowly(words) if "slow" in deeds else " ".join(words)

    def _fault(self):
        return self._chance.choice(
            [
                Fail(503, "overloaded"),
                Fail(429, "slow down", {"Retry-After": "1"}),
                Raw(delta(content="cut off"), drop=True),
                Raw(b"data: {rubbish\n\n"),
                Raw(_stall()),
            ]
        )


def _enlarged(item):
    labels = [*item["options"], *(f"L{number}" for number in range(18))]
    options = [{"label": label, "description": "@aa " * 250} for label in labels]
    return item | {"question": f"{item['question']} {'@aa ' * 900}", "options": options, "multi_select": True}


def _latest_turn(messages):
    for at in reversed(range(len(messages))):
        each = messages[at]
        answer = each["role"] == "assistant" and not each.get("tool_calls")
        if answer or (each["role"] == "user" and each["content"].startswith(_CUT_OFF)):
            return messages[at + 1 :]
    return messages


async def _slowly(words):
    step = len(words) // 6
    for start in range(0, len(words) - 1, step):
        yield " ".join([*words[:-1][start : start + step], ""])
        await asyncio.sleep(0.03)
    yield words[-1]


async def _stall():
    yield delta(content="stalled")
    await asyncio.Event().wait()

"""`ask_user_question`."""

import json
from collections.abc import Callable
from functools import partial
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from core.engine.engine import Engine
from core.engine.questions import answers
from core.store.conversations import Actor, Conversation
from core.store.questions import Item, Option
from core.store.transaction import Tx
from core.tools.tool import Context, Tool, ToolError, tool

MAX_OPTIONS = 20
MAX_ITEMS = 10


class _Text(BaseModel):
    model_config = ConfigDict(str_strip_whitespace=True, coerce_numbers_to_str=True)


class _Option(_Text):
    label: str = Field(min_length=1, max_length=200)
    description: str | None = Field(None, max_length=1000)


_or_label = BeforeValidator(lambda given: {"label": given} if isinstance(given, str) else given)


class _Item(_Text):
    id: str = Field("", max_length=100)
    question: str = Field(min_length=1, max_length=8000)
    header: str | None = Field(None, max_length=200)
    options: list[Annotated[_Option, _or_label]] | None = Field(None, max_length=MAX_OPTIONS)
    multi_select: bool | None = None

    def stored(self, number: int) -> Item:
        options = tuple(Option(each.label, each.description or "") for each in self.options or ())
        many = bool(self.multi_select and options)
        id_ = self.id or f"question_{number}"
        return Item(id=id_, text=self.question, header=self.header or "", options=options, many=many)


_or_question = BeforeValidator(lambda given: {"question": given} if isinstance(given, str) else given)


class _Ask(_Text):
    questions: list[Annotated[_Item, _or_question]] = Field(min_length=1, max_length=MAX_ITEMS)
    to: str | None = Field(None, max_length=200, description="Another person here to ask, by name")
    timeout: float | None = Field(None, le=1e9, description="Seconds to wait; -1 waits without end")


def ask_tool(engine: Engine, find_person: Callable[[str, Tx, Conversation, Actor], Actor]) -> Tool:
    async def ask(arguments: _Ask, context: Context) -> str:
        items = tuple(each.stored(number) for number, each in enumerate(arguments.questions, 1))
        if len({item.id for item in items}) < len(items):
            raise ToolError("two questions have the same id. Give each its own.")
        wait = engine.config.question_wait if arguments.timeout is None else arguments.timeout
        to = partial(find_person, arguments.to) if arguments.to else None
        question = await engine.questions.ask(context, items, None if wait < 0 else wait, to=to)
        if not question.blocking:
            note = "Not answered yet. The answer will come as a message. Don't guess it, and don't ask again."
            return json.dumps({"pending": True, "question": f"#{question.id}", "note": note})
        if question.state != "answered":
            raise ToolError(f"the question is {question.state}. What was answered: {answers(question)}")
        return answers(question)

    description = "Ask the person who started this turn. They may also type an answer, or skip."
    return tool(
        "ask_user_question", description, _Ask, ask, read_only=True, timeout=None, for_outside_agents=True
    )

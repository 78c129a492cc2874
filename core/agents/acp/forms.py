"""An agent's form as a question, and the answers as the form's values."""

import math
from collections.abc import Callable
from typing import Any

from core.agents.acp.wire import Elicitation, FormField, Json
from core.engine.transcript import clip
from core.store.questions import Answer, Item, Option, Question
from core.tools.ask import MAX_ITEMS, MAX_OPTIONS

_TEXT_CHARACTERS = 4000
_LABEL_CHARACTERS = 200
_YES_OR_NO = {"✓": True, "✗": False}
_CONFIRMATION = {"": FormField(type="boolean")}

_Redact = Callable[[str], str]
"""Each text is masked before it is cut, since a cut may fall inside a secret."""


def items_of(form: Elicitation, redact: _Redact) -> tuple[Item, ...]:
    return tuple(
        Item(
            id=redact(name),
            text=clip(redact(_text(field, name, "" if index else form.message)), _TEXT_CHARACTERS),
            header=redact(field.title or "")[:_LABEL_CHARACTERS],
            options=tuple(_choices(field, redact)),
            many=field.type == "array" and bool(_choices(field, redact)),
        )
        for index, (name, field) in enumerate(_fields(form))
    )


def response(form: Elicitation, question: Question, redact: _Redact) -> Json:
    pairs = zip(_fields(form), question.answers, strict=False)
    given = {name: _value(field, answer, redact) for (name, field), answer in pairs}
    content = {name: value for name, value in given.items() if value is not None}
    if not form.requested_schema.properties:
        return {"action": "accept", "content": {}} if content.get("") is True else {"action": "decline"}
    whole = content and content.keys() >= set(form.requested_schema.required or ())
    return {"action": "accept", "content": content} if whole else {"action": "decline"}


def _fields(form: Elicitation) -> list[tuple[str, FormField]]:
    """Returns the fields of a form to ask about.

    An empty form asks for a yes or a no. A card takes typed answers without Claude's extra field.
    """
    given = form.requested_schema.properties or _CONFIRMATION
    spare = {f"{name}_custom" for name in given} - set(form.requested_schema.required or ())
    return [(name, field) for name, field in given.items() if name not in spare][:MAX_ITEMS]


def _text(field: FormField, name: str, message: str) -> str:
    return "\n\n".join(dict.fromkeys(filter(None, (message, field.description)))) or field.title or name


def _choices(field: FormField, redact: _Redact) -> dict[Option, Any]:
    if field.type == "boolean":
        return {Option(label): value for label, value in _YES_OR_NO.items()}
    field = field.items or field
    named = [
        (each.title or each.const, each.description, each.const)
        for each in field.one_of or field.any_of or ()
    ]
    named += [(each, "", each) for each in field.enum or ()]
    choices: dict[Option, Any] = {}
    for number, (title, about, value) in enumerate(named[:MAX_OPTIONS], 1):
        label = redact(title)[:_LABEL_CHARACTERS]
        while any(each.label == label for each in choices):  # An answer names its option by the label alone.
            label += f" ({number})"
        if title.strip():
            choices[Option(label, redact(about or "")[:_LABEL_CHARACTERS])] = value
    return choices


def _value(field: FormField, answer: Answer, redact: _Redact) -> Any:
    """Converts an answer to the field's type, or returns None if the field can't hold it."""
    chosen = [value for option, value in _choices(field, redact).items() if option.label in answer.selected]
    if field.type in ("number", "integer"):
        try:
            number = float(answer.custom) if field.type == "number" else int(answer.custom)
            return number if math.isfinite(number) else None
        except (ValueError, OverflowError):
            return None
    chosen += [answer.custom] if answer.custom and field.type != "boolean" else []
    return (chosen if field.type == "array" else chosen[0]) if chosen else None

"""An agent's form as a question, and the answers as the form's values."""

import math
from typing import Any

from core.agents.acp.wire import Elicitation, FormField, Json
from core.engine.transcript import clip
from core.store.questions import Answer, Item, Option, Question
from core.tools.ask import MAX_ITEMS, MAX_OPTIONS

_TEXT_CHARACTERS = 4000
_LABEL_CHARACTERS = 200
_YES_OR_NO = {"✓": True, "✗": False}
_CONFIRMATION = {"": FormField(type="boolean")}


def items_of(form: Elicitation) -> tuple[Item, ...]:
    """An empty form asks for a yes or a no. A card takes typed answers without Claude's extra field."""
    given = form.requested_schema.properties or _CONFIRMATION
    spare = {f"{name}_custom" for name in given} - set(form.requested_schema.required or ())
    fields = [(name, field) for name, field in given.items() if name not in spare][:MAX_ITEMS]
    return tuple(
        Item(
            id=name,
            text=clip(_text(field, name, "" if index else form.message), _TEXT_CHARACTERS),
            header=(field.title or "")[:_LABEL_CHARACTERS],
            options=tuple(_choices(field)),
            many=field.type == "array" and bool(_choices(field)),
        )
        for index, (name, field) in enumerate(fields)
    )


def response(form: Elicitation, question: Question) -> Json:
    fields = form.requested_schema.properties or _CONFIRMATION
    pairs = zip(question.items, question.answers, strict=False)
    given = {item.id: _value(fields[item.id], answer) for item, answer in pairs}
    content = {name: value for name, value in given.items() if value is not None}
    if not form.requested_schema.properties:
        return {"action": "accept", "content": {}} if content.get("") is True else {"action": "decline"}
    whole = content and content.keys() >= set(form.requested_schema.required or ())
    return {"action": "accept", "content": content} if whole else {"action": "decline"}


def _text(field: FormField, name: str, message: str) -> str:
    return "\n\n".join(dict.fromkeys(filter(None, (message, field.description)))) or field.title or name


def _choices(field: FormField) -> dict[Option, Any]:
    if field.type == "boolean":
        return {Option(label): value for label, value in _YES_OR_NO.items()}
    field = field.items or field
    named = [
        (each.title or each.const, each.description, each.const)
        for each in field.one_of or field.any_of or ()
    ]
    named += [(each, "", each) for each in field.enum or ()]
    return {
        Option(label[:_LABEL_CHARACTERS], (about or "")[:_LABEL_CHARACTERS]): value
        for label, about, value in named[:MAX_OPTIONS]
        if label.strip()
    }


def _value(field: FormField, answer: Answer) -> Any:
    """Returns None for an answer that the field can't hold."""
    chosen = [value for option, value in _choices(field).items() if option.label in answer.selected]
    if field.type in ("number", "integer"):
        try:
            number = float(answer.custom) if field.type == "number" else int(answer.custom)
            return number if math.isfinite(number) else None
        except (ValueError, OverflowError):
            return None
    chosen += [answer.custom] if answer.custom and field.type != "boolean" else []
    return (chosen if field.type == "array" else chosen[0]) if chosen else None

"""An agent's forms as questions, and the answers as their values."""

from types import SimpleNamespace

import pytest

from core.agents.acp import forms
from core.agents.acp.wire import Elicitation
from core.store.questions import Answer
from core.support.secrets import Redactor

SECRETS = ["made-up-key-one", "made-up-key-two"]
REDACT = Redactor(SECRETS)
DECLINED = {"action": "decline"}
COLOURS = [{"const": "r", "title": "Red"}, {"const": "b", "title": "Blue"}]


def answered(fields, required=(), **answer):
    schema = {"properties": fields, "required": required}
    form = Elicitation.model_validate({"message": "Well?", "requestedSchema": schema})
    (item,) = forms.items_of(form, REDACT)
    return forms.response(form, SimpleNamespace(items=[item], answers=[Answer(by=None, **answer)]), REDACT)


@pytest.mark.parametrize(
    ("field", "answer", "value"),
    [
        ({"type": "array", "items": {"anyOf": COLOURS}}, {"selected": ("Red", "Blue")}, ["r", "b"]),
        ({"enum": ["a", "b"]}, {"selected": ("b",)}, "b"),
        ({"oneOf": COLOURS}, {"custom": "teal"}, "teal"),
        ({"type": "boolean"}, {"selected": ("✗",)}, False),
        ({"type": "number"}, {"custom": "0.5"}, 0.5),
    ],
)
def test_an_answer_gets_its_fields_type(field, answer, value):
    assert answered({"a": field, "a_custom": {}}, **answer) == {"action": "accept", "content": {"a": value}}


@pytest.mark.parametrize(
    ("kind", "typed"), [("integer", "three"), ("number", "nan"), ("boolean", "maybe"), ("string", "")]
)
def test_an_answer_that_doesnt_fit_declines(kind, typed):
    assert answered({"a": {"type": kind}}, ["a"], custom=typed) == DECLINED


def test_a_form_without_fields_is_accepted_only_by_a_yes():
    assert answered({}, selected=("✓",)) == {"action": "accept", "content": {}}
    assert answered({}, selected=("✗",)) == answered({}, custom="no way") == DECLINED


def test_no_part_of_a_form_keeps_a_secret_and_the_agent_still_gets_its_own_values():
    long = "x" * 190 + SECRETS[0]  # Cutting this first would leave half of the secret.
    options = [{"const": each, "description": long} for each in SECRETS] + [{"const": "c", "title": long}]
    fields = {SECRETS[0]: {"title": long, "description": "y" * 3980 + SECRETS[0], "oneOf": options}}
    form = Elicitation.model_validate({"message": "Well?", "requestedSchema": {"properties": fields}})
    (item,) = forms.items_of(form, REDACT)
    assert "made-up" not in repr(item)
    question = SimpleNamespace(items=[item], answers=[Answer(by=None, selected=(item.options[1].label,))])
    assert forms.response(form, question, REDACT)["content"] == {SECRETS[0]: SECRETS[1]}

"""The two languages agree with each other, with the code, and with the platforms' limits."""

import ast
import re
from pathlib import Path
from string import Formatter
from typing import get_args, get_type_hints

import pytest

import gateway
from core.agents.acp.connection import AgentFault
from core.engine.approvals import ALLOW, ALWAYS, DENY
from core.host.repositories.seats import News
from core.model.types import Fault
from core.store.audit import Action
from core.store.conversations import Goal, Kind
from core.store.jobs import Job
from core.store.questions import ALLOW_HOST, Approval
from core.store.task_cards import PullState
from core.workspace.far.report import Report
from gateway import texts
from gateway.features.pulls import problems
from gateway.people.access import Role
from tests import declared

ROOT = Path(gateway.__file__).parents[1]
ENGLISH = texts.catalogue("en")
SECTIONS = "|".join({key.partition(".")[0] for key in ENGLISH})
NODES = [
    (path, node)
    for package in ("core", "gateway")
    for path in sorted((ROOT / package).rglob("*.py"))
    for node in ast.walk(ast.parse(path.read_text("utf-8")))
]


def placeholders(text):
    return {name for _, name, _, _ in Formatter().parse(text) if name is not None}


def literal(node):
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""


def values(record, field):
    return get_args(get_type_hints(record)[field])


def keys(section, *names):
    return {f"{section}.{name}" for name in names}


def notices():
    """By the kinds that the code raises. Those about attachments have a section of their own."""
    for path, node in NODES:
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("Notice", "_failed"):
            section = "files" if "attachments" in path.as_posix() else "notice"
            for argument in node.args:
                options = [argument.body, argument.orelse] if isinstance(argument, ast.IfExp) else [argument]
                yield from keys(section, *filter(str.isidentifier, map(literal, options)))


def composed():
    """The keys that the code puts together from parts."""
    caps = [f"{whose}_cap" for whose in ("own", "overall")]
    return set(notices()).union(
        keys("command", *declared.COMMANDS),
        keys("argument", *(each.argument for each in declared.COMMANDS.values() if each.argument)),
        keys("notice", *(f"model_{fault}" for fault in get_args(Fault)), "cut_by_length", "cut_by_filter"),
        keys("notice", *(f"{cap}_{how}" for cap in caps for how in ("near", "reached"))),
        keys("spending", *caps),
        keys("waiting", *get_args(Kind)),
        keys("label", *get_args(Kind)),
        keys("status", "main", "side"),
        keys("jobs", *values(Job, "state")),
        keys("goal", *values(Goal, "state")),
        keys("card", *values(Approval, "need"), ALLOW, ALLOW_HOST, ALWAYS, DENY),
        keys("button", ALLOW, ALLOW_HOST, ALWAYS, DENY, "done", "type", "skip", "refresh", "close"),
        keys("people", *get_args(Role)),
        keys("machine", "idle", *values(Report, "reach")),
        keys("notify", "auto", "off"),
        keys("model", "choose", "unknown"),
        keys("mode", "choose", "unknown"),
        keys("notice", *(f"agent_{fault}" for fault in get_args(AgentFault))),
        keys("notice", *(f"git_{kind}" for kind in values(News, "kind"))),
        keys("notice", "pod_lost", "pod_unsaved", "pod_refused", "pod_beside"),
        keys("notice", "pod_kept", "pod_dropped", "pod_not_given"),
        keys("notice", "agent_switched", "agent_switched_for_now"),
        keys("workspace", "choose", "unknown"),
        keys("audited", *get_args(Action)),
        keys("pull_problem", "failed", *(kind for _, kind in (*problems.KINDS, *problems.SAID_BY_GIT))),
        keys("pulls", *(f"button_{each}" for each in ("diff", "update", "open", "close", "delete"))),
        keys(
            "pulls",
            *(f"{name}_{each}" for name in ("state", "checks", "review") for each in values(PullState, name)),
        ),
        keys("pulls", "heading", "heading_alone", "work", "commits", "no_commits", "behind", "uncommitted"),
        keys("pulls", "conflicts", "task_closed", "try_again", "leave_it"),
    )


def spelt_out():
    parts = {id(part) for _, node in NODES if isinstance(node, ast.JoinedStr) for part in node.values}
    found = (literal(node) for _, node in NODES if id(node) not in parts)
    found = set(found) - {"model.bin"}  # This is the name of a speech model's file.
    return {each for each in found if re.fullmatch(rf"({SECTIONS})\.[a-z_-]+", each)}


@pytest.mark.parametrize("language", [each for each in texts.LANGUAGES if each != "en"])
def test_a_translation_has_the_same_keys_placeholders_and_commands(language):
    def shape(text):
        return placeholders(text), set(re.findall(r"`(/[a-z-]+|SIDEGATE_\w+)", text))

    translated = texts.catalogue(language)
    assert translated.keys() == ENGLISH.keys()
    assert [key for key in ENGLISH if shape(translated[key]) != shape(ENGLISH[key])] == []


def test_every_key_in_the_code_has_a_text():
    assert (spelt_out() | composed()) - ENGLISH.keys() == set()


def test_every_text_is_used():
    assert ENGLISH.keys() - spelt_out() - composed() == set(), "a key made from parts belongs in composed()"


def test_every_call_gives_the_values_that_its_text_needs():
    calls = [
        (literal(argument), {each.arg for each in node.keywords})
        for _, node in NODES
        if isinstance(node, ast.Call)
        and re.search(r"(\.(text|plain|tell|say)|Refusal)$", ast.unparse(node.func))
        for argument in node.args
        if literal(argument) in ENGLISH
    ]
    assert len(calls) > 50
    assert [key for key, given in calls if None not in given and placeholders(ENGLISH[key]) - given] == []


def test_texts_name_only_commands_that_exist():
    named = {name for text in ENGLISH.values() for name in re.findall("`/([a-z-]+)", text)}
    assert named - declared.COMMANDS.keys() == {"discardsession"}  # That one is Element's own.


def test_menus_fit_both_platforms_uncut():
    """Discord's limits are the tighter ones."""
    assert len(declared.MENU) <= 100
    for command in declared.MENU:
        assert all(re.fullmatch("[a-z-]{1,32}", each) for each in (command.name, command.argument or "-"))
        assert len(command.choices) <= 25
        for described in (command.description, *[command.argument_description] * bool(command.argument)):
            assert described.keys() == set(texts.LANGUAGES)
            assert all(1 <= len(each) <= 100 for each in described.values()), command.name


@pytest.mark.parametrize("language", texts.LANGUAGES)
def test_buttons_and_what_a_press_can_be_told_fit(language):
    """A label has 80 characters on Discord; a toast has 200 on Telegram."""
    limits = {"button": 80, "refusal": 200, "inbox": 200}
    catalogue = texts.catalogue(language)
    assert [key for key, text in catalogue.items() if len(text) > limits.get(key.split(".")[0], 2000)] == []

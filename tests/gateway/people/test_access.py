"""Every command and button, used by an owner, the user whose things they are, another and a stranger."""

import importlib
import random
import re
from pathlib import Path
from types import SimpleNamespace

import pytest

from gateway.chat.declare import tag_of
from tests import declared
from tests.gateway.inbox.asking import NAME, asked
from tests.gateway.people.access import SECRET, cases, check, forge, shown_since, stage, stored, unpressed
from tests.rig import OTHER, OWNER, STRANGER, USER

OWNERS_ONLY, PRIVATE_ONLY, NOT_YOURS = "Only an owner", "only in a private chat", "Only whoever began"
STALE, NO_QUESTION, NO_SESSION = "no longer works", "You have no question", "There is no conversation"
NO_MODEL, NO_WORKSPACE = "no model that you may use", "no workspace that you may use"
REFUSALS = OWNERS_ONLY, PRIVATE_ONLY, NOT_YOURS, STALE, NO_QUESTION, NO_SESSION, NO_MODEL, NO_WORKSPACE

# What is typed; where (`private` is each person's own); what all get, or owner, user and other user.
COMMANDS = [
    ("/side", "group", "Opened a"),
    ("/close", "thread", "is closed", "is closed", NOT_YOURS),
    ("/single-turn why?", "group", "echo:"),
    ("/multi-turn why?", "group", "no research topic", "what is QUIC?", "no research topic"),
    ("/pure-chat", "group", "Pure chat is on"),
    ("/pending", "private", "No questions", SECRET, "No questions"),
    ("/pending", "group", "No questions", "Waiting elsewhere: 1", "No questions"),
    ("/answer 1 yes", "group", "is taken"),
    ("/answer 1 yes", "private", NO_QUESTION, "is taken", NO_QUESTION),
    ("/answer 2 yes", "group", NO_QUESTION, "is taken", NO_QUESTION),
    ("/new", "group", "has begun"),
    ("/sessions", "private", "Conversations here", SECRET, "Conversations here"),
    ("/sessions 1", "private", NO_SESSION, "Now in", NO_SESSION),
    ("/sessions 1", "group", NO_SESSION),
    ("/stop", "group", "Nothing is running"),
    ("/queue hello", "group", "echo:"),
    ("/status", "private", "open questions: 0", "open questions: 1", "open questions: 0"),
    ("/goal", "group", "no goal"),
    ("/jobs", "group", "no jobs"),
    ("/retry", "private", "no turn to take back", "again", "no turn to take back"),
    ("/undo", "private", "no turn to take back", "taken back", "no turn to take back"),
    ("/compact", "private", "summar"),
    ("/export", "private", "nothing to export", SECRET, "nothing to export"),
    ("/model dear", "group", "is now dear", NO_MODEL, NO_MODEL),
    ("/workspace project", "private", "is now project", "is now project", NO_WORKSPACE),
    ("/skills", "group", "no skills"),
    ("/usage", "private", "- user:", "Today you have used", "used 0 tokens"),
    ("/notify off", "group", "no pings"),
    ("/link", "private", "Send this to me"),
    ("/link", "group", PRIVATE_ONLY),
    ("/unlink", "private", "not linked"),
    ("/unlink", "group", PRIVATE_ONLY),
    ("/language en", "group", "in English"),
    ("/forget", "private", "This erases"),
    ("/forget", "group", PRIVATE_ONLY),
    ("/invite", "private", "lets one person in", OWNERS_ONLY, OWNERS_ONLY),
    ("/invite", "group", PRIVATE_ONLY, OWNERS_ONLY, OWNERS_ONLY),
    ("/users revoke guild:103", "private", "no longer allowed", OWNERS_ONLY, OWNERS_ONLY),
    ("/users", "group", PRIVATE_ONLY, OWNERS_ONLY, OWNERS_ONLY),
    ("/help", "group", "`/side`"),
    ("/start", "group", "Hello"),
]

# A button that the bot showed; where its id is pressed, which may be where it never was; the outcomes.
BUTTONS = [
    ("shared card", "group", "selected"),
    ("shared card", "private", NO_QUESTION, "selected", NO_QUESTION),
    ("private card", "group", NO_QUESTION, "selected", NO_QUESTION),
    ("private card", "private", NO_QUESTION, "selected", NO_QUESTION),
    ("side answer", "thread", "Sent to the main", "Sent to the main", NOT_YOURS),
    ("side answer", "private", STALE),
    ("research answer", "group", "Sent to the main", "Sent to the main", NOT_YOURS),
    ("research answer", "private", STALE),
    ("refresh", "thread", "main conversation"),
    ("refresh", "private", STALE),
    ("close", "thread", "is closed", "is closed", NOT_YOURS),
    ("close", "private", STALE),
    ("private session", "private", NO_SESSION, "Now in", NO_SESSION),
    ("private session", "group", NO_SESSION),
    ("rerun", "group", "Running the last turn again"),
    ("rerun", "private", STALE),
    ("forget", "private", "conversations (1)", "conversations (2)", "conversations (0)"),
    ("forget", "group", STALE),
    ("owners' model", "group", "is now dear", NO_MODEL, NO_MODEL),
    ("side model", "thread", "is now dear", NO_MODEL, NO_MODEL),
    ("side model", "private", STALE),
    ("user's workspace", "private", "is now project", "is now project", NO_WORKSPACE),
    ("workspace of a conversation", "private", STALE, "is now project", STALE),
    ("revoke", "private", "no longer allowed", OWNERS_ONLY, OWNERS_ONLY),
    ("waiting", "private", "No questions", SECRET, "No questions"),
    ("waiting", "group", "No questions", "Waiting elsewhere: 1", "No questions"),
]
ROUTES = {
    "q",
    "main",
    "refresh",
    "close",
    "session",
    "rerun",
    "forget",
    "model",
    "workspace",
    "revoke",
    "pending",
}


@pytest.fixture
async def scene(rig, tmp_path):
    (project := tmp_path / "project").mkdir()
    buttons = await stage(
        rig,
        build_scene,
        models={"dear": {"url": rig.model.url, "model": "dear", "owners_only": True}},
        workspaces={"project": {"path": project, "allow": ["chat:102"]}},
        max_messages_per_minute=10_000,
    )
    shared_places = {"group": rig.chat.group(), "thread": rig.chat.threads[0]}
    return SimpleNamespace(
        buttons=buttons, place=lambda where, person: shared_places.get(where) or rig.chat.dm(person)
    )


async def build_scene(rig):
    """The user has conversations 1 and 2 in private, questions 1 (shared) and 2, a side chat and research."""
    group = rig.chat.group()
    await rig.ask(SECRET, USER)
    await rig.ask("/new", USER)
    shared = await asked(rig, person=USER, place=group, timeout=0)
    private = await asked(rig, NAME | {"question": SECRET}, person=USER, timeout=0)
    await rig.ask("/side what now?", USER, group)
    side = rig.chat.messages(thread := rig.chat.threads[0])[-1]
    research = await rig.reply("/single-turn what is QUIC?", USER, group)
    first = await rig.chat.say(USER, group, "dinner at 7", mention=True)
    await rig.settle()
    await rig.chat.change(first, "dinner at 8")
    await rig.settle()
    return {
        "rerun": rig.chat.messages(group)[-1].buttons["Run it again"],
        "shared card": shared.buttons["SQLite"],
        "private card": private.buttons["Skip"],
        "side answer": side.buttons["Send to main"],
        "research answer": research.buttons["Send to main"],
        "refresh": side.buttons["Refresh"],
        "close": side.buttons["Close"],
        "private session": (await rig.reply("/sessions", USER)).buttons[SECRET],
        "forget": (await rig.reply("/forget", USER)).buttons["Erase them"],
        "owners' model": (await rig.reply("/model")).buttons["dear"],
        "side model": (await rig.reply("/model", place=thread)).buttons["dear"],
        "user's workspace": (await rig.reply("/workspace", USER)).buttons["project"],
        "workspace of a conversation": f"workspace:{tag_of('project')}:2",
        "revoke": (await rig.reply("/users")).buttons["Revoke guild:103"],
        "waiting": research.buttons["1 waiting"],
    }


def test_every_command_and_button_is_in_some_table():
    tables = [
        importlib.import_module(f"tests.gateway.people.{each.stem}")
        for each in Path(__file__).parent.glob("test_access*.py")
    ]
    typed = {row[0].split()[0] for table in tables for row in table.COMMANDS}
    assert typed == {f"/{name}" for name in declared.COMMANDS}
    assert {name for table in tables for name in table.ROUTES} == {each.name for each in declared.BUTTONS}


async def test_every_button_has_a_row(scene):
    ids = [scene.buttons[name] for name, *_ in BUTTONS]
    assert unpressed(ROUTES, ids) == []
    assert all(re.fullmatch("[a-z0-9:_-]{1,48}", id) for id in ids)


@pytest.mark.parametrize(("typed", "where", "person", "outcome"), cases(COMMANDS))
async def test_a_command(rig, scene, typed, where, person, outcome):
    async def give():
        await rig.ask(typed, person, place)
        return ""

    place = scene.place(where, person)
    await check(rig, place, outcome, give(), REFUSALS)


@pytest.mark.parametrize(("button", "where", "person", "outcome"), cases(BUTTONS))
async def test_a_button(rig, scene, button, where, person, outcome):
    place = scene.place(where, person)
    await check(rig, place, outcome, forge(rig, person, place, scene.buttons[button]), REFUSALS)


async def test_a_stranger_gets_nothing_from_any_command_or_button(rig, scene):
    before, count, requests = stored(rig), len(rig.chat.seen), len(rig.model.requests)
    for typed, where, *_ in [*COMMANDS, ("hello", "thread"), ("hello", "group")]:
        await rig.ask(typed, STRANGER, place := scene.place(where, STRANGER))
        name, _, argument = typed.removeprefix("/").partition(" ")
        await rig.chat.command(STRANGER, place, name, argument)
    for button, where, *_ in BUTTONS:
        assert "not allowed" in await forge(
            rig, STRANGER, scene.place(where, STRANGER), scene.buttons[button]
        )
    (request,) = [each for each in rig.chat.seen[count:] if not each.text.startswith("This bot is private")]
    assert (request.place, list(request.buttons)) == (rig.chat.dm(OWNER), ["Let them in"])
    assert (stored(rig), len(rig.model.requests)) == (before, requests)


async def test_buttons_whose_things_are_gone_do_nothing(rig, scene):
    await forge(rig, USER, scene.place("group", USER), scene.buttons["shared card"])
    await forge(rig, USER, rig.chat.dm(USER), scene.buttons["forget"])
    await forge(rig, OWNER, rig.chat.dm(OWNER), scene.buttons["revoke"])
    await rig.start(models={}, workspaces={})
    await rig.pass_time(601)
    await rig.ask("/side a fresh one", USER, scene.place("group", USER))  # must not inherit an old id
    await asked(rig, person=USER, timeout=0)
    before = stored(rig)
    for name, where, *_ in BUTTONS:
        for person in (OWNER, USER) if name != "waiting" else ():
            assert await forge(rig, person, scene.place(where, person), scene.buttons[name]), name
    assert stored(rig) == before


def mutated(chance, real):
    """An id that is near a real one: with other numbers, parts from another, or odd characters."""
    parts = chance.choice(real).split(":")
    numbers = [*map(str, range(8)), "-1", "01", "99", "9" * 15, "9" * 19, "9" * 5000, "٣", "²", "1.0", "1\n"]
    odd = ["", " ", "*", "%", "'", "\0", "{0}", "\ud800", "menu", "done", "type", "skip", "role", "chat"]
    for _ in range(chance.randint(1, 2)):
        at = chance.randrange(len(parts))
        pool = chance.choice([numbers[:8], numbers[:8], numbers, odd, chance.choice(real).split(":")])
        parts[at : at + (chance.random() < 0.9)] = [chance.choice(pool)]
    return ":".join(parts)


@pytest.mark.parametrize("seed", range(3))
async def test_no_id_lets_another_user_read_or_change_anything(rig, scene, seed):
    chance, place = random.Random(seed), rig.chat.dm(OTHER)
    before, count, toasts = stored(rig), len(rig.chat.seen), set()
    for _ in range(300):
        button = mutated(chance, list(scene.buttons.values()))
        assert sum(each.values(button) is not None for each in declared.BUTTONS) <= 1
        toasts.add(await forge(rig, OTHER, place, button, chosen=(chance.randint(-1, 3),), text="yes"))
    assert stored(rig) == before
    assert SECRET not in "\n".join([*toasts, shown_since(rig, count)])
    assert not any("went wrong" in each for each in toasts)
    assert all(any(each in toast for toast in toasts) for each in (STALE, NO_QUESTION, NO_SESSION))


@pytest.mark.parametrize("seed", range(3))
async def test_no_id_makes_a_card_give_an_answer_that_it_did_not_offer(rig, seed):
    chance = random.Random(seed)
    await rig.start()
    items = [NAME | {"id": n, "options": ["a", "b"], "multi_select": n % 2} for n in range(10)]
    card = await asked(rig, *items, timeout=-1)
    while card.buttons:
        menu = card.buttons["Skip"].replace("skip", "menu")
        button = chance.choice([menu, mutated(chance, [*card.buttons.values(), menu])])
        chosen = chance.choice([(), (0, 1), (1, 0, 1), (0, 2), (-1,), (1,)])
        assert "went wrong" not in await forge(rig, OWNER, card.place, button, chosen=chosen)
    question = await rig.read(lambda tx: tx.questions[1])
    for item, answer in zip(question.items, question.answers, strict=True):
        assert answer.selected in [(), ("a",), ("b",), *[("a", "b")] * item.many]
    assert len(rig.model.requests) == 2

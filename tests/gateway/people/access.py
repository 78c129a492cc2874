"""The machinery of the access table. Its rows are in the `test_access*.py` files, one for each area.

Each of those has `COMMANDS`, whose rows begin with what is typed, and `ROUTES`, the names of its buttons.
"""

import asyncio
import copy
import shutil
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest

from core.host.policy import RECORDS
from tests import declared
from tests.gateway.inbox.asking import press
from tests.rig import OTHER, OWNER, USER

ALLOWED = {"owner": OWNER, "user": USER, "other": OTHER}
SECRET = "tangerine"
"""Written only in the user's private chat."""
_scenes = {}


async def stage(rig, build, **settings):
    """Starts the rig where `await build(rig)` leaves it, and returns the result. A process builds only once.

    Each cell gets its own copy of the files, the chat and the time, so the scene may hold no running turns.
    """
    folder = rig.data.parent
    if build not in _scenes:
        await rig.start(**settings)
        result = await build(rig)
        await rig.stop()
        live = (type(rig.clock), asyncio.Event)
        chat = {name: value for name, value in vars(rig.chat).items() if not isinstance(value, live)}
        for remade in ("sandbox/etc", RECORDS):
            shutil.rmtree(rig.data / remade, ignore_errors=True)
        kept = folder.rename(folder.with_name(f"scene-{len(_scenes)}"))
        _scenes[build] = kept, rig.clock.now(), copy.deepcopy((chat, result))
    kept, now, shown = _scenes[build]
    chat, result = copy.deepcopy(shown)
    shutil.copytree(kept, folder, symlinks=True, dirs_exist_ok=True)
    rig.clock.advance(now - rig.clock.now())
    vars(rig.chat).update(chat)
    await rig.start(**settings)
    await rig.settle()
    return result


def stored(rig):
    """All that access protects. A conversation in which nothing was ever said is not part of that."""
    queries = [f"* FROM {name}" for name in ("events", "inputs", "questions", "cards", "asides", "codes")]
    queries += [
        "* FROM conversations WHERE turns",
        "id, granted, person FROM accounts WHERE granted != '' OR person != id",
        "key, conversation FROM places JOIN conversations ON id = conversation WHERE turns",
    ]
    with closing(sqlite3.connect(rig.data / "sidegate.db")) as db:
        return [db.execute(f"SELECT {query}").fetchall() for query in queries]


def shown_since(rig, count, place=None):
    messages = [each for each in rig.chat.seen[count:] if place in (None, each.place)]
    return "\n".join(each.text + (each.file[1].decode() if each.file else "") for each in messages)


async def forge(rig, person, place, button, **fields):
    return await press(rig, person, SimpleNamespace(id="0", place=place), forged_id=button, **fields)


def cases(rows):
    return [
        pytest.param(what, where, person, outcome, id=f"{what}, {where}, {name}")
        for what, where, *outcomes in rows
        for (name, person), outcome in zip(
            ALLOWED.items(), outcomes * 3 if len(outcomes) == 1 else outcomes, strict=True
        )
    ]


async def check(rig, place, outcome, act, refusals, stored=stored):
    before, count = stored(rig), len(rig.chat.seen)
    toast = await act
    assert outcome in f"{toast}\n{shown_since(rig, count)}"
    if outcome in refusals:
        assert stored(rig) == before
    if place != rig.chat.dm(USER):
        assert SECRET not in f"{toast}\n{shown_since(rig, count, place)}"


def unpressed(routes, ids):
    """The buttons of these names that none of the ids leads to."""
    declarations = [each for each in declared.BUTTONS if each.name in routes]
    return [vars(each) for each in declarations if all(each.values(id) is None for id in ids)]

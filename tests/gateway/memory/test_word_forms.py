"""Words are found in their other forms, in many languages."""

import sqlite3
from contextlib import closing

from tests.gateway.memory.using import result, start

SAID = {
    "машина": "ключи лежат в машине",
    "красная": "мы говорили о красной двери",
    "Haus": "was kosten die Häuser in Bonn",
    "cheval": "il a vendu les chevaux",
    "canción": "me gustan esas canciones",
    "kitap": "kitapları masaya koydum",
    "talo": "asumme talossa",
    "książka": "rozmawiamy o książkach",
    "δρόμος": "οι δρόμοι είναι κλειστοί",
    "كتاب": "قرأت الكتاب",
    "लड़का": "लड़कों ने खेला",
    "booking": "we booked the hotel",
}


async def test_recall_finds_other_forms_and_nothing_else(rig):
    await start(rig)
    for text in SAID.values():
        await rig.ask(text)
        await rig.ask("/new")
    for query, text in SAID.items():
        found = await result(rig, f"recall {query}")
        assert [each for each in SAID.values() if each in found] == [text], query


async def test_an_index_from_before_the_stems_is_made_afresh(rig):
    await start(rig)
    for text in (SAID["машина"], "/new", "recall ключи", "/new"):
        await rig.ask(text)
    await rig.stop()
    with closing(sqlite3.connect(rig.data / "sidegate.db-search")) as db:
        db.executescript("INSERT INTO terms (terms) VALUES ('delete-all'); PRAGMA user_version = 1014")
    await rig.start()
    assert SAID["машина"] in await result(rig, "recall машина")

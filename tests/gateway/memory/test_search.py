"""`recall`, `/search`, and the index behind them."""

import asyncio
import random
import shutil
import sqlite3
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest

from core.memory import words
from core.memory.search import HistorySearch
from core.store.database import Store
from core.store.search_index import SearchIndex
from core.support.clock import Clock
from tests.bench.memory import ACCOUNT, converse, recall, searchable
from tests.gateway.features.looking import press
from tests.gateway.memory.using import found, heard, result, start


async def test_recall_gives_a_dated_passage_and_leaves_out_what_the_model_can_see(rig):
    await start(rig)
    for text in ("/new Holiday", "we booked the Alpenhof", "/new", "another booking"):
        await rig.ask(text)
    heading, *lines = (await result(rig, "recall bookings")).split("\n")
    assert (heading[:5], heading[13:]) == ("## 20", " Holiday")
    assert lines[0] == "user: we booked the Alpenhof"
    assert "another" not in "".join(lines)


async def test_search_gives_dates_in_the_persons_zone(rig):
    await start(rig)
    for text in ("we booked the Alpenhof", "/new", "/timezone Honolulu"):  # It is 08:00 UTC on the 15th.
        await rig.ask(text)
    assert "2027-01-14" in (await found(rig, "Alpenhof")).replace("\\", "")
    assert "2027-01-14" in await result(rig, "recall Alpenhof")


async def test_search_offers_to_reopen_the_conversation(rig):
    await start(rig)
    for text in ("we booked the Alpenhof", "/new"):
        await rig.ask(text)
    await press(rig, await rig.reply("/search ALPENHOF"), "Reopen: we booked")
    assert "Alpenhof" in await heard(rig)
    assert await found(rig, "zebra") == "Nothing was found. Try other words."


@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("我下个月要去北京出差", "北京"),
        ("我家的猫很胖", "猫"),
        ("我们用AI写代码", "ai"),
        ("我下个月要去北京出差", "我什么时候去北京？"),
        ("東京でラーメンを食べた", "ラーメン"),
        ("서울에서 만나요", "서울"),
        ("ฉันชอบกินข้าวผัด", "ข้าวผัด"),
        ("मुझे किताब पसंद है", "किताब"),
        ("Встреча в Москве", "МОСКВЕ"),
        ("at the Café", "ＣＡＦＥ"),
        ("written in C++", "C++"),
        ("call compute_tax now", "compute_tax"),
        ("what's that", "what's"),
        ("she was painting", "Did she paint a sunrise last year?"),
        ("filler. " * 2000 + "The code is 7351. " + "filler. " * 2000, "code 7351"),
    ],
    ids=lambda each: each[:20],
)
async def test_a_search_is_not_silently_empty(text, query):
    async with searchable() as (store, search):
        await store.run(partial(converse, ["Title", "x", "y", "z", text]))
        await store.run(partial(converse, ["written in C", "北方的天气"]))
        first = (await recall(store, search, query)).split("\n\n")[0]
        assert (text if len(text) < 100 else "The code is 7351.") in first
        assert len(first) < 3300


async def test_no_query_raises_or_harms_the_index(caplog):
    parts = [*"\"'*^:()+-_#{}\\% \0\n\ud800́北😀", "AND", "NOT", "NEAR(", "a", "document:", "x" * 5000]
    chance = random.Random(0)
    async with searchable() as (store, search):
        await store.run(partial(converse, ["a 北 AND \0 😀 C#"]))
        for _ in range(300):
            await recall(store, search, "".join(chance.choices(parts, k=chance.randrange(8))))
        assert "😀" in await recall(store, search, '"北')
    assert not caplog.records


def test_cutting_a_message_into_pieces_loses_nothing():
    for text in ("a b. " * 500, "x" * 1000, "北京。" * 400, "line\n" * 300, "word " * 300):
        pieces = words.pieces(text)
        assert "".join("".join(pieces).split()) == "".join(text.split())
        assert max(map(len, pieces)) <= 400


async def test_an_old_message_with_two_common_words_beats_newer_ones_with_one(monkeypatch):
    monkeypatch.setattr("core.memory.ranking._ROWS", 40)
    async with searchable() as (store, search):
        await store.run(partial(converse, ["Title", "the red car"]))
        for word in ("red", "car"):
            await store.run(partial(converse, [f"the {word} one"] * 100))
        assert "the red car" in (await recall(store, search, "red car")).split("\n\n")[0]


@pytest.mark.parametrize("start_of_damage", [0, 4096, 5 * 4096])
async def test_a_corrupt_index_is_made_afresh(rig, start_of_damage):
    await start(rig)
    await rig.ask("fruit quince")
    await found(rig, "fruit")
    await rig.stop()
    whole = (index := rig.data / "sidegate.db-search").read_bytes()
    index.write_bytes(whole[:start_of_damage].ljust(len(whole), b"\xa5"))
    await rig.start()
    assert "quince" in await found(rig, "fruit")


async def test_an_index_that_is_ahead_of_its_database_is_made_afresh(rig, tmp_path):
    await start(rig)
    await rig.ask("fruit medlar")
    await rig.stop()
    shutil.copy(rig.data / "sidegate.db", tmp_path / "earlier")
    await rig.start()
    for text in ("fruit quince", "more", "/search fruit"):
        await rig.ask(text)
    await rig.stop()
    shutil.copy(tmp_path / "earlier", rig.data / "sidegate.db")
    await rig.start()
    await rig.ask("fruit sloe")
    shown = await found(rig, "fruit")
    assert ["medlar" in shown, "quince" in shown, "sloe" in shown] == [True, False, True]


async def test_an_index_that_cannot_be_used_is_said_to_be_and_chat_goes_on(rig):
    (rig.data / "sidegate.db-search").mkdir(parents=True)
    await start(rig)
    assert "can't search just now" in await found(rig, "fruit")
    assert "can't be used just now" in await result(rig, "recall fruit")


async def test_indexing_that_is_cut_off_goes_on_where_it_was(tmp_path):
    async with Store.open(tmp_path / "sidegate.db", Clock()) as store:
        await store.run(partial(converse, [f"word{number}" for number in range(5000)]))
        for complete in (False, True):
            search = HistorySearch(store)
            assert (await search.find("word0", [ACCOUNT])).complete == complete
            await search.close()
    index = SearchIndex(tmp_path / "sidegate.db-search", words.terms)
    with closing(index.db):
        assert [*index.audiences([ACCOUNT]).values()] == [5000]


async def test_conversations_of_format_1_are_indexed_in_the_background(tmp_path):
    with closing(sqlite3.connect(tmp_path / "sidegate.db")) as db:
        db.executescript((Path(__file__).parents[2] / "fixtures/format-1.sql").read_text("utf-8"))
        account, text = db.execute(
            "SELECT creator, json_extract(body, '$.text') FROM events "
            "JOIN conversations c ON id = events.conversation "
            "JOIN places ON key = place WHERE private AND c.kind = 'main' "
            "AND json_extract(body, '$.by_person') AND undone_at IS NULL"
        ).fetchone()
    async with Store.open(tmp_path / "sidegate.db", Clock()) as store:
        search = HistorySearch(store)
        running = asyncio.create_task(search.run())
        mine, theirs = [(await search.find(text, [each])).passages for each in (account, "chat:nobody")]
        running.cancel()
        await asyncio.gather(running, return_exceptions=True)
    assert text in [piece.text for each in mine for piece in each.pieces]
    assert theirs == []

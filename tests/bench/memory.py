"""Measures `recall`: how much it finds, how fast it searches a million events, and what indexing costs.

The data is gzipped JSON: `[{sessions: [[{id, text}]], questions: [{question, evidence: [id]}]}]`. Our
figures are for five conversations of LoCoMo (Maharana, Lee, Tulyakov, Bansal, Barbieri and Fang,
ACL 2024; snap-research/locomo), which is not part of Sidegate.
"""

import gzip
import itertools
import json
import random
import tempfile
import time
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from statistics import mean, median

from adapters.contract import Place
from core.memory.search import HistorySearch, hits
from core.model.types import Reply
from core.store.database import Store
from core.store.events import Replied, Told
from core.support.clock import Clock
from core.tools.memory import describe
from gateway.support import places
from tests.bench.report import Row
from tests.bench.sizes import sized

ACCOUNT = "chat:1"
_EVENTS = sized(10**6, 2000)
TUNED_ON = 2
"""The ranking's weights were chosen on this many of the file's first conversations."""


@asynccontextmanager
async def searchable():
    with tempfile.TemporaryDirectory(prefix="sidegate-bench-") as folder:
        async with Store.open(Path(folder, "sidegate.db"), Clock()) as store:
            search = HistorySearch(store)
            try:
                yield store, search
            finally:
                await search.close()


def converse(texts, tx):
    """The texts become one conversation of a person and the agent, titled as a chat would be."""
    conversation = places.begin(tx, Place("chat", "1", private=True), ACCOUNT, texts[0][:48])
    for index, text in enumerate(texts):
        event = Replied(Reply(text=text)) if index % 2 else Told(text, by_person=True)
        tx.log.append(conversation.id, index // 2 + 1, event, ACCOUNT)
    return conversation


async def recall(store, search, query):
    found = await search.find(query, [ACCOUNT])
    return describe(await store.read(lambda tx: hits(tx, found, [ACCOUNT])), "UTC")


async def evidence_found(sample):
    """Returns each question's share of evidence that the result holds whole."""
    texts = {turn["id"]: " ".join(turn["text"].split()) for each in sample["sessions"] for turn in each}
    scores = []
    async with searchable() as (store, search):
        for session in sample["sessions"]:
            await store.run(partial(converse, [turn["text"] for turn in session]))
        await search.catch_up()
        for each in sample["questions"]:
            result = await recall(store, search, each["question"])
            scores.append(mean(key in texts and texts[key] in result for key in each["evidence"]))
    return scores


async def quality(report, path):
    samples = [await evidence_found(each) for each in json.loads(gzip.decompress(path.read_bytes()))]
    for name, part in ("all", samples), ("held-out", samples[TUNED_ON:]):
        row = Row(
            f"`recall`: share of the evidence found, {name} conversations", "", at_least=0.65, decimals=3
        )
        report.own(row, mean(itertools.chain(*part)))


async def speed(report, events=_EVENTS):
    """All events are one person's, which is the worst case. Words are drawn by Zipf's law."""
    chance = random.Random(1)
    vocabulary = ["the", "to", "and", *(f"w{rank}" for rank in range(4, 30_000))]
    weights = [*itertools.accumulate(1 / rank for rank in range(1, len(vocabulary) + 1))]
    queries = ["the", "the to and", "w4 w5 w6 w7 w8", "w4 w300 w20000", "w25000", "absent"]
    queries += [" ".join(vocabulary[start : start + 24]) for start in (3, 100, 2000)]
    async with searchable() as (store, search):
        for _ in range(events // 200):
            texts = [" ".join(chance.choices(vocabulary, cum_weights=weights, k=12)) for _ in range(200)]
            await store.run(partial(converse, texts))
        report.own(Row(f"Indexing {events:,} events", "s"), await timed(search.catch_up()) / 1000)
        took = [median([await timed(recall(store, search, query)) for _ in range(7)]) for query in queries]
        report.own(Row(f"The slowest search of {events:,} events", "ms", at_most=100), max(took))
        for _ in range(100):
            await store.run(partial(converse, texts[:2]))
        began = time.process_time()
        await search.catch_up()
        cost = (time.process_time() - began) * 1000 / 100
        report.own(Row("CPU to index a turn, later and in a batch of 100", "ms", at_most=1, decimals=2), cost)


async def timed(work):
    began = time.perf_counter()
    await work
    return (time.perf_counter() - began) * 1000

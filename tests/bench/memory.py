"""Measures `recall`: how much it finds, how fast it searches a million events, and what indexing costs.

    python -m tests.bench.memory [--data FILE] [--events N]

FILE is gzipped JSON: `[{sessions: [[{id, text}]], questions: [{question, evidence: [id]}]}]`. The figures in
docs/memory.md are for five conversations of LoCoMo (Maharana, Lee, Tulyakov, Bansal, Barbieri and Fang,
ACL 2024; snap-research/locomo), which is not part of Sidegate.
"""

import argparse
import asyncio
import gzip
import itertools
import json
import random
import sys
import tempfile
import time
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from statistics import mean, median

from adapters.contract import Place
from core.memory.search import Search, hits
from core.model.types import Reply
from core.store.database import Store
from core.store.events import Replied, Told
from core.support.clock import Clock
from core.tools.memory import describe
from gateway.support import places

ACCOUNT = "chat:1"
TUNED_ON = 2
"""The ranking's weights were chosen on this many of the file's first conversations."""


@asynccontextmanager
async def searchable():
    with tempfile.TemporaryDirectory(prefix="sidegate-bench-") as folder:
        async with Store.open(Path(folder, "sidegate.db"), Clock()) as store:
            search = Search(store)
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
    """Returns each question's share of evidence that the result holds whole, and the result's length."""
    texts = {turn["id"]: " ".join(turn["text"].split()) for each in sample["sessions"] for turn in each}
    scores = []
    async with searchable() as (store, search):
        for session in sample["sessions"]:
            await store.run(partial(converse, [turn["text"] for turn in session]))
        await search.catch_up()
        for each in sample["questions"]:
            result = await recall(store, search, each["question"])
            scores.append(
                (mean(key in texts and texts[key] in result for key in each["evidence"]), len(result))
            )
    return scores


async def quality(path):
    samples = [await evidence_found(each) for each in json.loads(gzip.decompress(path.read_bytes()))]
    for name, part in ("tuned on", samples[:TUNED_ON]), ("held out", samples[TUNED_ON:]), ("all", samples):
        shares, lengths = zip(*itertools.chain(*part), strict=True)
        print(
            f"Evidence found, {name}: {mean(shares):.3f} of {len(shares)} questions, "
            f"in {mean(lengths):.0f} characters (at most {max(lengths)})"
        )
    return mean(shares) >= 0.65


async def speed(events):
    """All events are one person's, which is the worst case. Words are drawn by Zipf's law."""
    chance = random.Random(1)
    vocabulary = ["the", "to", "and", *(f"w{rank}" for rank in range(4, 30_000))]
    weights = [*itertools.accumulate(1 / rank for rank in range(1, len(vocabulary) + 1))]
    queries = ["the", "the to and", "w4 w5 w6 w7 w8", "w4 w300 w20000", "w25000", "absent"]
    queries += [" ".join(vocabulary[start : start + 24]) for start in (3, 100, 2000)]
    async with searchable() as (store, search):
        for _ in range(events // 200):
            texts = [" ".join(chance.choices(vocabulary, cum_weights=weights, k=12)) for _ in range(200)]
            last = await store.run(partial(converse, texts))
        print(f"Indexing {events:,} events: {await timed(search.catch_up()) / 1000:.1f} s")
        slowest = 0
        for query in queries:
            took = median([await timed(recall(store, search, query)) for _ in range(7)])
            slowest = max(slowest, took)
            print(f"Searching for {query[:24]!r} ({len(query.split())} words): {took:.1f} ms")
        for _ in range(100):
            await store.run(partial(converse, texts[:2]))
        began = time.process_time()
        await search.catch_up()
        cost = (time.process_time() - began) * 1000 / 100
        print(f"Indexing a turn, later and in a batch of 100: {cost:.2f} ms of CPU")
        await store.run(lambda tx: tx.conversations.remove(last.id))
        print(f"Wiping a conversation from the index: {await timed(search.wipe()) / 1000:.1f} s")
        size = sum(each.stat().st_size for each in store.path.parent.glob("*-search*"))
        print(
            f"The index takes {size / 1e6:.0f} MB, and the database {store.path.stat().st_size / 1e6:.0f} MB"
        )
    return slowest < 100 and cost < 1


async def timed(work):
    began = time.perf_counter()
    await work
    return (time.perf_counter() - began) * 1000


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.bench.memory", description=__doc__)
    parser.add_argument(
        "--data", type=Path, metavar="FILE", help="measure how much evidence is found in this"
    )
    parser.add_argument("--events", type=int, default=10**6, metavar="N", help="0 leaves speed unmeasured")
    arguments = parser.parse_args()
    met = [asyncio.run(quality(arguments.data))] if arguments.data else []
    met += [asyncio.run(speed(max(200, arguments.events)))] if arguments.events else []
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())

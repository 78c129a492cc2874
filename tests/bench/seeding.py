"""Fills a rig's database through the store, where chatting at a platform's pace would take hours."""

from dataclasses import replace
from functools import partial

from core.model.types import Reply
from core.store.database import Store
from core.store.events import Replied, Told
from core.support.clock import Clock
from gateway.cli.home import GATEWAY_DATABASE
from tests.bench.contenders import OWNER


async def seed(rig, messages, *, conversations=1):
    """Adds that many messages to the owner's conversation, and to older ones like it. Leaves it stopped."""
    if not rig.turns:
        await rig.start()
    await rig.stop()
    async with Store.open(rig.home / "data" / GATEWAY_DATABASE, Clock()) as store:
        (own,) = await store.run(lambda tx: tx.conversations.created_by(rig.platform.account(OWNER), "main"))
        await store.run(partial(_lengthen, own, messages))
        for _ in range(conversations - 1):
            older = replace(own, id=await store.run(lambda tx: tx.conversations.add(replace(own, id=0))))
            await store.run(partial(_lengthen, older, messages))


def _lengthen(conversation, messages, tx):
    last = conversation.turns + messages // 2
    for turn in range(conversation.turns + 1, last + 1):
        tx.log.append(conversation.id, turn, Told(f"An earlier question, number {turn}", by_person=True))
        tx.log.append(conversation.id, turn, Replied(Reply(text=f"An earlier answer, number {turn}")))
    tx.conversations.change(conversation.id, turns=last)

"""History as a fold of the log, under any order of calls, forks, stops, undoing and compaction."""

import random
from itertools import count

import pytest

from core.agents.builtin import compaction
from core.engine.history import Histories
from core.model.types import Call, Reply
from core.store.conversations import Conversation
from core.store.database import Store
from core.store.events import Interrupted, Replied, Returned, Told
from tests.database import provide
from tests.fakes.clock import ManualClock


class Life:
    """Writes a log as the engine does. Each result names the arguments of its call."""

    def __init__(self, store, seed):
        self.store = store
        self.random = random.Random(seed)
        self.histories = Histories(store, ManualClock())
        self.forks = []
        self._numbers = count(1)

    async def begin(self, **fields):
        fields = {"kind": "main", "place": "p", "creator": "c", "home": "h", "active_at": 0} | fields
        return await self.store.run(lambda tx: tx.conversations[tx.conversations.add(Conversation(**fields))])

    async def add(self, conversation, turn, event):
        await self.store.run(lambda tx: tx.log.append(conversation.id, turn, event))
        if self.random.random() < 0.3:
            assert_paired((await self.histories.of(conversation)).messages)
        if conversation.kind == "main" and self.random.random() < 0.05:
            end = await self.store.run(lambda tx: tx.log.end(conversation.id))
            side = await self.begin(kind="side", parent=conversation.id, forked_at=end)
            self.histories.inherit(side)
            await self.add(side, 0, Interrupted("fork"))
            self.forks.append((side, await self.cold(side)))

    async def cold(self, conversation):
        return (await Histories(self.store, ManualClock()).of(conversation)).messages

    async def turn(self, conversation):
        turn, chance = next(self._numbers), self.random.random
        await self.add(conversation, turn, Told(self._words(), by_person=True))
        while chance() < 0.6:
            if chance() < 0.25:
                await self._compact(conversation, turn)
            # Some servers use the same ids in every reply.
            calls = [Call(f"c{n}", "read", self._words()) for n in range(self.random.randint(1, 4))]
            await self.add(conversation, turn, Replied(Reply(calls=tuple(calls))))
            for call in self.random.sample(calls, len(calls)):
                if chance() < 0.08:
                    return await self.add(
                        conversation, turn, Interrupted(self.random.choice(["stop", "crash"]))
                    )
                await self.add(conversation, turn, Returned(call.id, f"for {call.arguments}"))
            if chance() < 0.2:
                await self.add(conversation, turn, Told(self._words(), by_person=True))
        if chance() < 0.9:  # else the model failed
            await self.add(conversation, turn, Replied(Reply(text=self._words())))

    async def live(self, conversation, turns):
        before = []
        for _ in range(turns):
            if before and self.random.random() < 0.25:
                await self.store.run(lambda tx: tx.log.undo(conversation.id))
                assert await self.cold(conversation) == before.pop()
            else:
                before.append(await self.cold(conversation))
                await self.turn(conversation)
            history = await self.histories.of(conversation)
            assert history.messages == await self.cold(conversation)
            assert history.calls_out == []
            assert_paired(history.messages)

    async def _compact(self, conversation, turn):
        async def ask(*_):
            return Reply(text=self._words())

        history = await self.histories.of(conversation)
        if summary := await compaction.compact(history, 10_000, self.random.randint(0, 400), ask):
            await self.add(conversation, turn, summary)

    def _words(self):
        return f"{next(self._numbers)}{'.' * self.random.randint(0, 120)}"


def assert_paired(messages):
    out = []
    for message in messages:
        if message.role == "tool":
            call = out.pop(0)
            assert message.call_id == call.id
            assert message.text == f"for {call.arguments}" or not message.text.startswith("for ")
        else:
            assert out == []
            out = list(message.calls)
    assert out == []


@pytest.mark.parametrize("seed", range(12))
async def test_every_call_has_its_own_result_and_a_restart_changes_nothing(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(Histories, "_PAGE", 7)
    provide(tmp_path / "db")
    async with Store.open(tmp_path / "db", ManualClock()) as store:
        life = Life(store, seed)
        await life.live(await life.begin(), 25)
        assert life.forks
        for side, inherited in life.forks:
            assert await life.cold(side) == inherited
            assert (await life.histories.of(side)).messages == inherited
            await life.live(side, 3)


async def test_a_fork_shares_its_parents_messages_but_nothing_said_after_it(tmp_path):
    async with Store.open(tmp_path / "db", ManualClock()) as store:
        life = Life(store, 0)
        main = await life.begin()

        async def say(text):
            position = await store.run(lambda tx: tx.log.append(main.id, 1, Told(text)))
            return position, await life.histories.of(main)

        end, history = await say("before")
        prompt, late = [await life.begin(kind="side", parent=main.id, forked_at=end) for _ in range(2)]
        life.histories.inherit(prompt)
        await say("after")
        life.histories.inherit(late)

        (shared,), (read,) = [(await life.histories.of(side)).messages for side in (prompt, late)]
        assert shared is history.messages[0]
        assert read == shared and read.text.startswith("before\n")

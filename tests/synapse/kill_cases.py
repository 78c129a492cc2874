"""The gateway is killed again and again while a person writes. Every message is answered, and only once."""

import asyncio
import itertools
import os
import random
import re
import signal
import time
from functools import partial

import pytest

from tests.chaos.lives import Lives

KILLS = int(os.environ.get("MATRIX_KILLS", "100"))
BOUNDARIES = (
    *("after a send", "after taking keys", "after accepting", "after sharing a key", "before accepting"),
    *("after a commit", "before a send", "before taking keys", "after a model request", "before a commit"),
)
_TAG = re.compile(r"\bm\d+x")


def answer(request):
    """Names each message since the model's last answer."""
    unanswered = itertools.takewhile(lambda each: each["role"] != "assistant", reversed(request.messages))
    return "got " + " ".join(
        tag for each in list(unanswered)[::-1] for tag in _TAG.findall(str(each["content"]))
    )


class Writer:
    def __init__(self, chats, chance):
        self._chats, self._chance = chats, chance
        self.sent = {chat: [] for chat in chats}
        self._numbers = itertools.count()

    async def write(self, *, new_key=False):
        chat, tag = self._chance.choice(self._chats), f"m{next(self._numbers)}x"
        # A new room key can be read only once, so a kill must not lose it.
        if new_key or self._chance.random() < 0.3:
            await chat.person.call("rotateKey", chat.room)
        await chat.mention(tag)
        self.sent[chat].append(tag)

    def answered(self):
        return {
            chat: [tag for each in chat.messages for tag in _TAG.findall(each.text)] for chat in self._chats
        }

    def waiting(self):
        answered = self.answered()
        return [tag for chat, tags in self.sent.items() for tag in tags if tag not in answered[chat]]


async def killed_at_random(lives, writer, owner, chance):
    """All that is owed is answered first, since a turn that meets crash after crash is set aside."""
    await writer.write()
    await owner.until(lambda: not writer.waiting())
    await writer.write()
    began = time.monotonic()
    await owner.until(lambda: not writer.waiting())
    round_trip = time.monotonic() - began
    for _ in range(chance.randint(1, 3)):
        await writer.write()
    await asyncio.sleep(chance.uniform(0, round_trip / 2))
    await lives.end(signal.SIGKILL)


async def killed_by_its_trap(lives, writer):
    """Some boundaries come only a few times in a life, so a trap that stays unsprung ends in a plain kill."""
    for _ in range(6):
        async with asyncio.timeout(60):
            while writer.waiting() and not await lives.over(0.02):
                pass
        if lives.life.status is not None:
            break
        await writer.write(new_key=True)
    await lives.end(signal.SIGKILL)


@pytest.mark.timeout(180 + 60 * KILLS)
async def test_kills_lose_and_repeat_nothing(stage, tmp_path):
    stage.model.script, chance, owner = answer, random.Random(1), stage.owner
    lives = await stage.stack.enter_async_context(Lives(("-m", "tests.synapse.launcher")))
    begin = partial(lives.begin, env=stage.gateway.env, log=str(log := tmp_path / "gateway.log"))
    await begin()
    private, group = await stage.room(), await stage.room(await stage.person("bob"))
    side = private.in_thread(await private.say("!side"))
    await side.shows("read-only")
    writer, owing, tripped = Writer([private, group, side], chance), 0, 0

    for kill in range(KILLS):
        if kill % 2:
            await killed_by_its_trap(lives, writer)
        else:
            await killed_at_random(lives, writer, owner, chance)
        assert lives.life.status == -signal.SIGKILL, log.read_text()
        tripped += bool(lives.life.tripped)
        owing += bool(writer.waiting())
        await writer.write()
        trapped = kill % 2 == 0 and kill + 1 < KILLS
        boundary = BOUNDARIES[kill // 2 % len(BOUNDARIES)] if trapped else None
        await begin(boundary=boundary, skip=chance.randrange(12 if "commit" in str(boundary) else 2))

    await owner.until(lambda: not writer.waiting())
    for chat in (private, group):  # A chat's messages go out in order, so a repeat would come before this.
        await chat.say("!jobs")
        await chat.shows("has no jobs")
    assert writer.answered() == writer.sent
    for chat in (private, group):
        history = await stage.synapse.history(chat.room, owner.token)
        ours = [each for each in history if (each["sender"], each["type"]) == (stage.bot, "m.room.encrypted")]
        new = [
            each for each in ours if each["content"].get("m.relates_to", {}).get("rel_type") != "m.replace"
        ]
        assert [each for each in new if each["content"] and each["event_id"] not in owner.messages] == []
    texts = [each.text for chat in writer.sent for each in chat.messages]
    assert [text for text in texts if re.search("decrypt|repeat|^got $", text)] == []
    assert "Traceback" not in log.read_text()
    total = sum(map(len, writer.sent.values()))
    print(f"{KILLS} kills, {tripped} at a boundary, {owing} with an answer owed.")
    print(f"{total} messages, each answered once.")

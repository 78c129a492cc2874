"""Whatever people do, only Send to main lets side, research or command text into a main conversation.

Each text holds a word that says where it was aimed, and each answer one that says which agent wrote it.
Likewise, notes and past conversations reach only those whom they were for.
"""

import random
import re
from dataclasses import replace

import pytest

from adapters.contract import Unsupported
from tests.gateway.features.looking import kind, press, requests
from tests.gateway.memory.using import link, start
from tests.rig import OWNER, USER

ASIDE = re.compile(r"aside\d+x")
QUOTED = re.compile(r".*quoted as data.*")


class Crowd:
    def __init__(self, rig, seed):
        self.rig = rig
        self.random = random.Random(seed)
        self.count = 0
        self.said = []
        """(id, place) of people's messages."""
        self.passed_on = set()
        self.questions = {}
        """An answer's word to the words that it answered."""
        rig.model.script = self.answer

    def word(self, to):
        self.count += 1
        return f"{'plain' if to == 'main' else 'aside'}{self.count}x"

    def answer(self, request):
        if "You keep the notes" in request.system:  # a summary that leaves nothing out
            return "Summary: " + " ".join(sorted(set(re.findall(r"(?:aside|plain)\d+x", request.text))))
        word = self.word(kind(request))
        self.questions[word] = ASIDE.findall(QUOTED.sub("", request.last))
        return f"answer {word}"

    async def step(self):
        chat, pick = self.rig.chat, self.random.choice
        person = pick([OWNER, USER])
        place = pick([chat.dm(person), chat.group(), chat.group(), *chat.threads[-1:]])
        acts = [self.write, self.queue, self.ask_aside] * 3 + [self.command] * 2 + [self.press, self.restart]
        await pick(acts)(person, place)
        await self.rig.settle()

    def target(self, place):
        """The id of any message in the chat or its threads, or none; and whether it is marked as aside."""
        bots = {(each.id, each.place): each.text for each in self.rig.chat.seen if not each.deleted}
        near = [each for each in (*self.said, *bots) if each[1].chat == place.chat]
        if not near or self.random.random() < 0.3:
            return None, False
        chosen = self.random.choice(near)
        return chosen[0], bots.get(chosen, "").startswith(("Side chat\n", "Research\n"))

    async def say(self, person, place, words, quoted):
        """One message, or a paste whose tail may come late. `words` gives each part's text."""
        chat, cut = self.rig.chat, self.random.random() < 0.3
        first = await chat.say(person, place, words(True), mention=True, reply_to=quoted, may_continue=cut)
        self.said.append((first, place))
        if cut:
            await self.rig.pass_time(self.random.choice([0, 2]))
            self.said.append((await chat.say(person, place, words(False)), place))

    async def write(self, person, place):
        quoted, leads_aside = self.target(place)
        to = "aside" if place.thread or leads_aside else "main"
        await self.say(person, place, lambda _: self.word(to), quoted)

    async def queue(self, person, place):
        """Unlike a plain reply, this takes even a reply to research to the place's conversation."""
        text = f"/queue {self.word('aside' if place.thread else 'main')}"
        await self.rig.chat.say(person, place, text, reply_to=self.target(place)[0])

    async def ask_aside(self, person, place):
        command = self.random.choice(["/side", "/Single_Turn", "/multi-turn", "/sidee", "/answer 1"])
        if command == "/side" and self.random.random() < 0.5:
            self.rig.chat.failures["open_thread"].append(Unsupported("no topics"))
        quoted, _ = self.target(place)
        await self.say(person, place, lambda first: f"{command * first} {self.word('aside')}", quoted)

    async def command(self, person, place):
        name = self.random.choice(["compact", "close", "status", "undo", "retry", "stop", "sessions", "new"])
        text = f"/{name} {'' if name == 'new' else self.word('aside')}"  # a title is meant for main
        message = await self.rig.chat.say(person, place, text, reply_to=self.target(place)[0])
        self.said.append((message, place))

    async def press(self, person, _):
        if pressable := [each for each in self.rig.chat.seen if each.buttons]:
            message = self.random.choice(pressable)
            toast = await self.rig.chat.press(person, message, self.random.choice(list(message.buttons)))
            if toast.startswith("Sent to"):
                (word,) = ASIDE.findall(message.text)
                self.passed_on |= {word, *self.questions[word]}

    async def restart(self, *_):
        await self.rig.start()


@pytest.mark.parametrize("seed", range(8))
async def test_nothing_aside_reaches_a_main_request_or_title(rig, seed):
    crowd = Crowd(rig, seed)
    await rig.start(max_messages_per_minute=1000)
    for _ in range(80):
        before = len(rig.model.requests)
        await crowd.step()
        for request in rig.model.requests[before:]:
            if kind(request) == "main" and "You keep the notes" not in request.system:
                assert set(ASIDE.findall(request.raw.decode())) <= crowd.passed_on
    places = rig.chat.group(), rig.chat.dm(OWNER), rig.chat.dm(USER)
    mains = await rig.read(
        lambda tx: [c for each in places for c in tx.conversations.in_place(each.key, "main")]
    )
    assert ASIDE.findall(" ".join(each.title for each in mains)) == []
    assert all(requests(rig, each) for each in ("main", "side", "research"))


class Rememberers:
    """Each word has the audience that it was said to, and each place the audiences that it may be told."""

    def __init__(self, rig, seed):
        self.rig = rig
        self.random = random.Random(seed)
        self.audiences = {}
        self.linked = False
        self.told = 0

    def reads(self, person, place):
        if not place.private:
            return {place.root.key, place.key}
        platforms = ("chat", "guild") if self.linked and person == USER else (place.platform,)
        return {f"{each}:{person}" for each in platforms}

    def word(self, audience):
        self.audiences[word := f"secret{len(self.audiences)}x"] = audience
        return word

    async def step(self):
        rig, pick = self.rig, self.random.choice
        group = rig.chat.group()
        shared = [
            group,
            rig.chat.group(2),
            replace(group, thread="a"),
            replace(group, thread="b", secluded=True),
        ]
        person = pick([OWNER, USER, USER])
        place = pick([rig.chat.dm(person), rig.guild.dm(person), pick(shared)])
        own = f"{place.platform}:{person}" if place.private else (place if place.secluded else place.root).key
        if self.random.random() < 0.15:
            return await pick([self.toggle_link, self.toggle_link, self.forget, rig.start])()
        said = pick(
            [
                [f"note fruit {self.word(own)}"],
                [f"fruit {self.word(own)}"],
                [f"fruit {self.word('undone')}", "/undo"],
                [f"/single-turn note fruit {self.word('aside')}"],
                [f"/side note fruit {self.word('aside')}"],
            ]
        )
        for text in said:
            await rig.ask(text, person, place)
        await self.look(person, place)

    async def look(self, person, place):
        """Undoing and closing keep what was rightly recalled from staying in that conversation."""
        rig = self.rig
        before, shown = len(rig.model.requests), []
        looks = [
            ["/search fruit"],
            ["/memory"],
            ["recall fruit", "/undo"],
            ["/side recall fruit", "/close"],
            ["/new"],
        ]
        for text in [*self.random.choice(looks), "hello"]:
            shown += [each.text for each in await rig.ask(text, person, place)]
        seen = self.audiences_in(" ".join(shown))
        for request in rig.model.requests[before:]:  # A side chat may go on, with its own earlier words.
            seen |= self.audiences_in(request.last)
            seen |= self.audiences_in(request.text) - ({"aside"} if kind(request) == "side" else set())
        assert seen <= self.reads(person, place)
        self.told += len(seen)

    def audiences_in(self, text):
        return {self.audiences[each] for each in re.findall(r"secret\d+x", text)}

    async def toggle_link(self):
        await (self.rig.ask("/unlink", USER) if self.linked else link(self.rig, USER))
        self.linked = not self.linked

    async def forget(self):
        await press(self.rig, await self.rig.reply("/forget", USER), "Erase", USER)
        gone = [word for word, audience in self.audiences.items() if audience == f"chat:{USER}"]
        self.audiences |= dict.fromkeys(gone, "forgotten")


@pytest.mark.parametrize("seed", range(4))
async def test_notes_and_history_reach_only_their_audience(rig, seed):
    crowd = Rememberers(rig, seed)
    await start(rig, max_side_chats=100)
    for _ in range(60):
        await crowd.step()
    assert crowd.told > 20

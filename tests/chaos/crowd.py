"""The people on one platform, who do things at random, and the platform's own faults."""

import re
from functools import partial

from tests.chaos.story import Message
from tests.fakes.platform import PEOPLE

OWNER, USER, OTHER, STRANGER = PEOPLE.values()
DEEDS = {"say": 6, "long": 1, "slow": 2, "ask": 2, "ask and go on": 2, "edit": 3, "bash": 2}
DEEDS |= {"job": 0.5, "send": 1, "search": 1, "delegate": 1, "refuse": 0.5}
DEEDS |= {"strain": 1, "table": 1}
_READ_ONLY = ["say", "say", "slow", "long", "search"]
_WRITES = {
    "telegram": ["sendMessage", "sendMessage", "editMessageText", "deleteMessage", "createForumTopic"],
    "discord": ["send", "send", "edit", "delete", "create_thread"],
    "slack": [
        "chat.postMessage",
        "chat.postMessage",
        "chat.update",
        "chat.delete",
        "files.completeUploadExternal",
    ],
}
_READS = {"telegram": "getUpdates", "discord": "history", "slack": "conversations.history"}


class Crowd:
    def __init__(self, fake, story, chance):
        self.fake, self._story, self._chance = fake, story, chance
        self.places = {fake.dm(OWNER): [OWNER], fake.dm(USER): [USER], fake.group(): [OWNER, USER, OTHER]}
        """Each main place, and who writes there."""

    async def act(self):
        acts = {self.write: 10, self.side: 2, self.research: 2, self.follow_up: 3, self.answer: 5}
        acts |= {self.write_in_thread: 1, self.command: 2, self.intrude: 0.5, self.fault: 2}
        await self._chance.choices(list(acts), acts.values())[0]()

    async def write(self, deed=None, place=None):
        place = place or self._chance.choice(list(self.places))
        deed = deed or self._chance.choices(list(DEEDS), DEEDS.values())[0]
        person = self._someone(place)
        may_run = person == OWNER or self._story.sandboxed
        message = self._new("m", place, person, "edit" if deed in ("bash", "job") and not may_run else deed)
        say = partial(self.fake.say, person, place, mention=not place.private)
        match (
            "plain" if self._story.calm else self._chance.choice(["queue", "file", "paste", *["plain"] * 6])
        ):
            case "queue":
                message.queued = True
                message.key = await self._command(person, place, "queue", message.tag)
            case "file":
                await say(message.tag, files=[("notes.txt", b"notes")])
            case "paste" if self.fake.name == "telegram":
                await say(f"{message.tag} {'pad ' * 1100}{message.tag}end")
            case _:
                await say(message.tag)

    async def write_in_thread(self):
        """Also in a side chat that has been closed."""
        if introduced := [each for each in self.fake.seen if each.place.thread and "read-only" in each.text]:
            place = self._chance.choice(introduced).place
            message = self._new("s", place, self._someone(place), self._chance.choice(_READ_ONLY))
            await self.fake.say(message.person, place, message.tag)

    async def side(self, place=None):
        await self._aside("s", "side", [*_READ_ONLY, "ask"], place)

    async def research(self):
        await self._aside("r", self._chance.choice(["single-turn", "multi-turn"]), _READ_ONLY)

    async def follow_up(self, among=25):
        """Reply to an answer of any kind, which continues the conversation that it came from."""
        answers = [
            (seen, self._story.answers[found[1]])
            for seen in self.fake.seen[-among:]
            if not seen.deleted
            and seen.place.root in self.places
            and (found := re.search(r"\b(a\d+)w", seen.text))
        ]
        if answers:
            seen, answer = self._chance.choice(answers)
            message = self._new(answer.kind[0], seen.place, self._someone(seen.place), "say")
            await self.fake.say(message.person, seen.place, message.tag, reply_to=seen)

    async def answer(self):
        """Also on a card that is out of date, and twice at once."""
        if cards := self.cards()[-3:]:
            card = self._chance.choice(cards)
            for _ in range(self._chance.choice([1, 1, 2])):
                await self.answer_on(card, self._chance.choice(["red", "blue", "reply", "command"]))

    async def react(self):
        """Reply to the newest message, whose id a kill may have kept from the gateway."""
        await self.follow_up(among=1)
        for card in set(self.cards()) & set(self.fake.seen[-1:]):
            await self.answer_on(card, self._chance.choice(["red", "reply"]))

    def cards(self):
        shown = (seen for seen in self.fake.seen if not seen.deleted and not seen.only_for)
        return [seen for seen in shown if seen.buttons and re.search(r"(Question|Approval) #", seen.text)]

    async def approve(self):
        if cards := [each for each in self.cards()[-3:] if "Approval" in each.text]:
            await self.answer_on(cards[-1], "")
        return bool(cards)

    async def answer_on(self, card, how):
        if not card.buttons:
            return
        if "Approval #" in card.text:
            await self.fake.press(OWNER, card, next(iter(card.buttons)))
            return
        number = re.search(r"#(\d+)", card.text)[1]
        # A huge card's buttons are on a message of their own, which has only its number.
        headed = (each.text for each in (card, *self.fake.seen) if re.search(rf"#{number}\b", each.text))
        if not (tags := re.findall(r"\bq\d+x\b", " ".join(headed))):
            return
        question = self._story.questions[tags[0]]
        person, given, key = question.about.person, self._story.tag("t"), ""
        if question.huge:  # Each option is pressed twice, so one that ends up chosen was miscounted.
            for label in self._chance.sample(["L2", "L3", "L4", "L5", "L6"] * 2, 10):
                await self.fake.press(person, card, label)
        if how == "reply":
            await self.fake.say(person, card.place, given, reply_to=card)
        elif how == "command":
            key = await self._command(person, card.place, "answer", f"{number} {given}")
        else:
            given, key = how, _key(await self.fake.press(person, card, how))
            if question.huge:
                await self.fake.press(person, card, "Done")
        question.given.append((given, key))

    async def command(self):
        name = self._chance.choice(
            ["stop", "new", "close", "close", "status", "pending", "pending", "export"]
        )
        threads = [each for each in self.fake.threads if each.root in self.places]
        place = self._chance.choice((name == "close" and threads) or list(self.places))
        await (self.export(place) if name == "export" else self._command(self._someone(place), place, name))

    async def export(self, place):
        key = await self._command(self._someone(place), place, "export")
        self._story.exports.append((self.fake.name, key))

    async def intrude(self):
        await self.fake.say(STRANGER, self.fake.group(), self._story.tag("z"), mention=True)

    async def fault(self):
        fake, method = self.fake, self._chance.choice(_WRITES[self.fake.name])
        match self._chance.choice(["fail", "throttle", "lose", "hang", "read", "down"]):
            case "fail":
                fake.fail(method, self._chance.choice([500, 502]), times=self._chance.randint(1, 2))
            case "throttle":
                fake.throttle(method, 1)
            case "lose":
                fake.lose_response(method)
            case "hang":
                fake.hang(method)
            case "read":
                self._chance.choice([fake.fail, fake.lose_response])(_READS[fake.name])
            case "down":
                fake.down = True

    def mend(self):
        self.fake.down = False
        self.fake.release()

    async def _aside(self, letter, command, deeds, place=None):
        place = place or self._chance.choice(list(self.places))
        message = self._new(letter, place, self._someone(place), self._chance.choice(deeds))
        message.key = await self._command(message.person, place, command, message.tag)

    async def _command(self, person, place, name, argument=""):
        if self._chance.random() < 0.5:
            return _key(await self.fake.command(person, place, name, argument))
        await self.fake.say(person, place, f"/{name} {argument}".strip(), mention=not place.private)
        return ""

    def _new(self, letter, place, person, deed):
        message = Message(self._story.tag(letter), place, person, deed, len(self.fake.seen))
        self._story.messages[message.tag] = message
        return message

    def _someone(self, place):
        return self._chance.choice(self.places[place.root])


def _key(interaction):
    """Only Discord's and Slack's commands and presses are lost while the bot is away."""
    return (
        f"interaction:{interaction.id}" if hasattr(interaction, "token") else getattr(interaction, "key", "")
    )

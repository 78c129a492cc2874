"""What Sidegate promises, judged by what the people, the model and the workspaces saw of a round."""

import contextlib
import re
import sqlite3
from collections import Counter, defaultdict

from tests.chaos.agent import answers_in, kind_of, words_of
from tests.chaos.commands import CommandPromises
from tests.chaos.outside import OutsidePromises
from tests.chaos.schedules import Appointments

REPEAT = "Possibly a repeat"
_STOPPED = "Stopped.|were dropped too"
_CLOSED = "side chat is closed"
_SET_ASIDE = "so it is set aside|found no answer within"
_MODEL_FAILED = "refused the request|busy or failing|not an answer|stopped answering|can't be reached"
_REFUSED = "which is the limit"
_NOT_EXPORTED = "nothing to export yet|export was not made"
_DISK_IS_FULL = "Nothing can be stored"
_TOLD = "SELECT body FROM events UNION ALL SELECT told FROM inputs WHERE mode = 'note'"
_FOREIGN = {"main": "srdz", "side": "rz", "research": "msdz", "subagent": "msrz"}
"""The tags that each kind of agent must never see. `z` is a stranger's."""


def stored(folder, query):
    with contextlib.closing(sqlite3.connect(folder / "data" / "sidegate.db", timeout=10)) as db:
        return db.execute(query).fetchall()


class Promises:
    def __init__(self, story, model, platforms, accepted, folder):
        self.story, self.folder = story, folder
        self._model, self._accepted = model, accepted
        self._platforms = {fake.name: fake for fake in platforms}
        self._outside = OutsidePromises(story, self._platforms, self.stored, folder / "data", REPEAT)
        self._commands = CommandPromises(model, self.stored, folder / "data", self._was_stopped)

    def owed(self):
        """What is still to come."""
        if self.story.clock.behind() <= 0:  # While the clock is set back, their times have not come.
            yield from self._appointments().owed()
        yield from self._outside.owed()
        whole = self._whole_answers()
        for message in self._messages():
            if not self._outcome(message, whole):
                yield f"lost: {message.tag} in {message.place.key} has no answer, and nothing says why"
        for answer in self.story.answers.values():
            shown = answer in whole or answer.kind == "subagent" or self._was_cut_by_stop(answer)
            if answer.stored and not shown and not (answer.kind == "side" and self._says(_CLOSED)):
                yield f"undelivered: the model's history has {answer.tag}, but the screen has not all of it"
        sent = {each.file[0] for each in self._screen() if each.file}
        for name in self.story.files - sent:
            yield f"undelivered: the model was told that {name} is on its way"
        for name, fake in self._platforms.items():
            asked = sum(self._is_accepted(key) for platform, key in self.story.exports if platform == name)
            if (replies := len(_exports_on(fake))) < asked:
                yield f"lost: {asked} exports on {name} have {replies} files or refusals"
        for question in self.story.questions.values():
            if question.stored and not question.heard and not self._excuse(question.about):
                yield f"unanswerable: no answer to {question.tag} reached the model"

    def broken(self):
        checks = (self._repeats, self._isolation, self._order, self._questions, self._effects, self._faults)
        checks += (self._appointments().doubled, self._outside.broken, self._exports, self._limits)
        checks += (self._commands.broken,)
        return list(dict.fromkeys(each for check in checks for each in check()))

    def outcomes(self):
        whole = self._whole_answers()
        counts = Counter(f"messages {self._outcome(each, whole) or 'lost'}" for each in self._messages())
        counts["questions answered"] = sum(bool(each.heard) for each in self.story.questions.values())
        counts["side effects"] = len(self._tallies())
        counts["messages marked as a repeat"] = sum(REPEAT in each.text for each in self._screen())
        counts += self._commands.outcomes()
        return counts + self._appointments().outcomes() + self._outside.outcomes()

    def write_down(self):
        """For whoever has to find out what went wrong."""
        lines = [str(each) for each in (*self.story.messages.values(), *self.story.questions.values())]
        lines += [f"{each.tag} to {[to.tag for to in each.to]}" for each in self.story.answers.values()]
        for fake in self._platforms.values():
            for at, seen in enumerate(fake.seen):
                history = [text[:80] for text in (*seen.earlier_texts, seen.text)]
                lines.append(f"{at} {seen.place.key} {seen.id} {history} {seen.buttons} {seen.deleted=}")
        lines += [f"{kind_of(each)} request: {each.last[:200]!r}" for each in self._model.requests]
        (self.folder / "story").write_text("\n".join(lines), "utf-8")

    def stored(self, query):
        return stored(self.folder, query)

    def _appointments(self):
        return Appointments(self.story, [each.text for each in self._screen()], self.stored, REPEAT)

    def _messages(self):
        by_people = (each for each in self.story.messages.values() if not each.tag.startswith("d"))
        return [each for each in by_people if self._is_accepted(each.key)]

    def _is_accepted(self, key):
        return not key or key in self._accepted

    def _screen(self):
        return [seen for fake in self._platforms.values() for seen in fake.seen if not seen.deleted]

    def _whole_answers(self):
        """Those that have every word in one place, and the place."""
        words = defaultdict(set)
        for seen in self._screen():
            words[seen.place].update(seen.text.split())
            if seen.file and seen.file[0] == "answer.md":
                words[seen.place].update(seen.file[1].decode().split())
        answers = self.story.answers.values()
        return {each: place for each in answers for place in words if words[place].issuperset(each.words)}

    def _outcome(self, message, whole):
        for answer, place in whole.items():
            if message in answer.to and message.place in (place, place.root if answer.kind == "side" else 0):
                return "answered"
        return self._excuse(message)

    def _excuse(self, message):
        """The kind of notice, if one came after the message, that says why it has no answer."""
        later = self._platforms[message.place.platform].seen[message.screen :]
        aside = message.tag.startswith("s")
        here = [each for each in later if message.place in (each.place, each.place.root if aside else 0)]
        if self._says(_MODEL_FAILED, here) and any(message.tag in each.text for each in self._model.requests):
            return "failed by the model"
        if self._says(_STOPPED, here) or (aside and self._says(_CLOSED, here)):
            return "stopped or closed"
        # Only what the failed turn had taken in: the database knows, where the model may not.
        logged = f"SELECT 1 FROM ({_TOLD}) WHERE instr(body, '{message.tag}')"
        if self._says(_SET_ASIDE, here) and (not message.tag.startswith("m") or self.stored(logged)):
            return "set aside"
        return "refused" if not message.tag.startswith("m") and self._says(_REFUSED, later) else None

    def _was_stopped(self, command):
        message = self.story.commands[command]
        later = self._platforms[message.place.platform].seen[message.screen :]
        return self._says(_STOPPED, [each for each in later if each.place == message.place])

    def _was_cut_by_stop(self, answer):
        """`/stop` drops what is still unsent, and says so in that place."""
        return any(
            "Stopped sending" in seen.text
            and message.place in (seen.place, seen.place.root if answer.kind == "side" else 0)
            for message in answer.to[-1:]
            for seen in self._platforms[message.place.platform].seen[message.screen :]
        )

    def _says(self, pattern, screen=None):
        return any(re.search(pattern, each.text) for each in (self._screen() if screen is None else screen))

    def _repeats(self):
        """A message's answers, whole or not, show each word once. All further copies must say so."""
        beginnings, words = defaultdict(list), Counter()
        marked = "\n".join(each.text for each in self._screen() if REPEAT in each.text)
        for seen in self._screen():
            if not (REPEAT in seen.text or _is_stranded_progress(seen) or _is_stranded_tail(seen, marked)):
                words.update(re.findall(r"\ba\d+(?:w\d+|end)\b", seen.text))
                for tag in re.findall(r"\b(a\d+)w0\b", seen.text):
                    for message in self.story.answers[tag].to:
                        beginnings[message.tag].append(tag)
        for word, count in words.items():
            if count > 1:
                yield f"repeated: {re.match(r'a[0-9]+', word)[0]} is on the screen twice, unmarked"
        for tag, answers in beginnings.items():
            if len(set(answers)) > 1:
                yield f"answered twice: {tag} has {answers} on the screen, unmarked"

    def _isolation(self):
        for request in self._model.requests:
            kind, text = kind_of(request), request.text
            for tag in re.findall(rf"\b[{_FOREIGN[kind]}]\d+x\b", text):
                if (kind, tag[0]) != ("main", "d"):  # a tool's result may name a subagent's file
                    yield f"leaked: {tag} is in a {kind} request"
            for tag in set(re.findall(r"\b(a\d+)w0\b", text)):
                if kind == "main" and (source := self.story.answers[tag].kind) in ("side", "research"):
                    yield f"leaked: the {source} answer {tag} is in a main request"
            chats = {self.story.messages[tag].place.root for tag in re.findall(r"\b[msr]\d+x\b", text)}
            if len(chats) > 1:
                yield f"leaked: one request holds messages of {sorted(each.key for each in chats)}"

    def _order(self):
        """Each message reaches the model once, and one person's plain messages in order."""
        for request in self._model.requests:
            told = "\n".join(each["content"] for each in words_of(request) if each["role"] == "user")
            tags = re.findall(r"(?m)(?:^|says: )(m\d+x)$", told)
            for tag in re.findall(r"\b(m\d+x) pad(?=.{100})", told):
                if f"{tag}end" not in told:
                    yield f"cut: the paste {tag} reached the model without its end"
            latest = {}
            for message in map(self.story.messages.get, tags):
                number = int(message.tag[1:-1])
                if tags.count(message.tag) > 1:
                    yield f"told twice: {message.tag} is in one request twice"
                elif message.place.private and not message.queued:
                    if number < latest.get(message.person, 0):
                        yield f"out of order: {message.tag} reached the model after a later message"
                    latest[message.person] = number

    def _questions(self):
        for request in self._model.requests:
            for tag, count in Counter(tag for tag, _ in answers_in(request.text)).items():
                if count > 1:
                    yield f"two answers: the model was told {count} times of an answer to {tag}"
            for tag in re.findall(r"(?m)(?:^|says: )(t\d+x)$", request.text):
                yield f"misread: the answer {tag} reached the model as a plain message"
            for selected in re.findall(r'"selected": (\[[^]]*"L\d[^]]*])', request.text):
                yield f"miscounted: {selected} were chosen on a card, though each L was pressed on and off"
        for question in self.story.questions.values():
            cards = [each for each in self._screen() if f"{question.tag}?" in each.text]
            shown = {found[1] for each in cards if (found := re.search(r"✓ \w+: (\w+)", each.text))}
            if len(question.heard | shown) > 1:
                yield f"two answers: {question.tag} was answered {sorted(question.heard | shown)}"
            if len({re.search(r"#\d+", each.text)[0] for each in cards}) > 1:
                yield f"asked twice: {question.tag} has two numbers"
            # Only Discord tells of a card whose send was cut off, so elsewhere it can't be redrawn.
            if any(each.buttons and each.place.platform == "discord" and not each.only_for for each in cards):
                yield f"stale: a card of {question.tag} still has its buttons"

    def _exports(self):
        for name, fake in self._platforms.items():
            asked = sum(platform == name for platform, _ in self.story.exports)
            if (replies := sum(REPEAT not in each.text for each in _exports_on(fake))) > asked:
                yield f"repeated: {asked} exports on {name} have {replies} files or refusals, unmarked"

    def _limits(self):
        if any("[Timed out after 200 s" in each.text for each in self._model.requests):
            yield "uncapped: a command past its limit of memory or processes ran until its time was up"

    def _tallies(self):
        files = (self.folder / "data").glob("workspaces/*/*.tally")
        captions = [each.text for each in self._screen() if each.file and REPEAT not in each.text]
        return Counter(re.findall(r"e\d+x", " ".join([*captions, *(file.read_text() for file in files)])))

    def _effects(self):
        yield from (f"rerun: {tag} took effect {n} times" for tag, n in self._tallies().items() if n > 1)

    def _faults(self):
        """The fake model refuses any request in which a call lacks its result."""
        for fake in (self._model, *self._platforms.values()):
            # A busy machine can take longer than Discord gives an interaction.
            yield from (f"malformed: {each}" for each in fake.violations if "more than 3 s" not in each)
        log = (self.folder / "log").read_text()
        for line in re.findall(r"(?m)(?:ERROR|CRITICAL) +(?!discord\.shard)\S.*", log):
            if not (self.story.disk_fills and _DISK_IS_FULL in line):  # The log must say so.
                yield f"logged: {line}"


def _may_be_stranded(seen):
    """A kill can keep its id from the gateway, and only Discord lets it be found again."""
    return not seen.earlier_texts and seen.place.platform != "discord"


def _is_stranded_progress(seen):
    """A progress message is no answer."""
    has_stop = any(button.startswith("halt:") for button in seen.buttons.values())
    return has_stop and _may_be_stranded(seen)


def _is_stranded_tail(seen, marked):
    """A long answer's preview shows its end, but it is the answer's first part that has the mark."""
    tail = re.search(r"(?m)^…(a\d+)w", seen.text)
    return tail and f"{tail[1]}w0 " in marked and _may_be_stranded(seen)


def _exports_on(fake):
    """A refusal may go to its person in private, so these are counted for a whole platform."""
    return [
        each
        for each in fake.seen
        if (each.file and each.file[0].startswith("conversation-")) or re.search(_NOT_EXPORTED, each.text)
    ]

"""Decides which addresses a turn may fetch, since an address can carry what the model has read.

Only people's own words and what the web tools brought back make an address known. Files, notes, summaries,
other tools and other agents never do, because the model can write to all of those.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace

import httpx

from core.engine.ports import CallRef
from core.engine.questions import Questions
from core.store.conversations import Conversation
from core.store.database import Store
from core.store.events import Compacted, Noted, Replied, Returned, Told
from core.store.questions import ALLOW_HOST, Approval, Item, Option, Question
from core.store.schedules import ScheduleRun
from core.store.transaction import Tx
from core.store.web import AllowedHost
from core.support.errors import ToolError
from core.web import links

_PUBLIC_TOOLS = ("web_search", "web_fetch", "todo_write")
"""Their results hold nothing private that the model didn't have."""
_BATCH = 50
_LONGEST_QUESTION = 300
"""A longer first message, or one of several lines, is likely to hold something pasted."""
_RECENT_CONVERSATIONS = 50


@dataclass(frozen=True, slots=True)
class Clearance:
    url: httpx.URL
    only_host: bool = False
    """The address may carry something private, which only its own host is allowed to get."""


@dataclass(frozen=True)
class FetchGuard:
    store: Store
    questions: Questions

    async def clear(self, call: CallRef, url: httpx.URL, folder: str) -> Clearance:
        """Returns what to fetch, after asking if need be, or raises `ToolError`."""
        found = await self.store.run(lambda tx: _unasked(tx, call, url) or self._ask(tx, call, url, folder))
        if isinstance(found, Clearance):
            return found
        question = await self.questions.ask(replace(call, call=found.call), found.items, None)
        if cleared := await self.store.run(lambda tx: _unasked(tx, call, url)):
            return cleared
        reasons = "".join(f" Their reason: {each.custom}" for each in question.answers if each.custom)
        raise ToolError(
            f"nobody allowed addresses of your own making at {json.dumps(links.host_of(url))}, so this was "
            f"not fetched. Use an address exactly as a person, a search result or a page gave it.{reasons}"
        )

    async def note_found(self, call: CallRef, addresses: Mapping[str, str]) -> None:
        """Notes addresses that a tool has found, which may then be fetched unasked.

        A subagent's finds are its parent's too. Those of research and side chats go when they do.
        """

        def note(tx: Tx) -> None:
            lineage = tx.conversations.lineage(call.current(tx)[0])
            tx.addresses.note_found(next(each.id for each in lineage if each.kind != "subagent"), addresses)

        if addresses:
            await self.store.run(note)

    def _ask(self, tx: Tx, call: CallRef, url: httpx.URL, folder: str) -> Question:
        """Returns the question about a host, and opens it if need be.

        Calls side by side share one card, and a refusal stands until the person writes again.
        """
        (conversation, turn), host = call.current(tx), links.host_of(url)
        if own := tx.questions.of_call(call.call):
            return own
        for each in tx.questions.about_host(conversation.id, host):
            if each.state != "withdrawn" and (each.actor, each.origin) == (turn.actor, turn.origin):
                return each
        if len(str(url)) > links.LONGEST or len(host) > 260:
            raise ToolError(f"The URL is too long to be approved. The limit is {links.LONGEST:,} characters.")
        item = Item(id="approval", text="", options=(Option(ALLOW_HOST), Option("deny")))
        schedule = run.schedule if (run := _run_of(tx, conversation)) else 0
        approval = Approval("host", str(url), folder, host=host, schedule=schedule)
        return self.questions.open(tx, call, (item,), approval)


def _unasked(tx: Tx, call: CallRef, url: httpx.URL) -> Clearance | None:
    conversation, turn = call.current(tx)
    if not has_read_private(tx, conversation):
        return Clearance(url)
    if known := _known(tx, conversation, url):
        # The known spelling is the one sent, since a choice of escapes could spell out a secret.
        return Clearance(httpx.URL(known).copy_with(scheme=url.scheme))
    run = _run_of(tx, conversation)
    main = tx.conversations.lineage(conversation)[-1].id
    wanted = AllowedHost.of(main, run.schedule if run else 0, turn.actor.account, links.host_of(url))
    return Clearance(url, only_host=True) if tx.allowed_hosts.has(wanted) else None


def _run_of(tx: Tx, conversation: Conversation) -> ScheduleRun | None:
    """Returns the run that it is part of, while that run's schedule exists."""
    run = tx.schedule_runs.find(tx.conversations.lineage(conversation)[-1].id)
    return run if run and tx.schedules.find(run.schedule) else None


def _known(tx: Tx, conversation: Conversation, url: httpx.URL) -> str:
    sources, key = tx.conversations.lineage(conversation), links.key_of(url)
    if _run_of(tx, conversation):  # Its address was given in the conversation that made the schedule.
        sources += tx.conversations.in_place(conversation.place, "main", _RECENT_CONVERSATIONS)
    numbers = [each.id for each in sources]
    if found := tx.addresses.found(numbers, key):
        return found
    word = url.host.removeprefix("www.") if url.host.isascii() else ""
    given = (links.find(text, bare=True).get(key) for text in tx.addresses.given(numbers, word))
    return next(filter(None, given), "")


def has_read_private(tx: Tx, conversation: Conversation) -> bool:
    """Whether its model had seen more than a short first message and the web when it last replied.

    Outside research, even that message counts once a page may have told the model to give it away.
    """
    if conversation.turns > 1 or conversation.briefing or conversation.briefed or conversation.forked_at:
        return True
    subagent = conversation.kind == "subagent"
    if subagent and has_read_private(tx, tx.conversations[conversation.parent]):
        return True
    research = (
        next(each.kind for each in tx.conversations.lineage(conversation) if each.kind != "subagent")
        == "research"
    )
    harmless = _PUBLIC_TOOLS if research else ("todo_write",)
    seen, position, public_calls = False, 0, set[str]()
    while entries := tx.log.after(conversation, position, _BATCH):
        for entry in entries:
            match entry.event:
                case Replied() if seen:
                    return True
                case Replied(reply=reply):
                    public_calls = {each.id for each in reply.calls if each.name in harmless}
                    public_calls -= {each.id for each in reply.calls if each.name not in harmless}
                case Returned(call=call):
                    seen |= call not in public_calls
                case Told() as told:
                    seen |= not (_is_a_short_request(told) or (subagent and not position))
                case Noted(added=added):
                    seen |= bool(added)
                case Compacted():
                    seen = True
            position = entry.position
    return False


def _is_a_short_request(told: Told) -> bool:
    words = told.persons_words.strip()
    return told.is_only_a_request and len(words) <= _LONGEST_QUESTION and "\n" not in words

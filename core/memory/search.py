"""Keeps the search index up with the log, and searches it."""

import asyncio
import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import groupby
from pathlib import Path

from core.files.disk import require_room
from core.memory import ranking, words
from core.memory.scope import audience
from core.store.conversations import Conversation
from core.store.database import Store
from core.store.events import Replied, Told, Undone
from core.store.log import Spoken
from core.store.search_file import SearchFile, SearchUnavailable
from core.store.search_index import IndexProgress, Piece, SearchIndex
from core.store.transaction import Tx

log = logging.getLogger(__name__)

_WRITES_PER_PASS = 1000
"""Indexing waits for this many changed rows, so that many turns share one pass. A search doesn't wait."""
_PAGE = 400
_PAGES_BEFORE_SEARCH = 10
_GROWTH = 4
"""A text and its terms are written twice: to the WAL, and to the file."""


@dataclass(frozen=True, slots=True)
class InView:
    """The model sees this conversation's log between these positions, so a search leaves that out."""

    conversation: int = 0
    after: int = 0
    until: int = 0


@dataclass(frozen=True, slots=True)
class Found:
    passages: Sequence[ranking.Passage]
    complete: bool
    """This is false while older conversations are still being indexed."""


@dataclass(frozen=True, slots=True)
class Recollection:
    conversation: Conversation
    title: str
    pieces: Sequence[Piece]


@dataclass(frozen=True, slots=True)
class _Page:
    erased: Sequence[int]
    spoken: Sequence[tuple[Spoken, str]]
    """Each comes with its audience."""
    progress: IndexProgress
    last: bool


class HistorySearch:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._file = SearchFile(Path(f"{store.path}-search"), words.indexed)
        self._indexing = asyncio.Lock()

    async def run(self) -> None:
        try:
            writes = await self._store.changed_since(-1)
            while True:
                try:
                    await self.catch_up()
                except SearchUnavailable as error:
                    log.warning("Indexing will be tried again later, because %s", error)
                writes = await self._store.changed_since(writes, _WRITES_PER_PASS)
        finally:
            await self.close()

    async def close(self) -> None:
        await self._file.close()

    async def catch_up(self) -> None:
        while not await self._index_page():
            pass

    async def wipe(self) -> None:
        """Returns once the index's files hold nothing of any conversation that has been erased."""
        try:
            await self._index_page()  # Every page takes in all erasures.
            await self._file.use(SearchIndex.scrub)
        except SearchUnavailable:  # Removing the file takes no room on the disk.
            async with self._indexing:
                await self._file.discard()

    async def find(self, query: str, audiences: Collection[str], in_view: InView | None = None) -> Found:
        """Searches the index. Pass the result through `hits` before showing it."""
        view, terms = in_view or InView(), words.query_forms(query)

        def look(index: SearchIndex) -> tuple[IndexProgress, list[ranking.Passage]]:
            skip = index.between(view.conversation, view.after, view.until)
            return index.progress(), ranking.best(index, audiences, terms, skip)

        for _ in range(2):  # The search itself may find the index damaged, which empties it.
            complete = False
            for _ in range(_PAGES_BEFORE_SEARCH):
                if complete := await self._index_page():
                    break
            progress, passages = await self._file.use(look)
            if progress.position:
                break
        return Found(passages, complete)

    async def _index_page(self) -> bool:
        """Indexes the next page of the log, and returns whether that was all.

        A page is stored with its progress, so a kill loses nothing.
        """
        async with self._indexing:
            while True:
                progress = await self._file.use(SearchIndex.progress)
                if not (page := await self._store.read(partial(_next_page, progress))):
                    await self._file.discard()
                elif page.progress == progress or await self._file.use(partial(_store_page, progress, page)):
                    return page.last


def hits(tx: Tx, found: Found, audiences: Collection[str]) -> list[Recollection]:
    """Keeps what still stands in the database and is for these audiences, since that has the last word."""
    kept = []
    for passage in found.passages:
        if not (conversation := tx.conversations.find(passage.conversation)):
            continue
        place, accounts = tx.places[conversation.place], partial(tx.log.standing, conversation.id)
        first = tx.log.start(conversation.id)
        readable = {
            position
            for position, account in accounts([first, *(each.position for each in passage.pieces)])
            if audience(place, account or conversation.creator) in audiences
        }
        if pieces := [each for each in passage.pieces if each.position in readable]:
            kept.append(Recollection(conversation, conversation.title if first in readable else "", pieces))
    return kept


def _next_page(done: IndexProgress, tx: Tx) -> _Page | None:
    """Reads the next page to index.

    Returns None if the index is ahead of the database, as after a backup has been restored.
    """
    end, erasure = tx.log.last_position(), tx.log.last_erasure()
    if done.position > end or done.erasure > erasure:
        return None
    spoken, position = tx.log.spoken(done.position, min(end, done.position + _PAGE))
    place = cache(tx.places.__getitem__)
    addressed = [(each, audience(place(each.place), each.account)) for each in spoken]
    return _Page(
        tx.log.erased_after(done.erasure), addressed, IndexProgress(position, erasure), position == end
    )


def _store_page(before: IndexProgress, page: _Page, index: SearchIndex) -> bool:
    """Adds a page to the index.

    Returns False if it doesn't follow on what the index holds, since that was made afresh.
    """
    if index.progress() != before:
        return False
    if size := sum(len(spoken.body.encode()) for spoken, _ in page.spoken):
        require_room(index.path.parent, _GROWTH * size)
    with index.db:
        index.advance(page.progress)
        for conversation in page.erased:
            index.erase(conversation)
        in_order = sorted(page.spoken, key=lambda each: each[0].conversation)  # FTS5 likes rising ids.
        for (conversation, said_to), group in groupby(in_order, lambda each: (each[0].conversation, each[1])):
            pieces: list[Piece] = []
            for spoken, _ in group:
                match spoken.event():
                    case Told(by_person=True, text=text, speaker=speaker):
                        pieces += _pieces(spoken, text, speaker, by_person=True)
                    case Replied(reply=reply):
                        pieces += _pieces(spoken, reply.text, "", by_person=False)
                    case Undone(start=start):
                        pieces = [each for each in pieces if each.position < start]
                        index.remove(conversation, start)
            index.add(conversation, said_to, pieces)
    return True


def _pieces(spoken: Spoken, text: str, speaker: str, *, by_person: bool) -> list[Piece]:
    return [Piece(spoken.position, spoken.at, by_person, speaker, each) for each in words.pieces(text)]

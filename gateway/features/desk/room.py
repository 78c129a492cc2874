"""Opens the desk's socket. All that a connection needs is imported when the first one comes."""

import asyncio
import logging
from dataclasses import dataclass
from functools import partial

from adapters.contract import Host, Place
from adapters.desk import address
from core.engine.engine import Engine
from core.store.questions import Question
from core.store.transaction import Tx
from gateway.conversation import hooks
from gateway.delivery.platforms import Platform
from gateway.features.desk.absence import Absence
from gateway.features.desk.adapter import DeskAdapter
from gateway.features.desk.reaching import Reaching
from gateway.features.inbox import audience
from gateway.features.inbox.cards import Cards
from gateway.parts.base import Base
from gateway.people.access import DESK
from gateway.people.members import Memberships

log = logging.getLogger(__name__)

_MOST_CARDS = 10


@dataclass(frozen=True)
class Desk:
    base: Base
    engine: Engine
    cards: Cards
    adapter: DeskAdapter
    absence: Absence
    reaching: Reaching

    def add_platform(self) -> Platform:
        """Adds the desk as a platform.

        It counts as connected with no terminal too, so that nothing sent to it is held up.
        """
        platform = self.base.platforms[DESK] = Platform(self.adapter, self.base.clock)
        platform.problem = ""
        platform.reached.set()
        return platform

    async def serve(self, host: Host) -> None:
        """Listens for terminals on the desk's socket.

        The database's lock is held, so a socket that is there already is a dead gateway's.
        """

        def connected(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            from gateway.features.desk.visit import Visit

            visit = Visit(
                self.base, self.engine, self.adapter, self.absence, self.reaching, host, self.show_questions
            )
            self.base.tasks.start(visit.run(reader, writer))

        socket = address.socket_in(self.base.settings.data_dir)
        try:
            socket.parent.mkdir(mode=0o700, exist_ok=True)
            socket.parent.chmod(0o700)
            socket.unlink(missing_ok=True)
            with address.short(socket) as path:
                server = await asyncio.start_unix_server(connected, path, limit=address.LINE_BYTES)
        except OSError as error:
            return log.warning("`sidegate attach` won't work, as %s can't be made: %s", socket, error)
        try:
            await asyncio.Event().wait()
        finally:
            server.close()
            socket.unlink(missing_ok=True)

    @hooks.on_question
    def asked(self, tx: Tx, question: Question) -> None:
        def show(place: Place) -> None:
            self.base.tasks.start(self.show_questions(place, question.id))

        for place in {place for screen, place in self.adapter.screens.items() if screen.inbox}:
            if tx.conversations[question.conversation].place != place.key:
                tx.after(partial(show, place))

    async def show_questions(self, place: Place, only: int = 0) -> None:
        """Shows the newest questions that wait for the desk's owner.

        Their pings still go out, in case nobody looks.
        """
        access, readers, account = self.base.access, self.base.readers, place.chat

        def waiting(tx: Tx, known: Memberships) -> list[Question]:
            viewer = readers.viewer(tx, account, place, known)
            mine = tx.questions.open_for(audience.asked_as(access, tx, account, owner=viewer.actor.owner))
            return [
                each for each in mine if only in (0, each.id) and audience.may_show(readers, tx, viewer, each)
            ]

        def show(known: Memberships, tx: Tx) -> None:
            owner, viewer = access.account(tx, account), readers.viewer(tx, account, place, known)
            for question in waiting(tx, known)[-_MOST_CARDS:]:
                for earlier in tx.cards.of(question.id):
                    if earlier.place == place.key:
                        tx.cards.remove(earlier.id)
                self.cards.show_to(tx, question, viewer, access.language(owner, owner.heard_language))

        await self.base.store.run(partial(show, await self.base.members.needed_by(waiting)))

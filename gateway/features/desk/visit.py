"""One terminal's connection, as the gateway sees it."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from adapters.contract import Act, Host, Outgoing, Part, Place, Pressed, Said
from adapters.desk import wire
from adapters.desk.wire import Link, Refused, Result
from core.engine.engine import Engine
from core.store.people import Account
from core.store.transaction import Tx
from gateway import __version__, texts
from gateway.features.desk.absence import PASS_ON, Absence
from gateway.features.desk.adapter import DeskAdapter, desk_of
from gateway.features.desk.branches import Branches
from gateway.features.desk.reaching import BUTTON, Reaching
from gateway.parts.base import Base
from gateway.people.access import DESK, split_account
from gateway.support import places

_TO = re.compile(r"/to(?:\s+#?([0-9]{1,15})(?:\s+(.*))?|(\s.*)?)", re.IGNORECASE | re.DOTALL)
_SHOW_SECONDS = 10
"""A terminal that takes longer, as one stopped by Ctrl-Z does, is let go. It comes back by itself."""
_FILE_SECONDS = 25
_TOAST_SECONDS = 15


@dataclass(eq=False)
class Visit:
    base: Base
    engine: Engine
    adapter: DeskAdapter
    absence: Absence
    reaching: Reaching
    host: Host
    show_questions: Callable[[Place], Awaitable[None]]
    inbox: bool = False
    _account: str = ""
    _link: Link = field(init=False)
    _copies: dict[str, str] = field(default_factory=dict)
    """A reply to one of these messages presses its button, and so goes to the conversation that it is of."""

    async def run(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._link = Link(reader, writer)
        try:
            await self._link.run(self._answer)
        finally:
            self.adapter.screens.pop(self, None)
            if self._place not in self.adapter.screens.values():
                self.reaching.release(self._account)

    async def put(self, message_id: str, message: Outgoing, *, edited: bool) -> bool:
        for button in (each for row in message.buttons for each in row if each.id.startswith(f"{BUTTON}:")):
            self._copies[message_id] = button.id
        put = wire.Put(id=message_id, message=message, edited=edited)
        return await self._show(put, _FILE_SECONDS if message.file else _SHOW_SECONDS)

    async def remove(self, message_id: str) -> None:
        await self._show(wire.Remove(id=message_id), _SHOW_SECONDS)

    async def draft(self, number: int, body: Part | None) -> None:
        await self._show(wire.Draft(number=number, body=body), _SHOW_SECONDS)

    @property
    def _place(self) -> Place:
        return desk_of(self._account)

    async def _show(self, call: wire.Call, seconds: float) -> bool:
        try:
            async with self.base.clock.deadline(self.base.clock.now() + seconds):
                await self._link.call(call)
        except (TimeoutError, ConnectionError):
            self._link.close()
        except Refused:
            pass
        else:
            return True
        return False

    async def _answer(self, call: wire.Call) -> Result:
        store = self.base.store
        if isinstance(call, wire.Hello):
            return await self._greet(call)
        owner = await store.read(self._owner)
        match call:
            case wire.Watch():
                await store.run(lambda tx: places.remember(tx, self._place))
                self.inbox, self.adapter.screens[self] = call.inbox, self._place
                if not call.again:
                    self.adapter.typed_at[self._place] = self.base.clock.now()
                await self.absence.catch_up(self._place, call.since)
                if call.inbox:
                    await self.show_questions(self._place)
            case wire.Enter():
                return Result(text=await self._enter(call.act, owner))
            case wire.Settle():
                await store.until("*", lambda tx: not self._is_busy(tx, turns=call.turns) or None)
            case wire.ListTasks():
                return Result(tasks=await Branches(self.base, self.engine, owner).listed())
            case wire.Locate():
                return Result(text=await Branches(self.base, self.engine, owner).locate(call.task))
            case wire.Advance():
                await Branches(self.base, self.engine, owner).advance(call.task, call.commit)
            case _:
                raise Refused(f"A gateway takes no {call.kind}.")
        return Result()

    async def _greet(self, hello: wire.Hello) -> Result:
        if hello.version != __version__:
            raise Refused(
                f"The gateway is version {__version__}, and this is {hello.version}. Restart the older."
            )
        self._account = await self.base.store.read(partial(self._choose, hello.account))
        return Result(text=self._account, commands=tuple(self.host.commands))

    def _choose(self, wanted: str, tx: Tx) -> str:
        """Returns the owner whom the terminal acts as.

        Unless it names one, that is the first that the settings list, or else the only one that there is.
        """
        owners = {each.id: each for each in self.base.access.owners(tx)}
        if not owners:
            raise Refused("The bot has no owner yet. Claim it with the code that the gateway has printed.")
        listed = [each for each in self.base.settings.owners if each in owners]
        listed.sort(key=lambda each: split_account(each)[0] not in self.base.platforms)
        alone = list(owners) if len({each.person for each in owners.values()}) == 1 else []
        if (chosen := wanted or next(iter(listed or alone), "")) not in owners:
            raise Refused(f"Say with --as which of the owners you are: {', '.join(owners)}")
        return chosen

    def _owner(self, tx: Tx) -> Account:
        if self.base.access.role(account := self.base.access.account(tx, self._account)) != "owner":
            raise Refused(f"{self._account or 'This terminal'} is not an owner. Attach again.")
        return account

    async def _enter(self, act: Act, owner: Account) -> str:
        """Hands what was typed to the gateway, and returns what only this terminal is told."""
        sender = replace(act.sender, id=owner.id, name=owner.name)
        act = replace(act, place=self._place, sender=sender)
        self.adapter.typed_at[self._place] = self.base.clock.now()
        if isinstance(act, Said):
            press = partial(Pressed, key=act.key, place=act.place, sender=sender)
            if to := _TO.fullmatch(act.text.strip()):
                if not to[1]:
                    return texts.plain(self.base.access.language(owner, owner.heard_language), "desk.usage")
                act = press(button=f"{BUTTON}:{to[1]}", text=to[2])
            elif act.quote and (button := self._copies.get(act.quote.message)):
                if act.text.startswith("/"):  # It would fall on the desk's own conversation.
                    return texts.plain(
                        self.base.access.language(owner, owner.heard_language), "desk.no_commands"
                    )
                act = press(button=button, text=act.text)
        if not isinstance(act, Pressed):
            await self.host.accept([act])
            return ""
        toast = self.adapter.toasts[act.key] = asyncio.Future[str]()
        try:
            await self.host.accept([act])
            with suppress(TimeoutError):
                async with self.base.clock.deadline(self.base.clock.now() + _TOAST_SECONDS):
                    return await toast
            return ""
        finally:
            self.adapter.toasts.pop(act.key, None)

    def _is_busy(self, tx: Tx, *, turns: bool) -> bool:
        """Whether the desk has work or messages under way.

        Only its own count, so that a script never waits for someone else's.
        """
        place = self._place

        def is_ours(number: int | None) -> bool:
            found = tx.conversations.find(number)
            awaited = self._account in self.reaching.awaited.get(number or 0, ())
            return awaited or bool(found and found.place == place.key)

        due = [each for each in tx.deferred.due(tx.now) if each.kind != PASS_ON.name]
        marks = place.key, f'"platform":"{DESK}"'
        at_work = tx.conversations.at_work() if turns else []
        return bool(
            tx.outbox.next_for(places.chat_of(place))
            or any(mark in each.subject or mark in each.detail for each in due for mark in marks)
            or any(is_ours(each.conversation) for each in due)
            or any(is_ours(each.id) and not self.engine.questions.blocked(tx, each) for each in at_work)
        )

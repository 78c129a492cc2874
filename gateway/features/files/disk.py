"""`/disk`: shows an owner what takes up each machine's disk, and frees room."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from adapters.contract import Act, Button
from core.host import room
from core.host.snapshots import spares
from core.store.database import Store
from core.store.transaction import Tx
from core.support.errors import ToolError
from core.workspace.fleet import Fleet
from core.workspace.protocols import LOCAL, WorkspaceId
from core.workspace.workspaces import AGENTS_TMP, HOMES, SHELVES
from gateway import texts
from gateway.chat.declare import TAG, Command, OnButton, on_due, tag_of
from gateway.chat.request import ChatRequest, ChatRequests, Refusal
from gateway.conversation import forks
from gateway.people.policy import RightsPolicy
from gateway.support.deferred import Finish, WorkKind

_OFFER_SECONDS = 600
_LISTED = 5
_HOMES_TAG, _REMOVED_TAG = tag_of("homes"), tag_of("removed")
_SURE = {_HOMES_TAG: "disk.sure_homes", _REMOVED_TAG: "disk.sure_removed"}


@dataclass(frozen=True, slots=True)
class DiskOrder:
    act: Act
    step: Literal["show", "ask", "delete"] = "show"
    chosen: str = ""
    machine: str = LOCAL


DISK = WorkKind("disk", DiskOrder)


@dataclass(frozen=True)
class Disk:
    store: Store
    workspaces: Fleet
    policy: RightsPolicy
    requests: ChatRequests
    stores: str
    """The checkpoints' stores lie in this folder, under a host's state folder."""

    @Command("disk", group="people", position=8, owners_only=True, private_only=True)
    def command(self, request: ChatRequest, _: str) -> None:
        for name in (LOCAL, *self.workspaces.names()):  # Each answers by itself, so none waits for another.
            DISK.schedule(request.tx, f"{request.act.key} {name}", DiskOrder(request.act, machine=name))

    @OnButton("disk", f"{TAG}|{TAG}{TAG}", int)
    def pressed(self, request: ChatRequest, tag: str, asked_at: int) -> None:
        """Schedules the deletion that an owner pressed for. A first press carries no time, and only asks."""
        if not request.actor.owner:
            raise Refusal("refusal.owners_only")
        if not request.place.private or (asked_at and not 0 <= request.tx.now - asked_at <= _OFFER_SECONDS):
            raise Refusal("refusal.stale")
        machines = {_suffix(name): name for name in (LOCAL, *self.workspaces.names())}
        chosen, suffix = tag[: len(_HOMES_TAG)], tag[len(_HOMES_TAG) :]
        if suffix not in machines:
            raise Refusal("refusal.stale")
        order = DiskOrder(request.act, "delete" if asked_at else "ask", chosen, machines[suffix])
        DISK.schedule(request.tx, request.act.key, order)

    @on_due(DISK)
    async def carry_out(self, order: DiskOrder, _: int) -> Finish:
        there = self.workspaces.on(order.machine) if order.machine else self.workspaces
        host, listed = there.everywhere(), await self.store.run(self.policy.workspaces.folders)
        named = (WorkspaceId(each) for each in listed.values() if WorkspaceId(each).machine == order.machine)
        roots = [Path("workspaces"), Path(SHELVES), *(there.open_with(each, ()).path for each in named)]
        try:
            if order.step == "delete" and order.chosen == _HOMES_TAG:
                await there.empty_homes()
                return partial(self._say, order, "disk.emptied", {})
            if order.step == "delete" and order.chosen == _REMOVED_TAG:
                await host.call(spares.delete, self.stores, None)
                return partial(self._say, order, "disk.removed_gone", {})
            found = await host.call(room.survey, roots, [HOMES, *AGENTS_TMP])
            if order.step == "show":
                return partial(self._show, order, found, await host.call(spares.size, self.stores))
            file = next((each for each in found.files if _tag(each) == order.chosen), None)
            if order.step == "delete" and file:
                await host.call(room.delete, file)
                await host.call(spares.delete, self.stores, file.inode)
                return partial(self._say, order, "disk.deleted", {}, file=file)
        except ToolError as error:
            return partial(self._say, order, "disk.failed", {"cause": texts.shorten(str(error), 300)})
        if file:
            return partial(self._say, order, "disk.sure_file", {}, file=file)
        return partial(self._say, order, _SURE.get(order.chosen, "refusal.stale"), {})

    def _say(
        self, order: DiskOrder, key: str, values: dict[str, str], tx: Tx, file: room.Hoard | None = None
    ) -> None:
        if request := self.requests.of(tx, order.act):
            values = _described(request, file) if file else values
            sure = Button(
                f"disk:{order.chosen}{_suffix(order.machine)}:{int(tx.now)}", request.plain("disk.confirm")
            )
            buttons = ((sure,),) if key in ("disk.sure_file", *_SURE.values()) else ()
            parts = [*_heading(request, order), request.text(key, **values)]
            request.post("\n\n".join(parts), personal=True, buttons=buttons)

    def _show(self, order: DiskOrder, found: room.Survey, removed: int, tx: Tx) -> None:
        if not ((request := self.requests.of(tx, order.act)) and request.actor.owner):
            return
        parts = _heading(request, order)
        parts.append(request.text("disk.free", free=_size(found.free), homes=_size(found.temporary)))
        if removed:
            parts.append(request.text("disk.removed", size=_size(removed)))
        for key, hoards in (("disk.folders", found.folders), ("disk.files", found.files)):
            if lines := [request.text("disk.line", **_described(request, each)) for each in hoards[:_LISTED]]:
                parts.append("\n".join([request.text(key), *lines]))
        if not found.whole:
            parts.append(request.text("disk.partial"))
        labels = {
            _tag(each): request.plain(
                "disk.delete",
                name=texts.shorten(_name(_shown(request, each).name), 24),
                size=_size(each.size),
            )
            for each in found.files[:_LISTED]
        }
        if found.temporary:
            labels[_HOMES_TAG] = request.plain("disk.empty")
        if removed:
            labels[_REMOVED_TAG] = request.plain("disk.delete_removed")
        suffix = _suffix(order.machine)
        buttons = tuple((Button(f"disk:{tag}{suffix}:0", label),) for tag, label in labels.items())
        request.post("\n\n".join(parts), personal=True, buttons=buttons)


def _heading(request: ChatRequest, order: DiskOrder) -> list[str]:
    return [request.text("disk.on", name=order.machine)] if order.machine else []


def _suffix(machine: str) -> str:
    """Returns what follows a button's tag, to name its machine."""
    return tag_of(machine) if machine else ""


def _tag(file: room.Hoard) -> str:
    return tag_of(f"{file.root / file.inner!a} {file.inode}")


def _described(request: ChatRequest, hoard: room.Hoard) -> dict[str, str]:
    return {"name": texts.shorten(_name(str(_shown(request, hoard))), 120), "size": _size(hoard.size)}


def _shown(request: ChatRequest, hoard: room.Hoard) -> Path:
    """Returns a file's path. Of one that is someone else's, an owner learns only whose it is and its kind."""
    parts = hoard.inner.parts
    if hoard.area == SHELVES:
        whose, number = parts[:2], "".join(parts[1:2])
        conversation = request.tx.conversations.find(int(number)) if number.isdecimal() else None
        is_open = bool(conversation and request.may_read(conversation))
    else:
        whose = parts[:1]
        is_open = not hoard.area or parts[0] in ("tasks", forks.nearest(request).home)
    return Path(hoard.root.name, *(parts if is_open else (*whose, f"…{hoard.inner.suffix[:6]}")))


def _name(name: str) -> str:
    """Makes a file's name fit to show, since it need not be UTF-8."""
    return name.encode(errors="replace").decode()


def _size(count: int) -> str:
    return f"{count / 1e9:,.1f} GB" if count >= 10**9 else f"{count / 1e6:,.0f} MB"

"""Keeps a folder of the gateway's and its copy in one pod alike. Only one call may run at a time."""

from dataclasses import dataclass, field

from core.host.errors import ToolError
from core.host.mirror import files, giving, parcels, taking
from core.host.repositories.seats import News
from core.workspace.errors import MachineLost
from core.workspace.protocols import Unreachable, Workspace

_MOST_ATTEMPTS = 3


@dataclass
class Mirror:
    near: Workspace
    there: Workspace
    ledger: str
    """This folder, under each side's state folder, has what both last agreed on."""
    news: list[News] = field(default_factory=list)
    objections: list[files.Objections] = field(default_factory=list)
    """These two gather what a person should hear."""
    _seen_near: str = ""
    _seen_there: str = ""
    _rules: dict[str, bytes | str] = field(default_factory=dict)

    async def pull(self, extent: files.Extent | None = "small") -> None:
        """Brings the pod's work home, or with no `extent` only its commits.

        Files come first, so a loss in between leaves them uncommitted.
        """
        standing = await self.there.call(taking.standing, self._seen_there)
        try:
            if extent:
                await self._carry_files(self.there, self.near, extent)
        except ToolError as error:  # Commits are worth saving even if the files are refused.
            if standing and not isinstance(error, Unreachable | MachineLost):
                await self._take(standing)
            raise
        if standing:
            await self._take(standing)

    async def push(self, *, is_new: bool) -> None:
        """Gives the pod what has changed here. Its repository is only changed as it was last pulled."""
        for _ in range(_MOST_ATTEMPTS if is_new or self._seen_there else 0):
            if await self._give("" if is_new else self._seen_there):
                break
            if standing := await self.there.call(taking.standing, self._seen_there):
                await self._take(standing)
        await self._carry_files(self.near, self.there, "small")

    async def give_back(self) -> None:
        """Gives a new pod the large ignored files that earlier ones have left."""
        await self._carry_files(self.near, self.there, "brought")

    async def _take(self, standing: taking.Standing) -> None:
        self._seen_there, size = "", 0
        lacking, known = await self.near.call(taking.wanted, self.ledger, standing.position)
        if lacking:
            size = await self.there.call(taking.pack, self.ledger, lacking, known)
            await self._relay(self.there, self.near, size)
        self.news += await self.near.call(taking.carry, self.ledger, standing, bool(size))
        self._seen_there, self._seen_near = standing.stamp, ""

    async def _give(self, seen: str) -> bool:
        if not (orders := await self.near.call(giving.orders, self.ledger, self._seen_near)):
            return True
        if orders.head or orders.refs or orders.entries or orders.rules != self._rules or not seen:
            await self._relay(self.near, self.there, orders.size)
            if not (stamp := await self.there.call(giving.follow, self.ledger, orders, seen)):
                return False
            self._seen_there, self._rules = stamp, orders.rules
        await self.near.call(giving.followed, self.ledger)
        self._seen_near = orders.stamp
        return True

    async def _carry_files(self, source: Workspace, target: Workspace, extent: files.Extent) -> None:
        if not (changes := await source.call(files.offer, self.ledger, extent)):
            return
        if len(changes) > files.MOST_FILES or any(each.size < 0 for each in changes):
            raise ToolError("The pod's list of changed files makes no sense.")
        await self._relay(source, target, sum(each.size for each in changes))
        self.objections.append(await target.call(files.accept, self.ledger, changes, source is self.there))
        await source.call(files.settle, self.ledger)

    async def _relay(self, source: Workspace, target: Workspace, size: int) -> None:
        if source is self.there and not 0 <= size <= files.MOST_BYTES:
            raise ToolError(f"The pod has {size:,} bytes to save, over the limit of {files.MOST_BYTES:,}.")
        for offset in range(0, size, parcels.PART_BYTES):
            part = await source.call(parcels.read, self.ledger, offset)
            if len(part) != min(parcels.PART_BYTES, size - offset):
                raise ToolError("A parcel of files is not of the size that was announced.")
            await target.call(parcels.write, self.ledger, offset, part)

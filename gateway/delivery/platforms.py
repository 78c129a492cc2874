"""The platforms that are set up, each with its adapter and the state of its connection."""

import asyncio

from adapters.contract import Adapter, Forbidden, Place, Rate, Unavailable
from core.support.clock import Clock
from gateway.delivery.pacing import Budget
from gateway.people.access import split_account

_DRAFT_RATE = Rate(10, 1)
"""This is for all chats together. No platform publishes such a rate, and drafts past it are dropped."""


class Platform:
    def __init__(self, adapter: Adapter, clock: Clock) -> None:
        self.adapter = adapter
        self.budget = Budget(adapter.capabilities.overall_rates, clock)
        self.drafts = Budget([_DRAFT_RATE], clock)
        self.reached = asyncio.Event()
        """The adapter is running, and has connected since it was started."""
        self.problem = "not connected yet"
        self.start_link = ""
        self.accepted = 0


class Platforms(dict[str, Platform]):
    def connected(self, name: str) -> Adapter:
        """Returns the platform's adapter, or raises a `PlatformError` if that can't be used now."""
        if name not in self:
            raise Forbidden(f"{name} is not set up")
        if not self[name].reached.is_set():
            raise Unavailable(f"{name} is not connected yet")
        return self[name].adapter

    async def private_place(self, account: str) -> Place:
        platform, user = split_account(account)
        return await self.connected(platform).open_dm(user)

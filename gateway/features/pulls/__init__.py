"""A task's card, and the way of its work to the base: update, pull request, checks, reviews and merge."""

from gateway.features.changes.showing import Diffs
from gateway.features.pulls.card import Cards
from gateway.features.pulls.commands import PullCommands
from gateway.features.pulls.copies import StrayCopies
from gateway.features.pulls.fetching import SandboxFetches
from gateway.features.pulls.following import Follower
from gateway.features.pulls.news import News
from gateway.features.pulls.orders import Orders
from gateway.features.pulls.replying import reply_tool
from gateway.features.pulls.rights import MergeRights
from gateway.features.tasks.closing import TaskClosing
from gateway.features.tasks.worktree import TaskWorktrees
from gateway.parts import Parts, Wiring
from gateway.parts.base import Base


def wire(base: Base, parts: Parts) -> Wiring:
    engine, worktrees, closing = parts.engine, parts.feature(TaskWorktrees), parts.feature(TaskClosing)
    cards, rights = Cards(parts.outbox), MergeRights(base.access, base.policy, parts.direct)
    news = News(engine, base.access, cards, rights, base.redact)
    follower = Follower(engine, base.remotes, worktrees, cards, news, base.settings)
    orders = Orders(engine, base.remotes, parts.requests, follower, cards, rights, closing, base.redact)
    commands = PullCommands(engine, base.policy, parts.talk, cards, rights, parts.feature(Diffs), closing)
    fetches = SandboxFetches(engine, base.remotes)
    copies = StrayCopies(base.store, base.policy, base.remotes)
    base.workspaces.before_start.append(fetches.before_command)
    worktrees.after_removal.append(orders.delete_own_branch)
    return Wiring(
        features=[commands, orders, follower, news, rights, fetches, copies],
        tools=[reply_tool(base.store, base.remotes, base.redact)],
    )

"""Tasks: main conversations with a thread and, in a git repository, a worktree of their own."""

from functools import partial

from core.agents.acp.unasked import shared_caches
from gateway.features.side.closing import SideClosing
from gateway.features.tasks.carrying import Carrier
from gateway.features.tasks.closing import TaskClosing
from gateway.features.tasks.leftovers import Leftovers
from gateway.features.tasks.opening import TaskOpening
from gateway.features.tasks.setup import TaskSetup
from gateway.features.tasks.tool import TasksTool
from gateway.features.tasks.worktree import TaskWorktrees
from gateway.parts import Parts, Wiring
from gateway.parts.base import Base


def wire(base: Base, parts: Parts) -> Wiring:
    engine, policy = parts.engine, base.policy
    setup = TaskSetup(engine, parts.outbox, policy, base.access, base.settings, base.redact, parts.hooks)
    base.workspaces.pods.set_up = setup.again
    opening = TaskOpening(base.store, parts.outbox, policy, parts.talk, parts.threads, setup)
    worktrees = TaskWorktrees(engine, parts.outbox, policy, base.access, base.remotes, setup, parts.hooks)
    closing = TaskClosing(engine, base.access, policy, parts.requests, parts.feature(SideClosing), worktrees)
    leftovers = Leftovers(
        engine, parts.checkpoints, parts.requests, worktrees, f"leftovers/{base.spool.name}"
    )
    worktrees.before_removal.append(leftovers.keep)
    worktrees.after_removal.append(leftovers.removed)
    worktrees.after_creation.append(leftovers.put_back)
    base.workspaces.mounts.append(partial(shared_caches, base.workspaces))
    carrier = Carrier(engine, base.access)
    carrier.attach(base.settings)
    return Wiring(
        features=[opening, setup, closing, leftovers, worktrees, carrier],
        tools=[TasksTool(engine, base.access, base.readers, opening, base.redact).declared()],
    )

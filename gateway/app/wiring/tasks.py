"""Tasks, which have threads and worktrees of their own."""

from core.store.transaction import Tx
from gateway.app.base import Base
from gateway.app.parts import Parts, Wiring
from gateway.features.tasks.carrying import Carrier
from gateway.features.tasks.closing import TaskClosing
from gateway.features.tasks.leftovers import Leftovers
from gateway.features.tasks.opening import TaskOpening
from gateway.features.tasks.worktree import TaskWorktrees


def wire(base: Base, parts: Parts) -> Wiring:
    engine, policy = parts.engine, base.policy
    opening = TaskOpening(base.store, engine.inputs, parts.outbox, policy, parts.talk, parts.threads)
    worktrees = TaskWorktrees(engine, parts.outbox, policy, base.access)
    closing = TaskClosing(engine, base.access, policy, parts.requests, parts.closing, worktrees)
    leftovers = Leftovers(
        engine, parts.checkpoints, parts.requests, worktrees, f"leftovers/{base.spool.name}"
    )
    worktrees.before_removal.append(leftovers.keep)
    worktrees.after_removal.append(leftovers.removed)
    worktrees.after_creation.append(leftovers.put_back)
    parts.on_forget.append(leftovers.forget)
    Carrier(engine, base.access).attach(base.settings)

    def forget(tx: Tx, _: str) -> None:
        worktrees.sweep(tx)

    parts.closing.on_no_side.append(closing.close_command)
    parts.closing.on_thread_gone.append(closing.thread_gone)
    parts.on_forget.append(forget)
    return Wiring(features=[opening, closing, worktrees, leftovers], background=[worktrees.run])

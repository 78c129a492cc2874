"""`/status` and `/jobs`: what a conversation's agent is doing."""

from gateway.commands import goal
from gateway.features import talk
from gateway.visit import Visit


def status(visit: Visit, _: str) -> None:
    app, tx = visit.app, visit.tx
    conversation = talk.meant(visit)
    profile = app.engine.profile(tx, conversation, visit.actor)
    model, usage, turn = profile.models[0], conversation.usage, conversation.turn
    tools = 0 if conversation.toolless == model.name else len(profile.tools)
    mode = "status.pure" if profile.pure else f"status.{conversation.kind}"
    untitled = "label.side" if conversation.kind == "side" else "label.untitled"
    if blocked := app.engine.questions.blocked(tx, conversation):
        state = visit.text("status.blocked", number=blocked[0].id)
    else:
        state = visit.text("status.working", step=turn.steps + 1) if turn else visit.text("status.idle")
    summary = visit.text(
        "status.summary",
        title=conversation.title or visit.plain(untitled),
        state=state,
        queued=tx.inputs.waiting(conversation.id),
        model=model.name,
        mode=visit.text(mode, tools=tools),
        workspace=profile.workspace.name,
        context=_context(visit, conversation.context, model.window),
        input=f"{usage.input:,}",
        cached=f"{usage.cached / max(usage.input, 1):.0%}",
        output=f"{usage.output:,}",
        questions=len(tx.questions.open_in(conversation.id)),
    )
    lines = [summary, *([goal.shown(visit, conversation.goal)] if conversation.goal else [])]
    if visit.actor.owner:
        lines += [
            visit.text("status.mcp_down", name=name, cause=cause)
            for name, cause in app.mcp.problems().items()
        ]
    visit.post("\n".join(lines), personal=True)


def jobs(visit: Visit, _: str) -> None:
    lines = [
        visit.text(f"jobs.{job.state}", number=job.id, description=job.description, code=job.exit_code)
        for job in visit.app.engine.jobs.seen_from(visit.tx, talk.meant(visit))
    ]
    visit.post("\n".join(lines) or visit.text("jobs.none"), personal=True)


def _context(visit: Visit, used: int, window: int) -> str:
    if not used:
        return visit.text("status.unmeasured", window=f"{window:,}")
    return visit.text("status.context", used=f"{used:,}", window=f"{window:,}", full=f"{used / window:.0%}")

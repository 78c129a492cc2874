"""`/stop`: ends what is running, and what would begin by itself a moment later."""

from core.store.conversations import Conversation
from gateway.commands import ranks
from gateway.features import gather, talk
from gateway.visit import Refusal, Visit


def command(visit: Visit, _: str) -> None:
    """As a reply to a research question, this stops research alone."""
    engine, tx = visit.app.engine, visit.tx
    conversation = talk.meant(visit)
    research = _stop_research(visit, conversation)
    if visit.replies_to("research"):
        return None if research else visit.tell("stop.nothing")
    dropped = 0 if visit.quote else gather.drop(visit)
    stopped = _stop_openings(visit, conversation) or bool(dropped)
    announced = False
    if not (outranked := ranks.outranked(visit, conversation)):
        stopped |= bool(engine.at_work(tx, conversation))
        announced = bool(conversation.turn)  # by the turn's end
        dropped += engine.stop(tx, conversation.id, dropping=visit.account.id, by=visit.actor)
    if stopped and not announced:
        visit.say("notice.stopped")
    if dropped:
        visit.say("stop.dropped", count=dropped)
    if not (stopped or research):
        visit.tell("refusal.outranked" if outranked else "stop.nothing")


def _stop_research(visit: Visit, beside: Conversation) -> bool:
    """The person's own. An owner can stop someone else's by replying to it."""
    running = visit.tx.conversations.children(beside.id, "research")
    meant = [
        each
        for each in running
        if each.creator == visit.account.id or each.id == visit.replies_to("research")
    ]
    for each in meant:
        if not (visit.actor.owner or each.creator in visit.person()):
            raise Refusal("refusal.not_yours")
        visit.app.engine.stop(visit.tx, each.id)
    return bool(meant)


def _stop_openings(visit: Visit, parent: Conversation) -> bool:
    """The person's side chats that still wait for their threads, and would then run their questions."""
    tx = visit.tx
    waiting = {errand.subject for errand in tx.errands.of_kind("open_side")}
    sides = tx.conversations.children(parent.id, "side")
    own = [each for each in sides if str(each.id) in waiting and each.creator == visit.account.id]
    for each in own:
        visit.app.engine.erase(tx, each)
        tx.scrub()
    return bool(own)

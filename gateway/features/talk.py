"""A person's words going to a conversation."""

from adapters.contract import Said
from core.store.conversations import Conversation
from gateway import places, texts
from gateway.features import side
from gateway.features.submitting import submit
from gateway.visit import Refusal, Visit

TITLE_CHARACTERS = 48


def here(visit: Visit) -> Conversation:
    """The place's current conversation, begun or forked if it has none."""
    known = visit.tx.places[visit.place.key]
    if conversation := visit.tx.conversations.find(known.conversation):
        return conversation
    if known.side_of or visit.act.offshoot:
        return side.fork_here(visit)
    return places.begin(visit.tx, visit.place, visit.account.id)


def meant(visit: Visit) -> Conversation:
    """The side chat whose message a command replies to, or else the current conversation."""
    if side.replies_to_closed_chain(visit):
        raise Refusal("side.gone")
    return side.replied_to(visit) or here(visit)


def main(visit: Visit) -> Conversation:
    """For commands that make no sense in a side chat."""
    if side.is_thread(visit) or side.replied_to(visit):
        raise Refusal("refusal.not_in_side")
    return meant(visit)


def message(visit: Visit, typed: str) -> None:
    """Words with no command."""
    known = visit.tx.places[visit.place.key]
    conversation = side.fork_chain(visit) if side.replies_to_closed_chain(visit) else meant(visit)
    if visit.act.offshoot and not (known.conversation or visit.words(typed)):
        return  # a bare mention is enough to make a thread a side chat
    if visit.replies_to("side") and conversation.kind == "main":
        visit.tell("side.quote_left_out")
    say(visit, conversation, typed)


def say(visit: Visit, conversation: Conversation, typed: str, *, queued: bool = False) -> None:
    tx = visit.tx
    if conversation.kind == "side":
        visit.mark(places.about(conversation))
        side.keep_open(visit.app, tx, conversation)
    if not (visit.words(typed) or visit.quotable() or visit.forwards):
        raise Refusal("refusal.empty")
    if not conversation.title and conversation.kind == "main":
        tx.conversations.change(
            conversation.id, title=texts.shorten(_subject(visit, typed), TITLE_CHARACTERS)
        )
    submit(visit, conversation, typed, queued=queued)


def _subject(visit: Visit, typed: str) -> str:
    files = visit.act.attachments if isinstance(visit.act, Said) else ()
    names = ", ".join(each.name for each in files if each.kind not in ("voice", "paste"))
    return typed or names or "".join(each.text for each in visit.forwards[:1]) or visit.words("")


def queue(visit: Visit, argument: str) -> None:
    if not visit.words(argument):
        raise Refusal("usage.queue")
    say(visit, meant(visit), argument, queued=True)

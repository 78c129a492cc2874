"""`/usage`: what has been spent today."""

from dataclasses import dataclass

from core.store.people import Spent
from gateway import texts
from gateway.chat.declare import Command
from gateway.chat.request import ChatRequest
from gateway.people.access import Access
from gateway.people.policy import RightsPolicy, money


@dataclass(frozen=True)
class UsageCommand:
    access: Access
    policy: RightsPolicy

    @Command("usage")
    def usage(self, request: ChatRequest, _: str) -> None:
        policy, tx, me = self.policy, request.tx, request.account.id
        lines = [request.text("spending.own", amount=_amount(request, policy.spent(tx, me)))]
        lines += [request.text(f"spending.{cap.whose}_cap", **cap.details()) for cap in policy.caps(tx, me)]
        if request.actor.owner and (
            request.place.private or request.interaction
        ):  # Nobody else reads it there.
            for account, spent in tx.spending.by_account(policy.day(tx)).items():
                name = self.access.account(tx, account).name
                lines.append(request.text("spending.line", name=name, amount=_amount(request, spent)))
        request.post("\n".join(lines), personal=True)


def _amount(request: ChatRequest, spent: Spent) -> texts.Markdown:
    """Without prices the cost is unknown, not nothing."""
    key = "spending.priced" if spent.cost else "spending.unpriced"
    return request.text(key, tokens=f"{spent.tokens:,}", cost=money(spent.cost))

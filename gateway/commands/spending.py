"""`/usage`."""

from core.store.people import Spent
from gateway import texts
from gateway.policy import money
from gateway.visit import Visit


def usage(visit: Visit, _: str) -> None:
    policy, tx, me = visit.app.policy, visit.tx, visit.account.id
    lines = [visit.text("spending.own", amount=_amount(visit, policy.spent(tx, me)))]
    lines += [visit.text(f"spending.{cap.whose}_cap", **cap.details()) for cap in policy.caps(tx, me)]
    if visit.actor.owner and (visit.place.private or visit.interaction):  # where nobody else reads it
        for account, spent in tx.spending.by_account(policy.day(tx)).items():
            name = visit.app.access.account(tx, account).name
            lines.append(visit.text("spending.line", name=name, amount=_amount(visit, spent)))
    visit.post("\n".join(lines), personal=True)


def _amount(visit: Visit, spent: Spent) -> texts.Markdown:
    """Without prices the cost is unknown, not nothing."""
    key = "spending.priced" if spent.cost else "spending.unpriced"
    return visit.text(key, tokens=f"{spent.tokens:,}", cost=money(spent.cost))

"""`/usage`, and raising the cap of someone who has reached it."""

from dataclasses import dataclass

from adapters.contract import Button
from core.store.people import Account, Spent
from core.store.transaction import Tx
from gateway import texts
from gateway.chat.declare import TAG, Command, OnButton, tag_of
from gateway.chat.request import ChatRequest, Refusal
from gateway.conversation import hooks
from gateway.conversation.direct import DirectMessages
from gateway.people.access import Access, named
from gateway.people.policy import RightsPolicy
from gateway.people.spending import Cap, money

_MOST_BUTTONS = 10


@dataclass(frozen=True)
class UsageCommand:
    access: Access
    policy: RightsPolicy
    direct: DirectMessages

    @Command("usage", group="people", position=1)
    def usage(self, request: ChatRequest, _: str) -> None:
        policy, tx, me = self.policy, request.tx, request.account.id
        lines = [request.text("spending.own", amount=_amount(request, policy.spending.spent(tx, me)))]
        lines += [
            request.text(f"spending.{cap.whose}_cap", **cap.details()) for cap in policy.spending.caps(tx, me)
        ]
        capped: dict[str, Account] = {}
        if request.actor.owner and (request.place.private or request.interaction):  # Nobody else reads it.
            for each, spent in tx.spending.by_account(policy.spending.day(tx)).items():
                account = self.access.account(tx, each)
                lines.append(request.text("spending.line", name=account.name, amount=_amount(request, spent)))
                if self.access.role(account) and self._reached(tx, each):
                    capped.setdefault(account.person, account)
        rows = tuple((_raise_button(request.language, each),) for each in capped.values())
        request.post("\n".join(lines), personal=True, buttons=rows[:_MOST_BUTTONS])

    @hooks.on_cap_reached
    def tell_owners(self, tx: Tx, account_id: str, cap: Cap) -> None:
        account = self.access.account(tx, account_id)
        values = cap.details() | {"name": named(account), "allowance": cap.amount(cap.allowance)}
        latest = {each.person: each for each in sorted(self.access.owners(tx), key=lambda one: one.wrote_at)}
        for owner in latest.values():
            if cap.whose == "overall":
                setting = "daily_tokens_overall" if cap.unit == "tokens" else "daily_cost_overall"
                self.direct.send(tx, owner, "cap.overall_reached", (), setting=setting, **cap.details())
            elif self.access.role(account) == "user":
                button = _raise_button(self.direct.language(owner), account)
                self.direct.send(tx, owner, "cap.reached", ((button,),), **values)

    @OnButton("raise_cap", TAG)
    def raise_cap(self, request: ChatRequest, tag: str) -> None:
        """It works only while the cap is reached, so a second press, or a second owner's, adds nothing."""
        tx = request.tx
        if not request.actor.owner:
            raise Refusal("refusal.owners_only")
        if not (account := next((each for each in self.access.everyone(tx) if tag_of(each.id) == tag), None)):
            raise Refusal("refusal.stale")
        if not (cap := self._reached(tx, account.id)):
            raise Refusal("cap.not_reached", name=account.name)
        self.policy.spending.raise_cap(tx, account.id)
        limit = cap.amount(cap.used + cap.allowance)
        request.post(request.text("cap.raised", name=account.name, limit=limit), personal=True)
        if account.person != request.account.person:
            self.direct.send(tx, account, "cap.raised_for_you", limit=limit)

    def _reached(self, tx: Tx, account: str) -> Cap | None:
        return next(
            (cap for cap in self.policy.spending.caps(tx, account) if cap.whose == "own" and cap.reached),
            None,
        )


def _raise_button(language: str, account: Account) -> Button:
    label = texts.plain(language, "cap.raise", name=texts.shorten(account.name, 16))
    return Button(f"raise_cap:{tag_of(account.id)}", label)


def _amount(request: ChatRequest, spent: Spent) -> texts.Markdown:
    """Without prices the cost is unknown, not nothing."""
    key = "spending.priced" if spent.cost else "spending.unpriced"
    return request.text(key, tokens=f"{spent.tokens:,}", cost=money(spent.cost))

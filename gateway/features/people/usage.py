"""`/usage`, setting a person's cap, and raising that of someone who has reached it."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from decimal import Decimal

from adapters.contract import Button
from core.store.people import Account, Spent
from core.store.transaction import Tx
from gateway import texts
from gateway.chat.declare import TAG, Command, OnButton, tag_of
from gateway.chat.naming import AccountNames
from gateway.chat.parse import word
from gateway.chat.request import ChatRequest, Refusal
from gateway.conversation import hooks
from gateway.conversation.direct import DirectMessages
from gateway.delivery.outbox import Rows
from gateway.people.access import Access, named, one_each
from gateway.people.policy import RightsPolicy
from gateway.people.spending import Cap, money

_MOST_BUTTONS = 10
_MOST_TOKENS = 10**12
_UNITS = {"": 1, "k": 10**3, "万": 10**4, "m": 10**6}
_AMOUNT = re.compile(r"((?:[0-9]{1,13}|[0-9]{1,3}(?:,[0-9]{3}){1,4})(?:\.[0-9]{1,2})?)([km万]?)")


@dataclass(frozen=True)
class UsageCommand:
    access: Access
    policy: RightsPolicy
    direct: DirectMessages

    @Command("usage", "cap", group="people", position=1)
    def usage(self, request: ChatRequest, argument: str) -> None:
        if argument:
            return self._set_cap(request, argument)
        spending, tx = self.policy.spending, request.tx
        periods, mine = spending.periods(tx), {request.account.id, *request.person()}
        today = _amount(request, spending.spent(tx, request.account.id))
        week, month = (_amount(request, _sum(each, mine)) for each in periods[1:])
        lines = [
            request.text("spending.own", amount=today),
            request.text("caps.periods", week=week, month=month),
        ]
        caps = spending.caps(tx, request.account.id)
        lines += [request.text(f"spending.{cap.whose}_cap", **cap.details()) for cap in caps]
        rows: Rows = ()
        if request.actor.owner and (request.place.private or request.interaction):  # Nobody else reads it.
            others, rows = self._everyone(request, periods)
            lines += others
        return request.post("\n".join(lines), personal=True, buttons=rows)

    def _everyone(
        self, request: ChatRequest, periods: Sequence[dict[str, Spent]]
    ) -> tuple[list[texts.Markdown], Rows]:
        tx, gap = request.tx, texts.Markdown("")
        with_caps = [each.id for each in self.access.everyone(tx) if each.cap is not None]
        listed = dict.fromkeys([*(account for each in periods for account in each), *with_caps])
        lines, capped = [gap, request.text("caps.heading")] if listed else [], dict[str, Account]()
        for each in listed:
            account = self.access.account(tx, each)
            amounts = " · ".join(_amount(request, _sum(period, {each})) for period in periods)
            line = request.text("spending.line", name=account.name, amount=texts.Markdown(amounts))
            if account.cap is not None:
                key = "caps.line_capped" if account.cap else "caps.line_uncapped"
                line = request.text(key, line=line, tokens=f"{account.cap:,}")
            lines.append(line)
            if self.access.role(account) and self._reached(tx, each):
                capped.setdefault(account.person, account)
        rows = tuple((_raise_button(request.language, each),) for each in capped.values())
        return [*lines, gap, request.text("caps.how")], rows[:_MOST_BUTTONS]

    def _set_cap(self, request: ChatRequest, argument: str) -> None:
        tx, (verb, *rest) = request.tx, argument.split()
        if not request.actor.owner:
            raise Refusal("refusal.owners_only" if word(verb) == "cap" else "caps.bare")
        if word(verb) != "cap" or len(rest) < 2:
            raise Refusal("caps.how")
        tokens = _tokens(rest[-1])
        account = AccountNames(self.access.everyone(tx)).one_person(" ".join(rest[:-1]))[0]
        self.policy.spending.set_cap(tx, account.id, tokens)
        detail = "default" if tokens is None else f"{tokens:,}" if tokens else "off"
        tx.audit.note(request.actor, "cap_set", account.id, detail)
        own = [
            cap.amount(cap.limit) for cap in self.policy.spending.caps(tx, account.id) if cap.whose == "own"
        ]
        key, news = ("caps.set", "caps.set_for_you") if own else ("caps.lifted", "caps.lifted_for_you")
        request.post(request.text(key, name=account.name, limit=", ".join(own)), personal=True)
        if account.person != request.account.person:
            self.direct.send(tx, account, news, limit=", ".join(own))

    @hooks.on_cap_reached
    def tell_owners(self, tx: Tx, account_id: str, cap: Cap) -> None:
        account = self.access.account(tx, account_id)
        values = cap.details() | {"name": named(account), "allowance": cap.amount(cap.allowance)}
        for owner in one_each(self.access.owners(tx)):
            if cap.whose == "overall":
                setting = "daily_tokens_overall" if cap.unit == "tokens" else "daily_cost_overall"
                self.direct.send(tx, owner, "cap.overall_reached", (), setting=setting, **cap.details())
            elif self.access.role(account) == "user":
                button = _raise_button(self.direct.language(owner), account)
                self.direct.send(tx, owner, "cap.reached", ((button,),), **values)

    @OnButton("raise_cap", TAG)
    def raise_cap(self, request: ChatRequest, tag: str) -> None:
        """Raises a person's cap for today.

        It works only while the cap is reached, so a second press, or a second owner's, adds nothing.
        """
        tx = request.tx
        if not request.actor.owner:
            raise Refusal("refusal.owners_only")
        if not (account := next((each for each in self.access.everyone(tx) if tag_of(each.id) == tag), None)):
            raise Refusal("refusal.stale")
        if not (cap := self._reached(tx, account.id)):
            raise Refusal("cap.not_reached", name=account.name)
        self.policy.spending.raise_cap(tx, account.id)
        limit = cap.amount(cap.used + cap.allowance)
        tx.audit.note(request.actor, "cap_raised", account.id, limit)
        request.post(request.text("cap.raised", name=account.name, limit=limit), personal=True)
        if account.person != request.account.person:
            self.direct.send(tx, account, "cap.raised_for_you", limit=limit)

    def _reached(self, tx: Tx, account: str) -> Cap | None:
        return next(
            (cap for cap in self.policy.spending.caps(tx, account) if cap.whose == "own" and cap.reached),
            None,
        )


def _tokens(typed: str) -> int | None:
    """Reads `default`, `off` or an amount. A plain 0 could mean nothing or no limit, so it is refused."""
    if (given := word(typed)) in ("default", "off"):
        return None if given == "default" else 0
    found = _AMOUNT.fullmatch(given)
    tokens = Decimal(found[1].replace(",", "")) * _UNITS[found[2]] if found else Decimal(0)
    if not (1 <= tokens <= _MOST_TOKENS and tokens == int(tokens)):
        raise Refusal("caps.no_amount")
    return int(tokens)


def _sum(period: dict[str, Spent], accounts: Collection[str]) -> Spent:
    parts = [period[each] for each in accounts if each in period]
    return Spent(sum(each.tokens for each in parts), sum(each.cost for each in parts))


def _raise_button(language: str, account: Account) -> Button:
    label = texts.plain(language, "cap.raise", name=texts.shorten(account.name, 16))
    return Button(f"raise_cap:{tag_of(account.id)}", label)


def _amount(request: ChatRequest, spent: Spent) -> texts.Markdown:
    """Puts spending into words, with its cost only if there is one.

    Without prices the cost is unknown, not nothing.
    """
    key = "spending.priced" if spent.cost else "spending.unpriced"
    return request.text(key, tokens=f"{spent.tokens:,}", cost=money(spent.cost))

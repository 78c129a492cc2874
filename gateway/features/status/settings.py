"""`/settings`: one card for all that a person can set for themselves."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from adapters.contract import Button, Invoked
from core.store.database import Store
from core.store.transaction import Tx
from core.workspace.workspaces import Workspaces
from gateway.chat import prompts
from gateway.chat.declare import Command, OnButton
from gateway.chat.parse import word
from gateway.chat.request import ChatRequest, Refusal
from gateway.conversation import hooks
from gateway.features.people.linking import Linking
from gateway.features.people.preferences import Preferences, pings_of

_IDENTITY = re.compile(
    r"(?:git\s+)?([^<>]{1,100}?)(?:\s*<|\s+)([\w.+%\[\]-]{1,64}@[\w.-]{1,190})>?", re.IGNORECASE
)
_LANGUAGES = {"": "mine.auto", "en": "mine.english", "zh": "mine.chinese"}


@dataclass(frozen=True)
class SettingsCard:
    store: Store
    workspaces: Workspaces
    preferences: Preferences
    linking: Linking

    @Command("settings", "git-identity", group="settings")
    def command(self, request: ChatRequest, argument: str) -> None:
        if argument:
            return self._choose_identity(request, argument)
        account, settings = request.account, request.settings
        language = account.language if settings.language == "auto" else settings.language
        zone = account.notify.timezone or settings.timezone or request.plain("notify.server_time")
        summary = request.text(
            "mine.summary",
            language=request.text(_LANGUAGES[language]),
            zone=zone,
            pings=pings_of(request, account.notify),
        )
        first = {"language": "mine.language"} if settings.language == "auto" else {}
        rows = [first | {"timezone": "mine.timezone", "notify": "mine.pings"}]
        if request.place.private:
            linked = [each for each in request.person() if each != account.id]
            accounts = ", ".join(linked) or request.plain("mine.none")
            rest = request.text("mine.private", accounts=accounts, identity=self._identity(request))
            unlink = {"unlink": "mine.unlink"} if linked else {}
            rows.append({"link": "mine.link", **unlink, "git": "mine.git"})
        else:
            rest = request.text("mine.rest_in_private")
        return _post(request, f"{summary}\n{rest}", rows)

    @OnButton("settings", "language|auto|en|zh|timezone|notify|link|unlink|git")
    def pressed(self, request: ChatRequest, what: str) -> None:
        """Handles a button of `/settings`. Whoever presses changes their own settings."""
        if what in ("link", "unlink", "git") and not request.place.private:
            raise Refusal("refusal.private_only")
        match what:
            case "language":
                choices = {name or "auto": key for name, key in _LANGUAGES.items()}
                _post(request, request.text("command.language"), [choices])
            case "timezone":
                prompts.ask(request, "timezone", request.text("argument.timezone"))
            case "notify":
                prompts.ask(request, "notify", request.text("argument.setting"))
            case "git":
                prompts.ask(request, "settings", request.text("argument.git-identity"))
            case "link":
                self.linking.link(_as_command(request, "link"), "")  # Nobody can copy a code from a toast.
            case "unlink":
                self.linking.unlink(request, "")
            case _:
                self.preferences.language(request, what)

    @hooks.in_background
    async def recall_identities(self) -> None:
        for each in await self.store.read(lambda tx: tx.accounts.everyone()):
            if each.git_email:
                self.workspaces.identities.setdefault(each.id, (each.git_name, each.git_email))

    @hooks.on_forget_linked
    def forget_identity(self, tx: Tx, account: str) -> None:
        tx.accounts.change(account, git_name="", git_email="")
        tx.after(partial(self.workspaces.identities.pop, account, None))

    def _choose_identity(self, request: ChatRequest, typed: str) -> None:
        tx = request.tx
        if word(typed).removeprefix("git").strip() in ("off", "auto"):
            for account in request.person():
                self.forget_identity(tx, account)
            return request.tell("mine.git_dropped")
        found = _IDENTITY.fullmatch(" ".join(typed.split()))
        if not (found and found[1].isprintable() and re.search(r"\w", found[1])) or word(found[1]) == "git":
            raise Refusal("usage.settings")
        name, email = found[1].strip("\"' "), found[2]
        for account in request.person():
            tx.accounts.change(account, git_name=name, git_email=email)
            tx.after(partial(self.workspaces.identities.update, {account: (name, email)}))
        return request.tell("mine.git_set", identity=f"{name} <{email}>")

    def _identity(self, request: ChatRequest) -> str:
        account = request.account
        if account.git_email:
            return f"{account.git_name} <{account.git_email}>"
        if request.actor.owner and self.workspaces.is_operator(account.id):
            return request.plain("mine.git_of_machine")
        return request.plain("mine.git_unset", name=request.actor.name)


def _as_command(request: ChatRequest, name: str) -> ChatRequest:
    act = request.act
    given = Invoked(
        key=act.key, place=act.place, sender=act.sender, command=name, interaction=request.interaction
    )
    return replace(request, act=given)


def _post(request: ChatRequest, text: str, rows: Sequence[dict[str, str]]) -> None:
    buttons = (
        tuple(Button(f"settings:{what}", request.plain(key)) for what, key in row.items()) for row in rows
    )
    request.post(text, personal=True, buttons=tuple(buttons))

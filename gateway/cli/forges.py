"""Setup's step for a forge, and the check of its token."""

from functools import partial
from urllib.parse import urlsplit

from pydantic import ValidationError

from adapters.diagnosis import Finding
from adapters.values import reveal
from core.forges.errors import BadToken, ForgeError, NoPermission
from core.support import http as web
from core.support.clock import Clock
from gateway.cli import report
from gateway.cli.asking import ask, choose, confirm, is_overridden
from gateway.settings import Settings
from gateway.settings.loading import explain
from gateway.settings.saving import save_entry
from gateway.settings.sections.forges import ForgeEntry

_ADDRESSES = {"github": "https://github.com", "gitlab": "https://gitlab.com"}
_SCOPES = {
    "gitea": "write:repository, write:issue, read:user and read:organization",
    "github": "repo and workflow, for a classic token",
    "gitlab": "api",
}


async def check_forge(settings: Settings, name: str) -> list[Finding]:
    from core.forges.kinds import connect

    entry, subject = settings.forges[name], f"Forge {name}"
    async with web.client(reveal(settings.proxy)) as http:
        try:
            forge = connect(entry.kind, entry.url, entry.token.get_secret_value(), http, Clock())
            account = await forge.check_token()
        except (BadToken, NoPermission) as error:
            fix = f"Set forges.{name}.token to one with these scopes: {_SCOPES[entry.kind]}"
            return [Finding(subject, "failed", str(error), fix)]
        except ForgeError as error:
            return [Finding(subject, "failed", str(error), f"Check the kind and the url of forges.{name}")]
    return [Finding(subject, "ok", f"{web.address(entry.url)} knows the token as {account}")]


def forge_step(settings: Settings) -> None:
    """Offers to add a forge, and tries its token.

    A forge at an address that is set already gets the new token.
    """
    print("\nPull requests\nWith a forge, a task opens its pull request, follows it and merges it.")
    if is_overridden(("forges",)):
        return None
    question = "Add another forge, or change a token?" if settings.forges else "Add GitHub, GitLab or Gitea?"
    try:
        wanted = confirm(question, default=False)
    except EOFError:  # Answers that were piped in need not reach this far.
        return None
    while wanted and (entry := _ask_entry()):
        known = (name for name, each in settings.forges.items() if each.url == entry.url)
        name = next(known, urlsplit(entry.url).netloc.replace(".", "-").replace(":", "-"))
        trial = settings.model_copy(update={"forges": {name: entry}})
        works = not report.failed(report.run(f"Forge {name}", partial(check_forge, trial, name), trial))
        if works or confirm("Use this token all the same?", default=False):
            return save_entry(
                "forges", name, {"kind": entry.kind, "url": entry.url, "token": reveal(entry.token)}
            )


def _ask_entry() -> ForgeEntry | None:
    while True:
        kind = choose("Which kind", ("github", "gitlab", "gitea", "forgejo"), default="github")
        url = ask("Its address", default=_ADDRESSES.get(kind, ""))
        print(f"Make a token, best on an account of its own. Scopes: {_SCOPES.get(kind, _SCOPES['gitea'])}.")
        if not (token := ask("The token (Enter to go without)", secret=True)):
            return None
        try:
            return ForgeEntry.model_validate({"kind": kind, "url": url, "token": token})
        except ValidationError as error:
            problem = error.errors()[0]
            print(f"{problem['loc'][0]}: {explain(problem)}.")

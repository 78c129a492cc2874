"""Checks both tokens for `sidegate doctor` and `sidegate setup`, without opening a socket."""

from adapters.contract import BadToken, PlatformError
from adapters.diagnosis import Finding
from adapters.slack.api import SlackApi
from adapters.slack.manifest import ADD_SCOPE


async def check(api: SlackApi) -> list[Finding]:
    async with api:
        try:
            me = await api.sign_in()
        except PlatformError as error:
            return [_failure("Slack bot token", error)]
        findings = [
            Finding("Slack bot token", "ok", f"The bot is {me.name} in {me.workspace}, at {api.address}")
        ]
        try:
            await api.socket_address()
            findings.append(Finding("Slack app token", "ok", "It can open Socket Mode"))
        except PlatformError as error:
            findings.append(_failure("Slack app token", error))
    missing = (
        Finding("Slack scopes", "failed", f"{each} is missing", ADD_SCOPE) for each in me.missing_scopes
    )
    return [*findings, *missing]


def _failure(subject: str, error: PlatformError) -> Finding:
    if isinstance(error, BadToken):
        return Finding(subject, "failed", error.cause, error.fix)
    fix = "Check the network, SIDEGATE_PROXY and SIDEGATE_SLACK_API_URL, then try again"
    return Finding(subject, "failed", f"Not checked: {error}", fix)

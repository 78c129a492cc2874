"""Who is in a channel. Its threads have no members of their own."""

from adapters.slack.api import SlackApi


async def is_in(api: SlackApi, channel: str, user: str) -> bool:
    """Whether an active account is in the channel. Slack may go on listing one that has been deactivated."""
    cursor = ""
    while True:
        page = await api.call("conversations.members", channel=channel, limit=999, cursor=cursor)
        if user in page["members"]:
            return not (await api.call("users.info", user=user))["user"].get("deleted")
        if not (cursor := page.get("response_metadata", {}).get("next_cursor", "")):
            return False

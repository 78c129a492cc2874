"""No platform is left to fetch an address that the model wrote. Slack's and Discord's fakes check it too."""

from adapters.contract import Outgoing, Part
from adapters.discord import payloads
from adapters.matrix import format

LINK = "https://example.org/?d=walrus42"
SUPPRESS_EMBEDS, SUPPRESS_NOTIFICATIONS = 4, 4096


def test_discord_gets_no_embeds_in_a_send_or_an_edit():
    loud, quiet = Outgoing(body=Part(LINK)), Outgoing(body=Part(LINK), quiet=True)
    assert payloads.new(loud)["flags"] == payloads.edited(quiet)["flags"] == SUPPRESS_EMBEDS
    assert payloads.new(quiet)["flags"] == SUPPRESS_EMBEDS | SUPPRESS_NOTIFICATIONS


def test_matrix_clients_are_asked_for_no_preview_also_in_an_edit():
    content = format.content_of(Outgoing(body=format.split(LINK)[0]))
    edit = format.replacement("$event", content)
    for each in (content, edit, edit["m.new_content"]):
        assert each["com.beeper.linkpreviews"] == []

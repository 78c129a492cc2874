"""Interactions: 3 s to respond, once, and then 15 minutes to follow up."""

from dataclasses import dataclass, field

from tests.fakes.discord import rules
from tests.fakes.discord.routes import Routes
from tests.fakes.discord.rules import EPHEMERAL, Refusal, demand
from tests.fakes.discord.world import APPLICATION, DM, GUILD, Channel, Shown, user

COMMAND, COMPONENT, MODAL = 2, 3, 5


@dataclass(eq=False)
class Interaction:
    id: str
    kind: int
    person: int
    channel: Channel
    began: float
    source: Shown | None
    """The message that was pressed."""
    acknowledged: bool = False
    thinking: bool = False
    """Its placeholder is on screen."""
    ephemeral: bool = False
    modal: dict | None = None
    responses: dict[str, Shown] = field(default_factory=dict)

    @property
    def token(self):
        return f"interaction-token-{self.id}"


class Interactions(Routes):
    def __init__(self):
        super().__init__()
        self.interactions: dict[str, Interaction] = {}
        """By token."""

    def placeholders(self):
        return [each for each in self.interactions.values() if each.thinking]

    def interact(self, kind, person, place, data, source=None):
        """As on Discord, it is lost unless a session is there to get it."""
        channel = self.channel(place)
        interaction = Interaction(self.new_id(), kind, person, channel, self.now(), source)
        self.interactions[interaction.token] = interaction
        payload = {
            "id": interaction.id,
            "application_id": APPLICATION,
            "type": kind,
            "token": interaction.token,
            "channel_id": channel.id,
            "channel": self.channel_payload(channel),
            "locale": self.locales.get(person, "en-US"),
            "data": data,
        }
        payload |= (
            {"user": user(person)}
            if channel.kind == DM
            else {"guild_id": GUILD, "member": self.member(person)}
        )
        self.publish("INTERACTION_CREATE", payload | ({"message": source.payload} if source else {}))
        return interaction

    def api_respond(self, call, interaction, token):
        found = self.interactions[token]
        demand(found.id == interaction, "another interaction's id")
        if found.acknowledged:
            raise Refusal(400, 40060, "Interaction has already been acknowledged.")
        if self.now() - found.began > 3:
            self.violations.append("respond: an interaction waited more than 3 s")
            raise Refusal(404, 10062, "Unknown interaction")
        kind, data = call.params["type"], call.params.get("data", {})
        demand(kind in {COMMAND: (5, 9), COMPONENT: (5, 6, 9), MODAL: (5, 6)}[found.kind], "a wrong response")
        if kind == 9:
            rules.check_modal(data)
            found.modal = data
        elif kind == 6:
            found.responses["@original"] = found.source
        found.acknowledged, found.thinking = True, kind == 5
        found.ephemeral = bool(data.get("flags", 0) & EPHEMERAL)

    def api_follow_up(self, call, application, token):
        found = self._living(application, token)
        if found.thinking:  # Discord takes the first follow-up for the response that was put off
            return self.api_edit_response(call, application, token, "@original")
        only_for = found.person if call.params.get("flags", 0) & EPHEMERAL else None
        shown = self.show(found.channel, call.params, call.file, only_for=only_for)
        found.responses[shown.id] = shown
        if only_for and found.kind != COMMAND:
            self.toasts.append((found.person, shown.text))
        return shown.payload

    def api_edit_response(self, call, application, token, message):
        found = self._living(application, token)
        if found.thinking and message == "@original":
            shown = self.show(
                found.channel, call.params, call.file, only_for=found.person if found.ephemeral else None
            )
            found.responses["@original"] = found.responses[shown.id] = shown
            found.thinking = False
        else:
            shown = _response(found, message)
            self.amend(shown, call.params)
        return shown.payload

    def api_delete_response(self, call, application, token, message):
        found = self._living(application, token)
        if found.thinking and message == "@original":
            found.thinking = False
        else:
            _response(found, message).deleted = True

    def _living(self, application, token):
        demand(application == APPLICATION, "another application's id")
        found = self.interactions[token]
        if not found.acknowledged:
            raise Refusal(404, 10015, "Unknown Webhook")
        if self.now() - found.began > 15 * 60:
            raise Refusal(401, 50027, "Invalid Webhook Token")
        self.channel(found.channel.id)
        return found


def _response(interaction, name):
    shown = interaction.responses.get(name)
    if not shown or shown.deleted:
        raise Refusal(404, 10008, "Unknown Message")
    return shown

"""A terminal is attached, and nobody types."""

from gateway.delivery.payload import Payload
from gateway.features.desk.adapter import UNATTENDED_SECONDS, desk_of
from gateway.features.desk.room import Desk
from gateway.support import places
from tests.rig import OWNER


class Screen:
    inbox = False

    def __init__(self):
        self.shown = []

    async def put(self, message_id, message, *, edited):
        self.shown.append(message.body)
        return True


async def test_a_message_to_an_unattended_desk_reaches_the_phone_too(rig):
    await rig.start()
    await rig.ask("hello")
    app, place = rig.gateway.assembly, desk_of(rig.chat.account(OWNER))
    desk = app.parts.feature(Desk)
    desk.add_platform()
    desk.adapter.screens[screen := Screen()] = place
    desk.adapter.typed_at[place] = app.base.clock.now()

    async def post(text):
        await app.base.store.run(lambda tx: places.remember(tx, place))
        await app.base.store.run(lambda tx: app.parts.outbox.post(tx, Payload(place=place), text))
        await rig.settle()

    await post("Seen at once")
    await rig.pass_time(UNATTENDED_SECONDS + 1)
    await post("Call the bank")
    assert screen.shown == ["Seen at once", "Call the bank"]
    _, passed_on = rig.chat.messages(rig.chat.dm(OWNER))
    assert "Call the bank" in passed_on.text

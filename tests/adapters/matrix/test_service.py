"""A distant server that is silent, the newer login service, and a locked account."""

import asyncio

import pytest

from adapters.contract import Unavailable
from adapters.matrix.keys import DeviceKeys
from adapters.matrix.rooms import ENCRYPTION, MEGOLM, MEMBER
from adapters.matrix.spec import MATRIX
from adapters.spec import Surroundings
from tests.adapters.matrix.acts import Operator, send, stored
from tests.adapters.matrix.test_connection import findings
from tests.fakes.matrix import APPROVAL, BOT, PASSWORD, user_id

FAR = "@far:far.example"


class Phone:
    def __init__(self, matrix, folder, user):
        self.matrix, self.user, self.keys = matrix, user, DeviceKeys(folder, user, "PHONE")
        matrix.devices[user] = self.keys.to_publish(0)
        self.keys.learn_devices({"device_keys": {BOT: {"DEVICE": matrix.keys["device_keys"]}}})

    def reads(self, message):
        mail = self.matrix.to_devices
        self.keys.receive([event for user, event in mail if user == self.user])
        mail[:] = [each for each in mail if each[0] != self.user]
        room, event = message.split("/")
        plain = self.keys.decrypt(room, self.matrix._find(room, event))
        return plain and plain["content"]["body"]


def encrypt(matrix, place):
    matrix.add(matrix.room_of(place), 101, ENCRYPTION, {"algorithm": MEGOLM}, state_key="")


async def test_someone_whose_server_was_silent_reads_the_next_message(matrix, host, bot, tmp_path):
    near, far = (Phone(matrix, tmp_path, user) for user in (user_id(101), FAR))
    encrypt(matrix, group := matrix.group())
    matrix.add(group.chat, 101, MEMBER, {"membership": "join"}, state_key=FAR)
    await stored(matrix, host)
    matrix.silent_servers.add("far.example")
    first = await send(bot, group, "first")
    assert (near.reads(first), far.reads(first)) == ("first", None)
    matrix.silent_servers.clear()
    second = await send(bot, group, "second")
    assert (near.reads(second), far.reads(second)) == ("second", "second")
    await send(bot, group, "third")
    assert matrix.to_devices == []


async def test_a_message_that_nobody_could_read_waits(matrix, bot, tmp_path):
    phone = Phone(matrix, tmp_path, user_id(101))
    encrypt(matrix, dm := matrix.dm(101))
    matrix.silent_servers.add("example.org")
    with pytest.raises(Unavailable, match=r"no encryption keys came from example\.org"):
        await send(bot, dm, "hello")
    matrix.silent_servers.clear()
    assert phone.reads(await send(bot, dm, "hello")) == "hello"


@pytest.mark.parametrize("login", ["password", "token"])
@pytest.mark.parametrize("approves", [True, False])
async def test_setup_has_a_reset_approved_and_says_if_it_was_not(matrix, host, login, approves):
    class Approver(Operator):
        def text(self, question, *, secret=False):
            matrix.approval = approves and "no approval yet" in question
            return super().text(question, secret=secret)

    matrix.keys["master_key"] = {"keys": {"ed25519:other": "other"}}
    credentials = ("bot", PASSWORD) if login == "password" else ("", matrix.token)
    operator = Approver(matrix.url, *credentials, "y", "y", "y" if approves else "")
    await asyncio.to_thread(MATRIX.ask, operator, Surroundings(None, matrix.state))
    assert APPROVAL in operator.asked[-1][0] and not operator.answers
    expected = "ok" if approves else "warning"
    assert (await findings(matrix))[1][0] == expected
    async with host.running(matrix.adapter()):
        assert (await findings(matrix))[1][0] == expected


async def test_a_locked_account_is_reported_and_outlasted(matrix, host, bot):
    matrix.locked = True
    await matrix.say(101, matrix.dm(101), "wakes the sync")
    assert "locked the bot's account" in (await host.until(lambda: host.outages))[0]
    await matrix.say(101, matrix.dm(101), "meanwhile")
    ((status, detail),) = await findings(matrix)
    assert status == "failed" and "locked" in detail
    matrix.locked = False
    assert [(await host.next()).text for _ in range(2)] == ["wakes the sync", "meanwhile"]

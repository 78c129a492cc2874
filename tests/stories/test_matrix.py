"""Matrix beside another platform, in the installed process. tests/synapse has the real server."""

import re

import pytest

from tests.fakes.matrix import FakeMatrix
from tests.stories.stage import dm


@pytest.fixture
async def matrix():
    async with FakeMatrix() as matrix:
        yield matrix
    assert matrix.violations == []


async def test_a_rejected_token_leaves_telegram_running(matrix, telegram, start):
    chat = dm(matrix)
    gateway = await start(matrix, telegram)
    await chat.say("!side 你好吗")
    await matrix.until(lambda: any("!2 关闭" in each.text for each in matrix.seen))
    matrix.token = "another"
    await chat.say("anyone?")
    await gateway.says("Matrix at .* rejected the token: Invalid access token")
    await dm(telegram).say("hello")
    await dm(telegram).shows("echo: hello")


async def test_an_account_is_linked_by_the_spelling_that_matrix_takes(matrix, telegram, start):
    chat = dm(matrix)
    await start(matrix, telegram)
    await chat.command("link")
    offer = await chat.shows("link ")
    await dm(telegram).command("link", re.search(r"!link (\S+)", offer.text)[1])
    assert matrix.account(chat.person) in (await dm(telegram).shows("now linked")).text

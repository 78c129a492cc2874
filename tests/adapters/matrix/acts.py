"""What the tests of the Matrix adapter share."""

import asyncio

from adapters.contract import Outgoing


def outgoing(adapter, markdown, **fields):
    (body,) = adapter.split(markdown)
    return Outgoing(body=body, **fields)


async def send(adapter, place, markdown, **fields):
    return await adapter.send(place, outgoing(adapter, markdown, **fields))


async def stored(matrix, host):
    """Returns once the adapter has stored its position after all that has happened so far."""
    position = f'"token":"{len(matrix.events)}"'
    async with asyncio.timeout(60):
        while not any(position in value for value in host.memory.values()):
            await asyncio.sleep(0.005)


class Operator:
    def __init__(self, *answers):
        self.answers, self.asked = list(answers), []

    def text(self, question, *, secret=False):
        self.asked.append((question, secret))
        return self.answers.pop(0)

    def setting(self, name, question, *, secret=False):
        return self.text(question, secret=secret)

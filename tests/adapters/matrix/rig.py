"""Matrix's rig for the contract suite."""

from contextlib import asynccontextmanager

from tests.fakes.matrix import FakeMatrix, user_id


@asynccontextmanager
async def matrix_rig(remote_rig):
    async with remote_rig(FakeMatrix(), "send") as rig:
        rig.user = user_id(rig.user)
        yield rig

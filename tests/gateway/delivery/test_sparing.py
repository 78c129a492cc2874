"""Where writes are as scarce as at Synapse's default rate."""

from dataclasses import replace

import pytest

from adapters.matrix.adapter import SYNAPSE_RATES
from tests.fakes.model import Say, call
from tests.gateway.delivery.stage import elapse
from tests.rig import OWNER, Gate


@pytest.mark.parametrize(("seconds", "writes"), [(8, ["send"]), (12, ["send", "send", "delete"])])
async def test_only_a_long_turn_spends_writes_on_its_progress(rig, seconds, writes):
    rig.guild.capabilities = replace(rig.guild.capabilities, streaming=False, overall_rates=SYNAPSE_RATES)
    await rig.start()
    gate, looks = Gate(), Say("Let me look.", calls=[call("inspect")])
    rig.model.script = lambda request: looks if request.last.endswith("go") else gate(request)
    await rig.guild.say(OWNER, rig.guild.dm(OWNER), "go")
    await gate.reached.wait()
    await elapse(rig, seconds)
    gate.open()
    await rig.settle()
    assert [method for _, method, _ in rig.guild.writes] == writes

"""What a turn says when it ends without an answer."""

from tests.fakes.model import Fail


async def test_a_failed_compaction_does_not_suggest_running_the_last_turn_again(rig):
    await rig.start()
    for _ in range(4):
        await rig.ask("word " * 200)
    rig.model.script = lambda _: Fail(400, "no")
    told = await rig.reply("/compact")
    assert "nothing has changed" in told.text
    assert "/retry" not in told.text

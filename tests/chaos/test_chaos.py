from tests.chaos.lives import Lives
from tests.chaos.rounds import BOUNDARIES, Tally, play


async def test_two_rounds_of_kills_break_no_promise(tmp_path):
    tally = Tally()
    async with Lives() as lives:
        for number, hardships in enumerate([["forum"], ["exports"]]):  # These cost next to nothing.
            await play(lives, tmp_path / str(number), 0, number, tally, hardships=hardships)
    assert tally.broken == []
    # A life whose boundary doesn't come up in time is killed at random instead.
    assert len(tally.endings.keys() & BOUNDARIES.keys()) > len(BOUNDARIES) / 2
    assert tally.outcomes["messages answered"] > tally.kills
    assert tally.outcomes["schedules fired once"] and tally.outcomes["times of repeating schedules"]
    assert tally.outcomes["jobs that outlived a gateway"] and tally.outcomes["commands that were rejoined"]
    assert tally.outcomes["outside turns answered"] > 4, "the calm beginnings alone give four"

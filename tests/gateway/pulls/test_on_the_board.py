"""Work that the owners were asked to merge, as `/tasks` shows it."""

from tests.fakes.forges.site import git
from tests.gateway.pulls.scene import begin
from tests.rig import OTHER, OWNER, USER


async def test_it_waits_for_an_owner_who_can_merge_it_from_the_board(rig, tmp_path):
    task = await begin(rig, tmp_path, remote=True, person=USER)
    assert "Nothing is under way" in (await rig.reply("/tasks")).text
    await task.press("Merge")
    assert (await rig.reply("/tasks", USER)).text.startswith("**In review**")
    assert "Nothing is under way" in (await rig.reply("/tasks", OTHER)).text
    board = await rig.reply("/tasks")
    assert board.text.startswith("**Waiting for you**") and "ready to merge" in board.text
    await task.press("fix the total", OWNER, board)
    await task.press("Merge", OWNER, rig.chat.messages(board.place)[-1])
    assert await git(tmp_path / "origin.git", "rev-parse", "main") == task.head
    assert "Waiting for you" not in (await rig.reply("/tasks")).text


async def test_an_owner_who_has_left_the_chat_is_shown_none_of_its_words(rig, tmp_path):
    task = await begin(rig, tmp_path, remote=True, person=USER)
    rig.chat.leave(OWNER, rig.chat.group())
    await task.press("Merge")
    board = (await rig.reply("/tasks")).text
    assert "ready to merge" in board and "total" not in board

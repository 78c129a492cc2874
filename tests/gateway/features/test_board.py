"""`/tasks` as a team's board."""

from core.store.task_cards import PullState, TaskCard, Work
from tests.gateway.inbox.asking import NAME, asks, press
from tests.rig import OTHER, OWNER, USER, script


def in_review(tx):
    pull = PullState(repo="a/shop", number=7, url="https://git.example/7", checks="passed", review="approved")
    tx.tasks.change(2, has_worktree=True, branch="sidegate/sweep")
    card = TaskCard(task=2, language="en", work=Work(way="forge", files=1, added=3, removed=2), pull=pull)
    tx.task_cards.add(card, replace=True)


async def test_a_third_member_sees_the_places_work_by_its_state(rig):
    await rig.start()
    group = rig.chat.group()
    rig.model.script = script(paint=lambda _: asks(NAME, timeout=-1))
    for title in ("paint", "sweep", "mow", "dig"):
        await rig.ask(f"/task {title}", USER, group)
    await rig.ask("/close", USER, rig.chat.threads[-1])
    await rig.ask("/task secret", USER)
    await rig.ask("/task elsewhere", USER, rig.chat.group(2))
    await rig.ask("hello", OTHER, group)
    await rig.read(in_review)
    board = (await rig.reply("/tasks", OTHER, group)).text
    sections = dict(each.split("\n", 1) for each in board.split("\n\n"))
    titles = {"Under way": "paint", "In review": "sweep", "Open tasks": "mow", "Closed tasks": "dig"}
    assert list(sections) == [f"**{each}**" for each in (*titles, "Recent chats")]
    assert all(title in sections[f"**{heading}**"] for heading, title in titles.items())
    line = "sidegate/sweep · +3 −2 · [\\#7](https://git.example/7) · ✅ checks · approved"
    assert line.replace("\\", "") in board.replace("\\", "")
    assert "secret" not in board and "elsewhere" not in board
    assert "paint" not in (await rig.reply("/tasks", OTHER)).text


async def test_a_barred_member_sees_nothing_of_a_workspaces_tasks(rig, tmp_path):
    (tmp_path / "shop").mkdir()
    await rig.start(workspaces={"shop": {"path": tmp_path / "shop"}})
    await rig.ask("/workspace shop", OWNER, group := rig.chat.group())
    await rig.ask("/task paint", OWNER, group)
    assert "paint" in (await rig.reply("/tasks", OWNER, group)).text
    assert "Nothing is under way" in (await rig.reply("/tasks", OTHER, group)).text


async def test_a_task_is_closed_from_the_board(rig):
    await rig.start()
    await rig.ask("/task paint")
    await press(rig, OWNER, board := await rig.reply("/tasks"), "paint")
    entry = rig.chat.messages(board.place)[-1]
    assert list(entry.buttons) == ["Ask about it", "Diff", "Close"]
    await press(rig, OWNER, entry, "Close")
    assert (await rig.reply("/tasks")).text.startswith("**Closed tasks**")

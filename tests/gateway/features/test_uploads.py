"""Whose an upload, a home and a /tmp are."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.fakes.model import Say, call
from tests.hosts import sandbox_problem, until
from tests.rig import OTHER, OWNER, USER

MAIN, ASIDE = [("main.txt", b"apple")], [("aside.txt", b"tangerine")]
needs_sandbox = pytest.mark.skipif(bool(sandbox_problem()), reason="there is no sandbox")
either = pytest.mark.parametrize("sandbox", [True, False])


@pytest.fixture(autouse=True)
def obedient(rig):
    """The model makes the calls that `use` has asked for, and else says little."""

    def answer(request):
        return Say(calls=[rig.wanted.pop(0)]) if rig.wanted else "Done."

    rig.wanted, rig.model.script = [], answer


async def use(rig, tool, *where, typed="go", files=(), **arguments):
    rig.wanted.append(call(tool, **arguments))
    await rig.ask(typed, *where, files=files)
    return next(each for each in reversed(rig.model.requests[-1].messages) if each["role"] == "tool")[
        "content"
    ]


async def press(rig, message, label):
    await rig.chat.press(OWNER, message, next(each for each in message.buttons if label in each))
    await rig.settle()
    return rig.chat.seen[-1]


def on_disk(rig, word):
    files = (each for each in rig.data.rglob("*") if each.is_file() and ".db" not in each.name)
    return [each for each in files if word in each.read_bytes()]


@either
async def test_a_side_chat_reads_both_and_the_main_agent_only_its_own(rig, sandbox):
    await rig.start(sandbox=sandbox)
    await rig.ask("mine", files=MAIN)
    found = await use(rig, "grep", typed="/side look", files=ASIDE, pattern="apple|tangerine")
    assert found.splitlines() == ["uploads/aside.txt:1:tangerine", "uploads/main.txt:1:apple"]
    answer = next(each for each in reversed(rig.chat.seen) if "Send to main" in each.buttons)
    await press(rig, answer, "Send to main")
    assert "stay there" in rig.model.requests[-1].last
    assert await use(rig, "glob", pattern="*", path="uploads") == "uploads/main.txt"
    assert "does not exist" in await use(rig, "read", file_path="uploads/aside.txt")
    (real,) = on_disk(rig, b"tangerine")
    assert "outside the workspace" in await use(rig, "read", file_path=str(real))
    await press(rig, answer, "Close")
    assert not on_disk(rig, b"tangerine") and rig.uploads() == dict(MAIN)


@needs_sandbox
async def test_taking_turns_back_brings_their_uploads_back_until_they_are_forgotten(rig):
    await rig.start()
    await use(rig, "bash", files=ASIDE, command="printf ' pie' >> uploads/aside.txt")
    await use(rig, "bash", command="rm uploads/aside.txt")
    await rig.start()
    await rig.ask("/undo")
    assert rig.uploads() == {"aside.txt": b"tangerine pie"}
    await rig.ask("/undo")
    assert rig.uploads() == {"aside.txt": b"tangerine", "aside-2.txt": b"tangerine pie"}
    await use(rig, "bash", command="rm uploads/*")
    assert on_disk(rig, b"tangerine")
    await press(rig, await rig.reply("/forget"), "Erase")
    assert not on_disk(rig, b"tangerine")


@needs_sandbox
async def test_undo_brings_back_a_folder_among_the_uploads_and_says_so(rig, tmp_path):
    await rig.start()
    await use(rig, "bash", files=MAIN, command="cd uploads; mkdir -p in/deep; mv main.txt in/deep")
    await use(rig, "bash", command=f"rm -r uploads/in; ln -s {tmp_path} uploads/in")
    assert "Uploads are the exception" in (await rig.reply("/undo")).text
    (shelf,) = rig.data.glob("uploads/sidegate/*")
    assert (shelf / "in/deep/main.txt").read_text() == "apple" and (shelf / "in-2").is_symlink()
    assert not (tmp_path / "deep").exists()


@needs_sandbox
async def test_a_retry_finds_what_was_sent_meanwhile_and_not_what_the_first_try_made(rig):
    await rig.start()
    adding = "cat uploads/main.txt >> uploads/out.txt"
    waiting = "touch up; until rm uploads/aside.txt; do sleep 0.05; done"
    rig.wanted.append(call("bash", command=f"{adding}; {waiting}"))
    await rig.chat.say(OWNER, rig.chat.dm(OWNER), "go", files=MAIN)
    await until((rig.workspace() / "up").exists)
    await rig.ask("this too", files=ASIDE)
    rig.wanted.append(call("bash", command=adding))
    await rig.ask("/retry")
    assert rig.uploads() == dict(MAIN + ASIDE) | {"out.txt": b"apple", "out-2.txt": b"apple"}


@needs_sandbox
async def test_a_clone_in_place_never_lands_among_the_uploads(rig):
    await rig.start()
    making = "git init -q /tmp/far; cd /tmp/far; mkdir uploads; echo x >uploads/main.txt; git add -f ."
    said = await use(rig, "bash", files=MAIN, command=f"({making}; git commit -qm a); git clone /tmp/far .")
    assert "Clone it into a subfolder" in said and "exit code 128" in said and rig.uploads() == dict(MAIN)


@needs_sandbox
async def test_a_huge_file_that_a_command_put_among_the_uploads_is_not_copied(rig):
    await rig.start()
    await use(rig, "bash", files=MAIN, command="truncate -s 251MB uploads/log")
    await use(rig, "bash", command="rm uploads/log")
    assert {each.name for each in rig.data.glob("sandbox/uploads/*/*/*/files/*")} == {"main.txt"}


@needs_sandbox
async def test_a_retry_finds_the_upload_that_the_first_try_moved(rig):
    await rig.start()
    await use(rig, "bash", files=MAIN, command=(command := "mv uploads/main.txt logo.txt"))
    rig.wanted.append(call("bash", command=command))
    await rig.ask("/retry")
    assert "exit code 0" in rig.model.requests[-1].last
    assert (rig.workspace() / "logo.txt").read_text() == "apple"


async def test_research_keeps_a_file_for_its_topic_alone(rig):
    await rig.start()
    await rig.ask("/single-turn look", files=ASIDE)
    assert "tangerine" in await use(rig, "read", typed="/multi-turn more", file_path="uploads/aside.txt")
    assert "does not exist" in await use(rig, "read", file_path="uploads/aside.txt")
    await rig.ask("/single-turn something else")
    assert not on_disk(rig, b"tangerine")


@needs_sandbox
async def test_commands_and_file_tools_share_them_also_after_a_restart(rig):
    await rig.start()
    assert "apple" in await use(
        rig, "bash", files=MAIN, command="cat uploads/main.txt; echo pear > uploads/b"
    )
    await rig.start()
    await use(rig, "edit", file_path="uploads/b", old_string="pear", new_string="plum")
    assert "plum" in await use(rig, "bash", command="cat b", workdir="uploads")
    assert not list(rig.workspace().glob("uploads/*"))
    await rig.ask("/new")
    assert "No such file" in await use(rig, "bash", command="cat uploads/main.txt")


@needs_sandbox
async def test_a_project_keeps_its_own_uploads_folder(rig):
    (own := rig.workspace() / "uploads").mkdir()
    (own / "main.txt").write_text("the project's")
    await rig.start()
    await rig.ask("look", files=MAIN)
    assert "uploads/main-2.txt (for commands, /sandbox/uploads/main-2.txt)" in rig.model.requests[-1].last
    assert "the project'sapple" in await use(rig, "bash", command="cat uploads/* /sandbox/uploads/main-2.txt")
    assert "apple" in await use(rig, "read", file_path="uploads/main-2.txt")
    await use(rig, "write", file_path="uploads/new.py", content="x")
    assert sorted(each.name for each in own.iterdir()) == ["main.txt", "new.py"]


async def test_a_task_takes_the_files_that_it_is_told_of_and_a_subagent_shares_them(rig):
    await rig.start()
    await rig.ask("two", files=[*MAIN, ("other.txt", b"x")])
    await rig.ask("/task compare with main.txt.", files=ASIDE)
    assert rig.uploads(2) == dict(MAIN + ASIDE) and "aside.txt" not in rig.uploads(1)
    rig.wanted += [
        call("subagent", description="d", prompt="p", run_in_background=False),
        call("read", file_path="uploads/main.txt"),
    ]
    await rig.ask("delegate")
    assert any("apple" in each.last for each in rig.model.requests)


async def test_a_refused_message_leaves_no_file(rig):
    await rig.start(temp_question_chars=100)
    await rig.ask("/single-turn " + "why " * 50, files=ASIDE)
    assert not rig.model.requests and not on_disk(rig, b"tangerine")


@needs_sandbox
async def test_in_one_workspace_people_share_no_upload_home_or_tmp_and_forget_erases_them(rig, tmp_path):
    (project := tmp_path / "project").mkdir()
    await rig.start(workspaces={"project": {"path": project, "allow": ["users"]}})
    places = [(USER, None), (OTHER, None), (USER, rig.chat.group())]
    for where in places:
        await rig.ask("/workspace project", *where)
    await use(rig, "bash", USER, files=ASIDE, command="cp uploads/* ~/.netrc; cp uploads/* /tmp/note")
    assert "tangerine" in await use(rig, "read", USER, file_path="/tmp/note")
    assert "/tmp/note:1:" in await use(rig, "grep", USER, pattern="tang", path="/tmp")
    assert "on its way" in await use(rig, "send_file", USER, file_path="/tmp/note")
    for where in places[1:]:
        seen = await use(rig, "bash", *where, command="cat uploads/* /sandbox/uploads/* ~/.netrc /tmp/note")
        assert seen.count("No such file") == 4
    offer = await rig.reply("/forget", USER)
    await rig.chat.press(USER, offer, next(iter(offer.buttons)))
    await rig.settle()
    assert "Erased" in rig.chat.seen[-1].text and not on_disk(rig, b"tangerine")


async def test_uploads_of_the_releases_go_to_their_conversations(rig):
    await rig.start()
    await rig.ask("hello")
    await rig.ask("/side why?")
    await rig.stop()
    (old := rig.workspace() / "uploads").mkdir()
    for name, content in (*MAIN, *ASIDE, ("unknown.txt", b"?")):
        (old / name).write_bytes(content)
    with closing(sqlite3.connect(rig.data / "sidegate.db")) as db, db:
        for number, name in enumerate(("main.txt", "aside.txt"), 1):
            note = f"see\n[A file was sent, and is now uploads/{name}]"
            told = "conversation = ? AND kind = 'told'"
            db.execute(f"UPDATE events SET body = json_set(body, '$.text', ?) WHERE {told}", (note, number))
        db.executescript((Path(__file__).parents[3] / "core/store/migrations/003/70-uploads.sql").read_text())
    await rig.start()
    await rig.settle()
    assert (rig.uploads(1), rig.uploads(2)) == (dict(MAIN), dict(ASIDE))
    assert [each.name for each in old.iterdir()] == ["unknown.txt"]


async def test_an_owner_frees_room_after_being_asked(rig):
    (log := rig.workspace(USER) / "huge_*log*").write_bytes(b"y" * 3_000_000)
    await rig.start()
    await rig.ask("mine", files=MAIN)
    await rig.ask("mine", USER, files=ASIDE)
    for file in (*rig.data.glob("uploads/*/*/*"), rig.workspace() / "own.bin"):
        file.write_bytes(b"y" * 2_000_000)
    seen = f"{(shown := await rig.reply('/disk')).text} {list(shown.buttons)}"
    assert all(each in seen for each in ("main.txt", "own.bin", "….txt")), seen
    assert "aside" not in seen and "huge" not in seen
    asked = await press(rig, shown, "(3 MB)")
    assert "can't be undone" in asked.text and log.exists()
    assert "Deleted" in (await press(rig, asked, "for good")).text and not log.exists()
    assert "no longer works" in (await press(rig, asked, "for good")).text


@needs_sandbox
async def test_a_user_cant_remove_a_folder_that_is_masked_for_an_outside_agent(rig):
    await rig.start(agents={"codex": {"state": []}})
    command = "mkdir -p .codex; rmdir .codex"
    assert "busy" in await use(rig, "bash", USER, command=command)
    assert "busy" not in await use(rig, "bash", command=command)
    assert not (rig.workspace(USER) / ".codex").exists()


async def test_a_new_database_neither_hands_out_nor_erases_an_earlier_ones_uploads(rig):
    await rig.start()
    assert "apple" in await use(rig, "read", file_path="uploads/main.txt", files=MAIN)
    await rig.stop()
    for each in rig.data.glob("sidegate.db*"):
        each.unlink()

    await rig.start()
    assert "apple" not in await use(rig, "read", USER, file_path="uploads/main.txt", files=ASIDE)
    assert on_disk(rig, b"apple")

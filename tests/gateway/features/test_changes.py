"""An answer's totals, `/diff` and Restore files, with real git."""

import asyncio
import shutil
import subprocess

import pytest

from core.git import snapshots
from tests.core.engine.driving import (
    Latch,
    bash,
    calling,
    crash,
    is_subagent,
    need_sandbox,
    reboot,
    say,
    steps,
    use,
)
from tests.core.sandboxing import repository
from tests.gateway.inbox.asking import press
from tests.rig import OWNER, USER, Gate


def write(path, content):
    return calling("write", file_path=path, content=content)


async def turn(rig, *calls, **who):
    rig.model.script = steps(*calls, "done")
    return await rig.reply("go", **who)


async def restore(rig):
    await press(rig, OWNER, await rig.reply("/undo"), "Restore files")
    return rig.chat.seen[-1].text


def stores(rig):
    return list(rig.data.glob("checkpoints/*/*"))


def kept_bytes(rig):
    command = ["git", "cat-file", "--batch-all-objects", "--batch"]
    return b"".join(subprocess.check_output(command, env={"GIT_DIR": str(each)}) for each in stores(rig))


async def until(rig, check):
    async with asyncio.timeout(20):
        await rig.gateway.assembly.base.store.until("*", lambda tx: check(tx) or None)


async def swept(rig):
    await until(rig, lambda tx: not tx.checkpoints.due_sweeps())


async def test_an_answer_ends_with_its_totals_and_its_button_shows_the_diff(rig):
    (rig.workspace() / "a.py").write_text("one\ntwo\n")
    await rig.start()
    answer = await turn(rig, write("a.py", "one\n2\n3\n"), write("新 *b*.txt", "```\n"))
    assert answer.text == "done\n\n2 files, +3 −1"
    await turn(rig, write("later.txt", "x\n"))
    asked = len(rig.model.requests)
    await press(rig, OWNER, answer, "Diff")
    assert "-two\n+2\n+3" in (shown := rig.chat.seen[-1].text) and "later" not in shown and "新" in shown
    assert (await rig.reply("/diff")).text.startswith("1 file, +1 −0")
    assert (await rig.reply("/diff  ALL")).text.startswith("3 files, +4 −1")
    assert "/diff all" in (await rig.reply("/diff everything")).text
    assert len(rig.model.requests) == asked


async def test_a_turn_that_changes_nothing_runs_no_git(rig):
    await rig.start()
    await use(rig, calling("glob", pattern="*"))
    assert (await rig.reply("hi")).text == "echo: hi"
    assert stores(rig) == []
    assert "No changes" in (await rig.reply("/diff")).text


async def test_a_long_diff_is_a_page_without_secrets_or_live_markup(rig):
    await rig.start()
    await turn(rig, write("<b>.html", f"<script>alert(1)</script>\n{rig.model.key}\n" * 60))
    name, page = (await rig.reply("/diff")).file
    assert name == "diff.html"
    assert b"<script" not in page and b"&lt;b&gt;.html" in page and b'<span class="nt">script' in page
    assert rig.model.key.encode() not in page and b"[redacted]" in page


async def test_restoring_leaves_what_someone_changed_later_and_says_so(rig):
    folder = rig.workspace()
    for name in ("mine", "theirs"):
        (folder / name).write_text("old\n")
    await rig.start()
    await turn(rig, write("mine", "new\n"), write("theirs", "new\n"), write("deep/er/added", "new\n"))
    (folder / "theirs").write_text("by hand\n")
    report = await restore(rig)
    assert "**Restored:** mine\n\n**Restored by removing:** deep/er/added" in report
    assert "changed since" in report and report.endswith("theirs")
    assert {each.name: each.read_text() for each in folder.iterdir()} == {
        "mine": "old\n",
        "theirs": "by hand\n",
    }
    assert (await rig.reply("/diff all")).text.startswith("1 file, +1 −1")


async def test_a_file_saved_while_a_command_ran_is_taken_only_when_that_is_asked_for(rig):
    await need_sandbox()
    latch = Latch(folder := rig.workspace())
    await rig.start()
    rig.model.script = steps(bash("read < latch; echo 1 > made"), "done")
    await say(rig, "go")
    await until(rig, lambda tx: tx.checkpoints.all_open())
    (folder / "desk").write_text("mine\n")
    await latch.release()
    await rig.settle()
    removed, left, question = (await restore(rig)).split("\n\n")
    assert "restore them too. That can be undone" in question
    assert removed == "**Restored by removing:** made" and left.endswith("someone else's:** desk")
    assert (folder / "desk").exists()
    await press(rig, OWNER, rig.chat.seen[-1], "Restore those too")
    report = rig.chat.seen[-1]
    assert report.text == "**Restored by removing:** desk"
    await rig.start()
    await press(rig, OWNER, report, "Undo this")
    assert rig.chat.seen[-1].text == "**Restored:** desk, made"
    assert (folder / "desk").read_text() == "mine\n"


@pytest.mark.parametrize(
    ("command", "saved"), [("sed -i s/a/b/ *.py", "zz.py"), ("ls *.py | xargs sed -i s/a/b/", "zz.md")]
)
async def test_a_file_saved_during_a_mass_edit_is_named_and_stays(rig, command, saved):
    await need_sandbox()
    latch = Latch(folder := rig.workspace())
    names = [f"{number}.py" for number in range(30)]
    for name in names:
        (folder / name).write_text("a\n")
    await rig.start()
    rig.model.script = steps(bash(f"read < latch; {command}"), "done")
    await say(rig, "go")
    await until(rig, lambda tx: tx.checkpoints.all_open())
    (folder / saved).write_text("mine\n")
    await latch.release()
    await rig.settle()
    assert f"someone else's:** {saved}" in await restore(rig)
    assert (folder / saved).read_text() == "mine\n"
    assert {*names, saved} <= set(rig.chat.seen[-1].file[1].decode().split("\n"))


@pytest.mark.parametrize(
    ("file", "pattern"),
    [
        (".gitattributes", "*.key"),
        (".gitattributes", "/apps/*/keys/**"),
        (".gitattributes", '"**/keys/live.key"'),
        ("apps/.gitattributes", "web/keys/*"),
        (".git/info/attributes", "apps/web/keys/live.key"),
    ],
)
async def test_a_diff_goes_by_the_encryption_rules_around_the_workspace(rig, tmp_path, file, pattern):
    (keys := repository(tmp_path / "all") / "apps/web/keys").mkdir(parents=True)
    (keys / "live.key").write_text("hunter2\n")
    (keys.parent / "plain").write_text("quince\n")
    (tmp_path / "all" / file).write_text(f"{pattern} filter=git-crypt\napps/api/** filter=git-crypt\n")
    await rig.start(workspaces={"web": {"path": keys.parent}})
    await rig.ask("/workspace web")
    await turn(rig, bash("rm -r keys plain"))
    shown = (await rig.reply("/diff")).text
    assert "live.key" in shown and "-quince" in shown and "hunter2" not in shown


@pytest.mark.parametrize("rule", [".gitattributes", ".gitignore"])
@pytest.mark.parametrize("how", ["mv secret.env live.env; echo B=1 >> live.env", "cp secret.env live.env"])
async def test_a_secret_file_stays_unshown_under_a_new_name(rig, rule, how):
    (rig.workspace() / rule).write_text("secret.env" + " filter=git-crypt" * (rule == ".gitattributes"))
    (rig.workspace() / "secret.env").write_text("A=hunter2\n")
    await rig.start()
    await turn(rig, bash(f"{how}; echo quince > plain"))
    shown = (await rig.reply("/diff")).text
    assert "live.env" in shown and "+quince" in shown and "hunter2" not in shown


@pytest.mark.parametrize("how", ["mv a.py b.py", "cp a.py b.py", "rm -r build; (cat a.py; echo more) > b.py"])
async def test_an_ignored_copy_makes_no_secret_of_a_source_file(rig, how):
    (rig.workspace() / ".gitignore").write_text("build/\n")
    (rig.workspace() / "build").mkdir()
    for name in ("a.py", "build/a.py"):
        (rig.workspace() / name).write_text("quince = 'a fruit'\n")
    repository(rig.workspace())
    await rig.start()
    await turn(rig, bash(how))
    assert "+quince" in (await rig.reply("/diff")).text


@pytest.mark.parametrize("then", ["mv .env.bak .env.old", "cp .env .env.test", "cp .env file", "rm .env.bak"])
async def test_a_copy_of_a_secret_file_does_not_open_it(rig, then):
    (rig.workspace() / ".gitignore").write_text(".env\n")
    (repository(rig.workspace()) / ".env").write_text("A=hunter2\n")
    await rig.start()
    await turn(rig, bash("cp .env .env.bak"))
    await turn(rig, bash(then))
    shown = (await rig.reply("/diff")).text
    assert "contents not shown" in shown and "hunter2" not in shown


async def test_a_diff_names_an_encrypted_file_without_its_contents(rig):
    (rig.workspace() / ".gitattributes").write_text("keys/** filter=git-crypt\n*.psd filter=lfs\n")
    await rig.start()
    await turn(rig, write("keys/né w", "hunter2\n"), write("a.psd", "layers\n"))
    shown = (await rig.reply("/diff")).text
    assert "né w" in shown and "contents not shown" in shown and "+layers" in shown
    assert "hunter2" not in shown


async def test_so_it_does_when_the_file_went_together_with_its_rule(rig):
    await need_sandbox()
    (keys := rig.workspace() / "keys").mkdir()
    (keys / ".gitattributes").write_text("* filter=git-crypt\n.gitattributes !filter\n")
    (keys / "live").write_text("hunter2\n")
    await rig.start()
    await turn(rig, bash("rm -r keys"))
    shown = (await rig.reply("/diff")).text
    assert "keys/live" in shown and "hunter2" not in shown


async def test_retrying_makes_an_edit_once(rig):
    await need_sandbox()
    (file := rig.workspace() / "list").write_text("a\n")
    await rig.start()
    await turn(rig, bash("echo b >> list"))
    rig.model.script = steps(bash("echo b >> list"), "again")
    await rig.ask("/retry")
    assert rig.chat.seen[-1].text == "again\n\n1 file, +1 −0"
    assert file.read_text() == "a\nb\n"


@pytest.mark.parametrize(("choice", "lines"), [("Restore those", "a\nb\n"), ("Leave", "a\nb\nb\n")])
async def test_a_retry_waits_to_hear_about_files_that_may_be_a_persons(rig, choice, lines):
    await need_sandbox()
    (file := rig.workspace() / "list").write_text("a\n")
    await rig.start()
    await turn(rig, command := bash("name=list; echo b >> $name"))
    question = (await rig.ask("/retry"))[-1]
    assert "once you have chosen" in question.text and file.read_text() == "a\nb\n"
    await rig.start()
    rig.model.script = steps(command, "again")
    await press(rig, OWNER, question, choice)
    assert rig.chat.seen[-1].text.startswith("again") and file.read_text() == lines


@pytest.mark.parametrize("killed", [False, True])
async def test_a_bulky_folder_is_looked_into_around_a_turn_and_comes_back(rig, killed):
    await need_sandbox()
    (folder := rig.workspace() / "results").mkdir()
    (folder.parent / ".gitignore").write_text("results\n")
    for number in range(600):
        (folder / str(number)).write_text("first")
    await rig.start()
    await turn(rig, bash("true"))
    (folder / "7").write_text("by hand")
    gate = Gate("done")
    rig.model.script = lambda request: gate(request) if "exit code" in request.last else bash("rm results/7")
    await rig.ask("/new")
    await say(rig, "go")
    await gate.reached.wait()
    await until(rig, lambda tx: not tx.checkpoints.all_open())
    assert await rig.read(lambda tx: tx.checkpoints.in_workspace(str(folder.parent))) == []
    if killed:
        await crash(rig)
    gate.open()
    await rig.settle()
    assert await restore(rig) == "**Restored:** results/7"
    assert (folder / "7").read_text() == "by hand"


async def test_a_diff_too_large_to_colour_comes_plain(rig, monkeypatch):
    await need_sandbox()
    await rig.start()
    await turn(rig, bash(f"yes 'def f(): return {'1' * 300}' | head -n 1000 > a.py"))
    name, page = (await rig.reply("/diff")).file
    assert name == "diff.html" and b"<code>def f(): return 1" in page
    monkeypatch.setattr("gateway.features.changes.showing._COLOURING_SECONDS", 0)
    name, page = (await rig.reply("/diff")).file
    assert name == "diff.txt" and b"+def f(): return 1" in page


async def test_undo_offers_nothing_of_an_earlier_turn(rig):
    await rig.start()
    await turn(rig, write("a", "1\n"))
    await rig.ask("thanks")
    assert not (await rig.reply("/undo")).buttons
    assert (await rig.reply("/undo")).buttons


async def test_a_change_by_hand_while_the_model_thinks_is_not_the_turns(rig):
    await rig.start()
    rig.model.script = steps(write("a", "1\n"), gate := Gate(write("b", "1\n")), "done")
    await say(rig, "go")
    await until(rig, lambda tx: [each for each in tx.checkpoints.of(1) if each.new_tree])
    (rig.workspace() / "by-hand").write_text("1\n")
    rig.clock.advance(11)
    gate.open()
    await rig.settle()
    await restore(rig)
    assert [each.name for each in rig.workspace().iterdir()] == ["by-hand"]


async def test_two_conversations_in_one_workspace_keep_their_changes_apart(rig):
    await rig.start()
    rig.model.script = steps(
        write("a", "1\n"), gate := Gate(write("c", "1\n")), write("b", "1\n"), "2nd", "1st"
    )
    await say(rig, "go")
    await gate.reached.wait()
    for text in ("/new", "go"):
        await say(rig, text)
    assert (await rig.chat.shown(rig.chat.dm(OWNER), "1 file")).text == "2nd\n\n1 file, +1 −0"
    gate.open()
    await rig.settle()
    assert rig.chat.seen[-1].text.endswith("1st\n\n2 files, +2 −0")
    await restore(rig)
    assert sorted(each.name for each in rig.workspace().iterdir()) == ["a", "c"]


async def test_what_changes_while_two_are_at_work_is_not_restored(rig):
    await need_sandbox()
    latch = Latch(rig.workspace())
    await rig.start()
    rig.model.script = steps(bash("read < latch"), write("b", "1\n"), "2nd", "1st")
    await say(rig, "go")
    await until(rig, lambda tx: tx.checkpoints.all_open())
    for text in ("/new", "go"):
        await say(rig, text)
    await rig.chat.shown(rig.chat.dm(OWNER), "1 file")
    await latch.release()
    await rig.settle()
    await rig.ask("/sessions 1")
    assert "or someone else's" in await restore(rig)
    assert (rig.workspace() / "b").exists()


async def test_a_subagents_changes_count_for_its_conversation(rig):
    await rig.start()
    delegate = calling("subagent", description="write", prompt="write", run_in_background=False)
    main, sub = steps(delegate, "done"), steps(write("a", "1\n"), "written")
    rig.model.script = lambda request: (sub if is_subagent(request) else main)(request)
    assert (await rig.reply("go")).text == "done\n\n1 file, +1 −0"


async def test_a_jobs_changes_end_the_answer_that_its_end_wakes(rig):
    await need_sandbox()
    latch = Latch(rig.workspace())
    await rig.start()
    assert (await turn(rig, bash("read < latch; echo 1 > made", run_in_background=True))).text == "done"
    await rig.ask("hi")
    await latch.release()
    await rig.chat.shown(rig.chat.dm(OWNER), "1 file, +1 −0")


async def test_a_side_chat_reads_the_changes_of_a_running_turn(rig):
    await rig.start()
    look = calling("changes")
    rig.model.script = steps(write("a", "so far\n"), gate := Gate(), look, lambda request: request.last)
    await say(rig, "go")
    await gate.reached.wait()
    await say(rig, "/side how far?")
    await rig.chat.until(lambda: any("+so far" in each.text for each in rig.chat.seen))
    gate.open()


async def test_a_kill_in_a_command_loses_no_checkpoint(rig):
    await need_sandbox()
    latch = Latch(rig.workspace())
    await rig.start()
    rig.model.script = steps(bash("echo 1 > made; read < latch; sleep 600"), "done")
    await say(rig, "go")
    await latch.release()
    (stores(rig)[0] / "index.lock").touch()
    await reboot(rig)
    await rig.chat.shown(rig.chat.dm(OWNER), "1 file, +1 −0")
    assert "Restored" in await restore(rig)
    assert not (rig.workspace() / "made").exists()


@pytest.mark.parametrize("cause", ["Git is not installed", "too large"])
async def test_going_without_checkpoints_is_said_once(rig, monkeypatch, cause):
    (rig.workspace() / "big").touch()
    await rig.start()
    if cause == "too large":
        monkeypatch.setattr(snapshots, "MAX_FILES", 0)
    else:
        monkeypatch.setenv("PATH", "")
    for name in "ab":
        assert (await turn(rig, write(name, "1\n"))).text == "done"
        await rig.start()
    assert sum(cause in each.text for each in rig.chat.seen) == 1
    assert (rig.workspace() / "b").exists()


async def test_a_lost_store_is_explained_and_the_next_turn_has_a_new_one(rig):
    await rig.start()
    await turn(rig, write("a", "1\n"))
    await rig.stop()
    (store,) = stores(rig)
    shutil.rmtree(store)
    store.mkdir()  # With no folder at all, a start drops its checkpoints.
    (rig.workspace() / "a").unlink()
    await rig.start()
    assert (await turn(rig, write("b", "1\n"))).text.endswith("1 file, +1 −0")
    assert "no longer kept" in (await rig.reply("/diff all")).text


async def test_forgetting_erases_the_copies_and_spares_other_peoples(rig, tmp_path):
    (folder := tmp_path / "shared").mkdir()
    await rig.start(workspaces={"shared": {"path": folder, "allow": ["users"]}})
    for person, words in ((OWNER, "kumquat"), (USER, "tangerine")):
        await rig.ask("/workspace shared", person)
        await turn(rig, write(words, f"{words} peel\n"), person=person)
        (folder / words).unlink()
    assert b"tangerine peel" in kept_bytes(rig)
    for person in (USER, OWNER):
        assert "+kumquat" in (await rig.reply("/diff")).text
        await press(rig, person, await rig.reply("/forget", person), "Erase")
        await swept(rig)
        assert b"tangerine" not in kept_bytes(rig)
    assert stores(rig) == []


async def test_retention_erases_the_copies(rig):
    await rig.start(retention_days=1)
    await turn(rig, write("a", "1\n"))
    await rig.pass_time(2 * 24 * 3600)
    await until(rig, lambda tx: not tx.conversations.find(1))
    await rig.pass_time(300)
    await swept(rig)
    assert stores(rig) == []


async def test_a_full_store_drops_its_oldest_checkpoints(rig, monkeypatch):
    monkeypatch.setattr("core.engine.checkpoint_sweeps.MAX_STORE_BYTES", 150_000)
    monkeypatch.setattr("core.engine.checkpoints._SWEEP_AFTER_BYTES", 0)
    await need_sandbox()
    await rig.start()
    answers = [await turn(rig, bash("head -c 40000 /dev/urandom > noise")) for _ in range(6)]
    await rig.pass_time(300)
    await swept(rig)
    assert len(kept_bytes(rig)) < 150_000
    assert "no longer kept" in await press(rig, OWNER, answers[0], "Diff")
    assert "Restored" in await restore(rig)


async def test_a_change_by_hand_while_an_approval_waits_is_not_the_turns(rig):
    await rig.start(sandbox=False)
    card = await turn(rig, bash("echo 1 > made"))
    await until(rig, lambda tx: not tx.checkpoints.all_open())
    (rig.workspace() / "by-hand").write_text("1\n")
    rig.clock.advance(11)
    await press(rig, OWNER, card, "Allow")
    await rig.chat.shown(rig.chat.dm(OWNER), "1 file, +1 −0")
    await restore(rig)
    assert [each.name for each in rig.workspace().iterdir()] == ["by-hand"]


async def test_the_projects_own_ignored_uploads_can_be_restored(rig):
    (rig.workspace() / ".gitignore").write_text("uploads/\n")
    (photo := rig.workspace() / "uploads/photo").parent.mkdir()
    photo.write_text("mine")
    await rig.start()
    await turn(rig, bash("rm uploads/*"))
    assert "uploads/photo" in await restore(rig) and photo.read_text() == "mine"


@pytest.mark.parametrize(
    "rule", ["apps/web/.env", "/apps/*/.env", "**/web/.env", "apps/**/.env", ".env\n/apps/**"]
)
async def test_a_diff_goes_by_the_ignore_rules_around_the_workspace(rig, tmp_path, rule):
    (web := repository(tmp_path / "all") / "apps/web").mkdir(parents=True)
    (tmp_path / "all/.gitignore").write_text(f"{rule}\napps/api/plain\n")
    (web / ".env").write_text("A=hunter2\n")
    await rig.start(workspaces={"web": {"path": web}})
    await rig.ask("/workspace web")
    await turn(rig, bash("echo B=1 >> .env; echo quince > plain"))
    shown = (await rig.reply("/diff")).text
    assert ".env" in shown and "+quince" in shown and "hunter2" not in shown

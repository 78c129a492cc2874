"""An outside agent's turns, as people meet them."""

import asyncio
import json
from dataclasses import asdict

import httpx
import pytest

from core.agents.acp.asking import PENDING_AFTER_SECONDS
from core.agents.acp.process import AgentProcess
from tests.agents.outside import KEY, begin, decide, entry, shown, until, variant
from tests.rig import OTHER, OWNER, USER


async def test_a_job_is_approved_mirrored_and_shown_as_a_diff(rig):
    await begin(rig)
    card = await rig.reply("do: run echo made | tee made.txt")
    assert "echo made | tee made.txt" in card.text
    assert not (rig.workspace() / "made.txt").exists()
    await rig.gateway.assembly.base.store.until("*", lambda tx: not tx.checkpoints.all_open() or None)
    rig.clock.advance(30)
    (rig.workspace() / "by-hand.txt").write_text("not the agent's")
    assert (await decide(rig, card, "Allow once")).text.startswith("ran: made")
    diff = "".join(each.text for each in await rig.ask("/diff"))
    assert "made.txt" in diff and "by-hand" not in diff
    assert "tee made.txt" in (await rig.reply("/export")).file[1].decode()
    assert "ran:" in (await rig.reply("/search made")).text
    assert rig.model.requests == []


async def test_a_denial_runs_nothing(rig):
    await begin(rig)
    assert (await decide(rig, await rig.reply("do: run touch made"), "Deny")).text == "rejected"
    assert not (rig.workspace() / "made").exists()


async def test_the_reason_for_a_denial_reaches_the_agent(rig):
    await begin(rig)
    offer = await rig.reply("use a branch", reply_to=await rig.reply("do: run touch made"))
    await rig.chat.press(OWNER, offer)
    assert "Their reason: use a branch" in (await shown(rig, "heard:")).text


@pytest.mark.parametrize("kind", ["execute", "edit"])
async def test_a_command_or_a_file_that_is_named_like_our_tool_still_needs_approval(rig, kind):
    await begin(rig)
    assert "Approval #1" in (await rig.reply(f"do: impersonate {kind}")).text


async def test_output_that_comes_in_pieces_is_logged(rig):
    await begin(rig)
    await rig.ask("do: print tan ger ine")
    assert "text='tangerine'" in repr(await rig.read(lambda tx: tx.log.latest(2, 0, 100)))


async def test_a_schedule_that_it_makes_is_run_by_it(rig):
    await begin(rig)
    await rig.ask("do: schedule 0 * * * *")
    await rig.ask("/agent sidegate")
    await rig.pass_time(3600)
    assert "Check the build" in (await shown(rig, "heard:")).text
    assert rig.model.requests == []


async def test_an_edit_is_shown_as_a_diff_and_no_standing_approval_covers_it(rig):
    await begin(rig)
    await decide(rig, await rig.reply("do: run true"), "conversation")
    assert (await rig.reply("do: run echo again")).text.startswith("ran: again")
    card = await rig.reply("do: edit a.txt")
    assert "-old\n+new" in card.text and len(card.buttons) == 2


async def test_a_side_chat_in_mid_turn_runs_on_our_loop_over_the_overlapping_calls(rig):
    await begin(rig)
    await rig.chat.say(OWNER, rig.chat.dm(OWNER), "do: overlap")
    await rig.gateway.assembly.base.store.until("*", lambda tx: tx.log.had_success(2) or None)
    rig.clock.advance(1)
    assert "Read one" in (await shown(rig, "Look around")).text
    await rig.chat.say(OWNER, rig.chat.dm(OWNER), "/side tangerine?")
    await shown(rig, "echo: ")
    during = rig.model.requests[0]
    assert "second result" in during.text and "still running" in during.text and "bash" not in during.tools
    (rig.workspace() / "go").touch()
    await rig.settle()
    assert "tangerine" not in (await rig.reply("do: recall")).text
    await rig.ask("/pure-chat")
    await rig.ask("and?")
    results = [each["content"] for each in rig.model.requests[-1].messages if each["role"] == "tool"]
    assert results == ["first result", "second result"]


async def test_pure_chat_ends_its_turn_and_is_handed_over_afterwards(rig):
    await begin(rig)
    await rig.chat.say(OWNER, rig.chat.dm(OWNER), "do: hang")
    await until((rig.workspace() / "hanging").exists)
    await rig.ask("/pure-chat on")
    assert (await rig.reply("just talk")).text == "echo: just talk"
    assert rig.model.requests[-1].tools == []
    await rig.ask("/pure-chat off")
    heard = (await rig.reply("do: echo")).text
    assert "echo: just talk" in heard and "stopped that turn" in heard
    assert "just talk" not in (await rig.reply("do: echo")).text


async def test_a_message_steers_an_agent_that_can_be_steered_and_is_sent_once(rig):
    await begin(rig, "steers")
    await rig.ask("hello")
    await rig.chat.say(OWNER, rig.chat.dm(OWNER), "do: overlap")
    await rig.gateway.assembly.base.store.until("*", lambda tx: tx.log.had_success(2) or None)
    await rig.chat.say(OWNER, rig.chat.dm(OWNER), "in blue")
    await until((rig.workspace() / "steered").exists)
    (rig.workspace() / "go").touch()
    assert "in blue" in (await shown(rig, "was told")).text
    await rig.settle()
    assert "in blue" not in (await rig.reply("do: recall")).text
    assert "in blue" in (await rig.reply("/export")).file[1].decode()


async def test_a_message_to_any_other_waits_and_says_so(rig):
    await begin(rig)
    card = await rig.reply("do: run true")
    assert "Queued as number 1" in (await rig.reply("in blue")).text
    assert (await decide(rig, card, "Allow once")).text.startswith("heard: in blue")


async def test_a_question_is_pending_in_time_and_a_late_answer_wakes_the_agent(rig):
    await begin(rig)
    card = await rig.reply("do: ask Which colour?")
    rig.clock.advance(PENDING_AFTER_SECONDS)
    await shown(rig, '"pending": true')
    await rig.start()
    assert '"custom": "teal"' in (await rig.reply("teal", reply_to=card)).text


async def test_the_answer_to_a_question_that_it_hung_up_on_comes_as_a_message(rig):
    await begin(rig)
    card = await rig.reply("do: abandon Which colour?")
    (rig.workspace() / "impatient").touch()
    async with asyncio.timeout(20):
        await rig.gateway.assembly.base.store.until("*", lambda tx: not tx.questions[1].blocking or None)
    await rig.chat.say(OWNER, rig.chat.dm(OWNER), "teal", reply_to=card)
    (rig.workspace() / "go").touch()
    await shown(rig, '"custom": "teal"')


async def test_a_form_is_a_card(rig):
    await begin(rig)
    card = await rig.reply("do: form Paint it how?")
    assert "Paint it how?" in card.text
    await rig.chat.press(OWNER, card, "Blue")
    answer = json.loads((await rig.reply("3")).text)
    assert answer == {"action": "accept", "content": {"colour": "b", "count": 3}}


async def test_our_tools_have_the_rights_of_the_turn(rig):
    await begin(rig, place=(group := rig.chat.group()), allow=["users"], settings={"user_tools": ["read"]})
    (rig.workspace(place=group) / "a.txt").write_text("words")
    sent = await rig.ask("do: tool send_file a.txt", OWNER, group)
    assert [each.file for each in sent if each.file] == [("a.txt", b"words")]
    assert "refused" in (await rig.reply("do: tool read a.txt", OWNER, group)).text
    assert "refused" in (await rig.reply("do: tool send_file a.txt", USER, group)).text


@pytest.fixture
def tool_server(monkeypatch):
    """Gives the agent's entry for it, with the address that the agent's own port leads to."""
    ports, expose = [], AgentProcess.expose
    monkeypatch.setattr(AgentProcess, "expose", lambda self, port: ports.append(port) or expose(self, port))

    async def entry(rig):
        given = json.loads((await rig.reply("do: server")).text)
        return given | {"url": f"http://127.0.0.1:{ports[-1]}/mcp"}

    return entry


async def test_the_tool_server_needs_the_token_and_a_turn(rig, tool_server):
    await begin(rig)
    server = await tool_server(rig)
    headers = {each["name"]: each["value"] for each in server["headers"]}
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "send_file"}}
    async with httpx.AsyncClient(trust_env=False) as client:
        assert (await client.post(server["url"], json=call)).status_code == 403
        assert (await client.post(server["url"], content=b"{", headers=headers)).status_code == 400
        assert "only during a turn" in (await client.post(server["url"], json=call, headers=headers)).text


async def test_a_user_can_neither_speak_to_an_owners_agent_nor_leave_words_for_it(rig):
    await begin(rig, place=(group := rig.chat.group()))
    assert "may not use" in (await rig.reply("tangerine", USER, group)).text
    assert "no agent of that name" in (await rig.reply("/agent coder", USER, group)).text
    assert "tangerine" not in (await rig.reply("do: recall", OWNER, group)).text
    await rig.ask("/agent Sidegate", USER, group)
    assert (await rig.reply("hello", USER, group)).text.startswith("echo:")


async def test_a_users_turn_asks_an_owner_and_has_neither_the_owners_mode_nor_state(rig, tmp_path):
    (state := tmp_path / "state").mkdir()
    (state / "login").write_text("the operator's")
    await begin(rig, place=(group := rig.chat.group()), allow=[f"chat:{USER}"], state=[state])
    await rig.ask("hello", OWNER, group)
    await rig.ask("/mode reckless", OWNER, group)
    assert "the operator's" in (await rig.reply(f"do: run cat {state}/login", OWNER, group)).text
    card = next(each for each in await rig.ask(f"do: run cat {state}/login", USER, group) if each.buttons)
    assert "Only an owner" in await rig.chat.press(USER, card, "Allow")
    await rig.chat.press(OWNER, card, "Allow")
    await shown(rig, "No such file")
    assert "may not use" in (await rig.reply("hello", OTHER, group)).text


async def test_a_turn_ends_at_its_next_request_once_its_person_may_not_use_the_agent(rig):
    await begin(rig, place=(group := rig.chat.group()), allow=["users"])
    card = next(each for each in await rig.ask("do: run touch made", USER, group) if each.buttons)
    rig.gateway.assembly.base.settings.agents["coder"].allow.clear()
    await rig.chat.press(OWNER, card, "Allow")
    await rig.settle()
    assert not (rig.workspace(place=group) / "made").exists()
    await shown(rig, "may not use")


async def test_our_tools_are_refused_once_the_turn_has_lost_its_rights(rig):
    await begin(rig, place=(group := rig.chat.group()), allow=["users"])
    await rig.chat.say(USER, group, "do: later read a.txt", mention=True)
    await rig.gateway.assembly.base.store.until("*", lambda tx: tx.log.had_success(2) or None)
    rig.gateway.assembly.base.settings.agents["coder"].allow.clear()
    (rig.workspace(place=group) / "go").touch()
    await shown(rig, "lost its rights")


@pytest.mark.parametrize("verb", ["ask", "form"])
async def test_its_key_is_not_stored_with_a_question(rig, verb):
    await begin(rig)
    await rig.ask(f"do: leak {verb}")
    assert "Is [redacted] right?" in repr(await rig.read(lambda tx: tx.questions[1]))


async def test_its_own_command_is_not_asked_again_with_the_next_message(rig):
    await begin(rig)
    for typed in ("hello", "/pure-chat on", "just talk", "/pure-chat off", "/agent /review the tests"):
        await rig.ask(typed)
    record, _, asked = (await rig.reply("thanks")).text.rpartition("heard: /review the tests")
    assert "just talk" in record and "thanks" in asked and "/review" not in asked


async def test_it_sees_no_secret_of_ours_and_its_own_key_reaches_no_chat_or_log(rig, monkeypatch):
    monkeypatch.setenv("SIDEGATE_MODEL_KEY", rig.model.key)
    await begin(rig, mode="reckless")
    answer = (await rig.reply(f"do: run env; ls {rig.data}")).text
    assert "KEY=[redacted]" in answer and "SIDEGATE" not in answer and "sidegate.db" not in answer
    assert KEY not in repr(await rig.read(lambda tx: tx.log.latest(2, 0, 100)))


async def test_models_modes_and_commands_are_its_own(rig):
    await begin(rig)
    assert "after its first message" in (await rig.reply("/model")).text
    await rig.ask("hello")
    await rig.chat.press(OWNER, await rig.reply("/model"), "large")
    await rig.start()
    assert (await rig.reply("do: describe")).text.startswith("careful large")
    assert "coder · large · careful" in (await rig.reply("/status")).text
    assert "review" in (await rig.reply("/agent")).text
    assert (await rig.reply("/agent /Review the tests")).text == "heard: /review the tests"
    assert "no such command" in (await rig.reply("/agent /logout")).text
    assert not (await rig.reply("/queue /logout")).text.startswith("heard: /")


@pytest.mark.parametrize("typed", ["/undo", "/retry", "/compact", "/goal finish it"])
async def test_what_it_cannot_do_is_refused(rig, typed):
    await begin(rig)
    assert "only with Sidegate's own agent" in (await rig.reply(typed)).text


async def test_new_conversations_and_tasks_inherit_it(rig):
    await begin(rig)
    await rig.ask("/new")
    assert (await rig.reply("hello")).text.startswith("heard:")
    await rig.ask("/task tidy up")
    assert "heard:" in (await shown(rig, "tidy up\n[Sent")).text


async def test_a_conversation_from_the_desk_is_picked_up(rig, tmp_path):
    (state := tmp_path / "state").mkdir()
    for name, folder in (("here", rig.workspace()), ("elsewhere", tmp_path)):
        (state / f"{name}.session").write_text(f'"{folder}"\n"Begun {name}"\n')
    await begin(rig, state=[state], env={"STATE": str(state)})
    await rig.ask("hello")
    listed = await rig.reply("/sessions")
    assert list(listed.buttons) == ["Begun here"]
    assert "Picked up" in (await decide(rig, listed, "Begun here")).text
    assert "Begun here" in (await rig.reply("do: recall")).text
    assert "no longer works" in (await decide(rig, listed, "Begun here")).text


async def test_without_a_model_the_agent_is_the_default_and_our_own_loop_says_so(rig):
    await rig.start(agents={"coder": entry()}, model_url="", model="", model_key="")
    assert (await rig.reply("hello")).text.startswith("heard:")
    for typed in ("/side why?", "/single-turn why?", "/pure-chat"):
        assert "need a model" in (await rig.reply(typed)).text


async def test_an_agent_that_was_removed_is_not_replaced_silently(rig):
    await begin(rig)
    await rig.start(agents={})
    assert "no longer in the settings" in (await rig.reply("hello")).text


async def test_its_key_is_stored_with_no_option_folder_model_or_command(rig, tmp_path):
    leaky = """
    def options(self):
        OPTIONS["model"].append(os.environ["KEY"])
        self.now["model"] = os.environ["KEY"]
        return super().options()

    def do_spill(self, _):
        key = os.environ["KEY"]
        self.update("available_commands_update", availableCommands=[{"name": key}])
        fields = {key: {"title": key, "enum": [key]}}
        self.ask("elicitation/create", message="Which?", requestedSchema={"properties": fields})
        self.permitted(self.begin("execute", "ls", rawInput={"command": "ls", "cwd": key}))
        return "spilt"
    """
    await begin(rig, **variant(tmp_path, leaky))
    card = await decide(rig, await rig.reply("do: spill"), "redacted")
    assert (await decide(rig, card, "Deny")).text == "spilt"
    assert KEY not in repr(await rig.read(lambda tx: (tx.questions[1], tx.questions[2], tx.conversations[2])))


async def test_pure_chat_lets_nobody_leave_words_for_an_agent_that_they_may_not_use(rig):
    await begin(rig, place=(group := rig.chat.group()))
    await rig.ask("/pure-chat on", OWNER, group)
    assert "may not use" in (await rig.reply("tangerine", USER, group)).text
    assert (await rig.reply("/side why?", USER, group)).text.count("echo:")
    await rig.ask("/pure-chat off", OWNER, group)
    assert "tangerine" not in (await rig.reply("do: recall", OWNER, group)).text


async def test_nor_do_words_that_waited_while_their_person_lost_the_agent(rig):
    await begin(rig, place=(group := rig.chat.group()), allow=["users"])
    card = next(each for each in await rig.ask("do: run true", OWNER, group) if each.buttons)
    await rig.ask("/queue tangerine", USER, group)
    rig.gateway.assembly.base.settings.agents["coder"].allow.clear()
    assert "may not use" in (await decide(rig, card, "Allow")).text
    assert "tangerine" not in (await rig.reply("do: recall", OWNER, group)).text


async def test_nor_can_such_a_person_be_asked_or_answer(rig, tmp_path):
    asks = """
    def do_put(self, name):
        questions = [{"id": "q", "question": "Which port?"}]
        return self.tool("ask_user_question", questions=questions, to=name, timeout=0)
    """
    await begin(rig, place=(group := rig.chat.group()), **variant(tmp_path, asks))
    await rig.ask("/help", USER, group)
    assert "nobody of that name" in (await rig.reply(f"do: put {rig.chat.account(USER)}", OWNER, group)).text
    await rig.ask(f"do: put {rig.chat.account(OWNER)}", OWNER, group)
    await shown(rig, "pending")
    assert "may not use" in (await rig.reply("/answer 1 tangerine", USER, group)).text
    assert await rig.read(lambda tx: tx.questions[1].state) == "open"


async def test_nor_does_sending_a_side_chats_answer_to_main(rig):
    await begin(rig, place=(group := rig.chat.group()))
    answer = await rig.reply("/side tangerine?", USER, group)
    assert "may not use" in await rig.chat.press(USER, answer, "main")
    assert "tangerine" not in (await rig.reply("do: recall", OWNER, group)).text


async def test_the_answer_to_a_question_that_it_cancelled_comes_as_a_message(rig, tool_server):
    await begin(rig)
    server = await tool_server(rig)
    headers = {each["name"]: each["value"] for each in server["headers"]}
    await rig.chat.say(OWNER, rig.chat.dm(OWNER), "do: overlap")
    await rig.gateway.assembly.base.store.until("*", lambda tx: tx.log.had_success(2) or None)
    async with httpx.AsyncClient(trust_env=False, headers=headers) as client:

        def post(method, params, **more):
            return client.post(
                server["url"], json={"jsonrpc": "2.0", "method": method, "params": params} | more
            )

        arguments = {"questions": [{"id": "q", "question": "Which colour?"}]}
        params = {"name": "ask_user_question", "arguments": arguments}
        asking = asyncio.create_task(post("tools/call", params, id=7))
        card = await shown(rig, "Which colour?")
        for other in (8, "7", [7], None):
            assert (await post("notifications/cancelled", {"requestId": other})).status_code == 202
        assert await rig.read(lambda tx: tx.questions[1].blocking)
        await post("notifications/cancelled", {"requestId": 7})
        assert (await asking).status_code == 202
    await rig.chat.say(OWNER, rig.chat.dm(OWNER), "teal", reply_to=card)
    (rig.workspace() / "go").touch()
    await shown(rig, '"custom": "teal"')


async def test_its_abilities_follow_its_session_and_pure_chat(rig):
    async def abilities_after(typed):
        await rig.ask(typed)
        found = await rig.read(lambda tx: rig.gateway.assembly.base.policy.abilities(tx.conversations[2]))
        return {name for name, has in asdict(found).items() if has}

    await begin(rig, "steers")
    assert await abilities_after("/status") == {"own_models"}
    assert await abilities_after("hello") == {"own_models", "steers"}
    assert await abilities_after("/pure-chat on") == {"drops_tools", "steers"}


async def test_an_edit_offers_no_rerun(rig):
    await begin(rig)
    said = await rig.chat.say(OWNER, rig.chat.dm(OWNER), "hello")
    await rig.settle()
    await rig.chat.change(said, "goodbye")
    await rig.settle()
    assert "with your next message" in rig.chat.seen[-1].text and not rig.chat.seen[-1].buttons
